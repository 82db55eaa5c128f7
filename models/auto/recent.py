"""The last few readings before each forecast, and what they say of the movement under way."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.record import Floats

WINDOW = 32
_SPANS = np.array([1, 2, 3, 5, 8, 16, WINDOW - 1])
_AGES = np.arange(WINDOW - 1)[::-1, None]
_SUMS = (_AGES < _SPANS) * 1.0
_PULLS = np.maximum(1 - (_AGES + 1) / np.array([2, 4, 8]), 0)
"""Changes times these give the newest value less the mean of the last 2, 4 and 8."""
_FADING = np.exp(-_AGES / np.array([1.5, 5, 20]))
_BELIEF, _GROWTH = 5.0, 3.0
"""A change is believed up to this many usual changes, plus this many times the change before it."""


def window_rows(newest: NDArray[np.intp]) -> NDArray[np.intp]:
    """The rows of each window, oldest first. At the start of a record the first row is repeated."""
    return np.maximum(newest[:, None] + np.arange(1 - WINDOW, 1), 0)


@dataclass(frozen=True, eq=False)
class Recent:
    """One row for each window."""

    values: Floats
    """The window with its unconfirmed jumps taken out of the earlier values."""
    doubted: Floats
    """How much of the newest change is unconfirmed."""
    speeds: Floats
    """Over the last 1, 2, 3, 5, 8, 16 and 31 changes."""
    pulls: Floats
    activity: Floats
    """The mean size of the last few, several and many changes."""
    roughness: Floats
    """The same for the changes of the changes."""

    @classmethod
    def of(cls, times: Floats, values: Floats, least_change: float) -> "Recent":
        """A jump with no run-up is a spike or a step. Either way it is no speed, so it is cut down."""
        intervals, raw = times[:, 1:] - times[:, :-1], values[:, 1:] - values[:, :-1]
        real = intervals > 0
        counts = np.maximum(real @ _FADING, 1e-9)
        usual = np.sort(np.abs(raw), axis=1)[:, -WINDOW // 4, None]
        pace = np.sort(np.where(real, intervals, np.inf), axis=1)[np.arange(len(raw)), real.sum(axis=1) // 2]
        slack = _BELIEF * np.maximum(usual, least_change) * np.maximum(intervals / pace[:, None], 1)
        run_up = np.zeros_like(raw)
        run_up[:, 1:] = _GROWTH * raw[:, :-1]
        changes = np.minimum(np.maximum(raw, np.minimum(run_up, 0) - slack), np.maximum(run_up, 0) + slack)
        cut = raw - changes
        mended = values.copy()
        mended[:, :-1] += cut[:, ::-1].cumsum(axis=1)[:, ::-1]
        # Two readings a minute apart must not turn noise into a speed.
        elapsed = np.maximum(intervals @ _SUMS, 0.7 * pace[:, None] * np.maximum(real @ _SUMS, 1))
        turns = np.abs(changes - run_up / _GROWTH * (np.abs(run_up) > 0))
        turns[:, 1:] = np.abs(changes[:, 1:] - changes[:, :-1])
        return cls(
            mended,
            cut[:, -1],
            changes @ _SUMS / elapsed,
            changes @ _PULLS,
            np.abs(changes) @ _FADING / counts,
            turns @ _FADING / counts,
        )
