"""Short bursts of error that an instrument is known for, such as after a storm that the loads record late.

A bell curve would call each one an alarm, so no threshold is set below what these peaks lead one to expect.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from models.record import Floats, Series
from models.storage import storable

BLOCKS = 24
FEWEST_WINDOWS = 4
"""In a block, for its peak to mean anything."""
STEEPEST = 0.25
"""So that a few odd blocks cannot blind the rules: a peak ten times as rare is at most 1.8 times as high."""
_QUANTILES = np.array([0.5, 0.88])
"""They leave out the two worst blocks, which may hold a real fault."""


@storable("dam-peaks")
@dataclass(frozen=True, eq=False)
class Peaks:
    """For each window, a Fréchet distribution of a block's greatest mean score; or zeros if unknown."""

    block_span: float
    modes: Floats
    shapes: Floats

    def once_in(self, every: float) -> Floats:
        return np.asarray(self.modes * max(every / self.block_span, 1) ** self.shapes)


def fit_peaks(scores: Series, widths: NDArray[np.intp]) -> Peaks:
    steady = np.median(sliding_window_view(scores.values, 3), axis=1)
    size = len(steady) // BLOCKS
    modes, shapes = np.zeros((2, len(widths)))
    for window in np.flatnonzero(FEWEST_WINDOWS * widths <= size):
        width, blocks = widths[window], steady[-size * BLOCKS :].reshape(BLOCKS, size)
        sums = (blocks - np.median(blocks, axis=1, keepdims=True)).cumsum(axis=1)
        peaks = np.abs(sums[:, width:] - sums[:, :-width]).max(axis=1) / width
        usual, high = np.log(np.maximum(np.quantile(peaks, _QUANTILES), 1e-9))
        reduced = -np.log(-np.log(_QUANTILES))
        shapes[window] = min((high - usual) / np.ptp(reduced), STEEPEST)
        modes[window] = np.exp(high - shapes[window] * reduced[1])
    return Peaks(float(np.ptp(scores.times)) / BLOCKS, modes, shapes)
