"""The last few readings before each forecast, and what they say of the movement under way."""

from dataclasses import dataclass

import numpy as np

from models.record import Floats, Indices, Series

WINDOW = 32
AGES = np.arange(WINDOW - 1)[::-1, None]
"""How many changes have come since each of a window's changes."""
_SUMS = np.less(AGES, [1, 2, 3, 5, 8, 16, WINDOW - 1]) * 1.0
_PULLS = np.maximum(1 - (AGES + 1) / np.array([2, 4, 8]), 0)
_FADING = np.exp(-AGES / np.array([1.5, 5, 20]))
_LATER = np.tril(np.ones((WINDOW - 1, WINDOW)))
_GROWTH = 2.0
"""A change may be this many times the one before it and still be believed."""


def windows(newest: Indices) -> tuple[Indices, Indices]:
    """The rows of each distinct window, oldest first, and which of them ends at each of `newest`.

    At the start of a record the first row is repeated.
    """
    if (newest == newest[0]).all():
        ends, which = newest[:1], np.zeros(len(newest), dtype=np.intp)
    else:
        ends, which = np.unique(newest, return_inverse=True)
    return np.maximum(ends[:, None] + np.arange(1 - WINDOW, 1), 0), which


def spread_rows(count: int, most: int) -> Indices:
    """At most `most` of `count` rows, evenly spread."""
    return np.unique(np.linspace(0, count - 1, most).astype(np.intp))


def examples(readings: Series, lead: float, most: int) -> tuple[Indices, Indices, float]:
    """Pairs of rows about `lead` apart to learn from, and how many of the pairs span any one instant."""
    steps = min(max(round(lead / readings.pace), 1), len(readings) // 3)
    stride = int(np.clip(len(readings) // most, 1, steps))
    targets = np.arange(len(readings) - 1, steps + 2, -stride)[:most][::-1]
    return targets - steps, targets, steps / stride


@dataclass(frozen=True, eq=False)
class Recent:
    """One row for each window, whose values are in units of the record's usual change."""

    values: Floats
    """The earlier values are shifted by the jumps that were cut down since."""
    doubted: Floats
    """How much of the newest change is unconfirmed."""
    rates: Floats
    """Each change over its interval."""
    speeds: Floats
    """Over the last 1, 2, 3, 5, 8, 16 and 31 changes."""
    pulls: Floats
    """The newest value less the mean of the last 2, 4 and 8."""
    roughness: Floats
    """How much one change has differed from the one before, over the last few, several and many."""

    @classmethod
    def of(cls, times: Floats, values: Floats, belief: float) -> "Recent":
        """A jump of over `belief` usual changes, with no run-up, is a spike or a step, and no speed."""
        intervals, raw = np.diff(times), np.diff(values)
        real = np.sign(intervals)
        pace = np.sort(intervals)[..., WINDOW // 2, None]
        if not pace.all():
            pace = np.where(pace > 0, pace, np.maximum(intervals.max(axis=-1, keepdims=True), 1e-9))
        usual = np.maximum(np.sort(np.abs(raw))[..., -WINDOW // 4, None], 1)
        changes = _believed(raw, belief * usual * np.maximum(intervals / pace, 1))
        cut = raw - changes
        # Two readings a minute apart must not turn noise into a speed.
        spans = np.maximum(intervals, 0.7 * pace)
        turns = np.abs(np.diff(changes))
        return cls(
            values + cut @ _LATER,
            # The way back from a spike is not in doubt.
            np.where(np.abs(cut[..., -1] + cut[..., -2]) < np.abs(cut[..., -1]) / 2, 0, cut[..., -1]),
            changes / spans,
            changes @ _SUMS / ((spans * real) @ _SUMS + 1e-9),
            changes @ _PULLS,
            turns @ _FADING[1:] / (real[..., 1:] @ _FADING[1:] + 1e-9),
        )


def _believed(changes: Floats, slack: Floats) -> Floats:
    """The further a change lies past what the one before leads up to, the less of it is believed."""
    run_up = np.zeros(changes.shape)
    run_up[..., 1:] = _GROWTH * changes[..., :-1]
    most = slack + np.maximum(run_up * np.sign(changes), 0)
    return np.asarray(changes / np.maximum(np.abs(changes) / most, 1) ** 2)
