"""A gauge's recent noise, and the readings that their successors contradict."""

import numpy as np
from scipy.ndimage import median_filter

from models.record import Bools, Floats

WINDOW = 25
SPIKE_SIZE = 8.0
"""In usual changes from one reading to the next."""
_FEWEST_CHANGES = 8
_MEDIAN_SECOND_DIFFERENCE = 1.652  # of white noise with unit deviation: 0.6745 * sqrt(6)


def recent_noise(values: Floats) -> Floats:
    """The noise before each reading, as a standard deviation. Steady movement does not count."""
    return _usual_difference(values, order=2) / _MEDIAN_SECOND_DIFFERENCE


def came_back(values: Floats) -> Bools:
    """Whether each reading undoes most of the move that the one before it made."""
    back = np.zeros(len(values), dtype=bool)
    back[2:] = np.abs(values[2:] - values[:-2]) < 0.5 * np.abs(values[1:-1] - values[:-2])
    return back


def ends_spike(values: Floats) -> Bools:
    """Whether each reading shows the one before it to have been a spike."""
    back = came_back(values)
    if back.any():
        back[2:] &= np.abs(values[1:-1] - values[:-2]) > SPIKE_SIZE * _usual_difference(values, order=1)[1:-1]
    return back


def _usual_difference(values: Floats, order: int) -> Floats:
    """The median size of the differences that were known before each reading; zero until there are enough."""
    usual = np.zeros(len(values))
    if len(values) > _FEWEST_CHANGES + order:
        sizes = np.abs(np.diff(values[:-1], order))
        # The filter needs a full window, and may only be padded with what came first.
        padded = np.concatenate([np.resize(sizes[:_FEWEST_CHANGES], WINDOW), sizes])
        medians = median_filter(padded, WINDOW, origin=WINDOW // 2)
        usual[_FEWEST_CHANGES + order :] = medians[WINDOW + _FEWEST_CHANGES - 1 :]
    return usual
