"""Find the spikes and steps in a history, so that they do not bend a fit."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from models.record import Bools, Floats, Series

_SIDE = 4
"""A departure is a step if it lasts for more than this many readings."""
_MOST_STEPS = 12
_STEP_SIGMAS = 6


def spikes(values: Floats, sigmas: float, floor: Floats | float) -> Bools:
    """The values far from the median of their neighbours. `floor` is the least noise there can be."""
    around = sliding_window_view(np.pad(values, _SIDE, mode="reflect"), 2 * _SIDE + 1)
    noise = np.hypot(roughness(values), floor)
    return np.asarray(np.abs(values - np.median(around, axis=1)) > sigmas * noise)


def steps(series: Series, floor: Floats | float) -> NDArray[np.intp]:
    """The first row after each sudden shift that lasts."""
    values = series.values
    jumps = np.diff(values)
    # In a lively spell, large jumps are the noise.
    around = sliding_window_view(np.pad(np.abs(jumps), 2 * _SIDE, mode="reflect"), 4 * _SIDE + 1)
    noise = np.maximum(np.sort(around, axis=1)[:, -_SIDE], roughness(values))
    medians = np.median(sliding_window_view(np.pad(values, _SIDE, mode="reflect"), _SIDE + 1), axis=1)
    shifts = medians[_SIDE + 1 :] - medians[: -_SIDE - 1]
    size = np.minimum(np.abs(jumps), shifts * np.sign(jumps))
    found = np.flatnonzero(size > _STEP_SIGMAS * np.hypot(noise, floor))
    return np.sort(found[np.argsort(-size[found])[:_MOST_STEPS]]) + 1


def roughness(values: Floats) -> float:
    """The standard deviation of the change between readings, heedless of the largest 15%."""
    return float(np.quantile(np.abs(np.diff(values)), 0.85)) / 1.44
