"""A gauge's recent noise, and the readings that their successors contradict."""

from typing import Any

import numpy as np
from scipy.ndimage import median_filter

from models.record import Bools, Floats

WINDOW = 25
SPIKE_SIZE = 8.0
"""In usual changes from one reading to the next."""
_FEWEST_CHANGES = 8
_PADDING = np.arange(WINDOW) % _FEWEST_CHANGES
_MEDIAN_SECOND_DIFFERENCE = 1.652  # of white noise with unit deviation: 0.6745 * sqrt(6)


def recent_noise(values: Floats) -> Floats:
    """The noise before each reading, as a standard deviation. Steady movement does not count."""
    return _usual_difference(values, order=2) / _MEDIAN_SECOND_DIFFERENCE


def undoes(before: Any, moved: Any, after: Any) -> Any:
    """Whether a reading undoes most of the move that the one before it made. For floats or arrays."""
    return abs(after - before) < 0.5 * abs(moved - before)


def came_back(values: Floats) -> Bools:
    back = np.zeros(values.shape, dtype=bool)
    back[..., 2:] = undoes(values[..., :-2], values[..., 1:-1], values[..., 2:])
    return back


def ends_spike(values: Floats) -> Bools:
    """Whether each reading shows the one before it to have been a spike."""
    back = came_back(values)
    if back.any():
        usual = _usual_difference(values, order=1)[..., 1:-1]
        back[..., 2:] &= np.abs(values[..., 1:-1] - values[..., :-2]) > SPIKE_SIZE * usual
    return back


def _usual_difference(values: Floats, order: int) -> Floats:
    """The median size of the differences that were known before each reading; zero until there are enough."""
    usual = np.zeros(values.shape)
    if values.shape[-1] > _FEWEST_CHANGES + order:
        sizes = np.abs(np.diff(values[..., :-1], order))
        # The filter needs a full window, and may only be padded with what came first.
        padded = np.concatenate([sizes.take(_PADDING, axis=-1), sizes], axis=-1)
        # The padding also keeps a stack's rows apart, and SciPy's filter is fast in one dimension only.
        medians = median_filter(padded.ravel(), WINDOW, origin=WINDOW // 2).reshape(padded.shape)
        usual[..., _FEWEST_CHANGES + order :] = medians[..., WINDOW + _FEWEST_CHANGES - 1 :]
    return usual
