"""How many of the readings that were due in a period came."""

from dataclasses import dataclass

import numpy as np

from models.record import Series

PACE_READINGS = 30
"""The readings before a period that set the pace expected in it."""
_FEWEST_FOR_PACE = 5
_SILENT_PACES = 3


@dataclass(frozen=True)
class Completeness:
    name: str
    received: int
    missing: int
    longest_gap: float
    last: float | None
    """The newest reading up to the end of the period."""
    silent: bool
    """At the end of the period."""

    @property
    def share(self) -> float:
        return self.received / max(self.received + self.missing, 1)


def completeness_of(name: str, readings: Series, start: float, end: float) -> Completeness:
    """`readings` run up to `end`, from before `start`. Nothing was due before a gauge's first reading."""
    earlier, within = readings.before(start)[-PACE_READINGS:], readings.since(start)
    last = float(readings.times[-1]) if len(readings) else None
    # The period's own pace would excuse a logger that drops every other reading.
    pace = earlier.pace if len(earlier) >= _FEWEST_FOR_PACE else readings.pace
    if np.isnan(pace):
        return Completeness(name, len(within), 0, end - max(last or start, start), last, not len(within))
    times = np.concatenate([earlier.times[-1:], within.times, [end]])
    missed = np.round(np.diff(times) / pace) - 1
    missed[0] -= max(np.ceil((start - times[0]) / pace) - 1, 0)  # those that were due before the period
    gaps = np.diff(np.maximum(times, start))
    silent = bool(end - times[-2] > _SILENT_PACES * pace)
    return Completeness(name, len(within), int(np.maximum(missed, 0).sum()), float(gaps.max()), last, silent)
