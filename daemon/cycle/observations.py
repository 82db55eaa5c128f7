"""From an assessment to what an incident is told of each reading."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from alerts.incidents.readings import Observation
from alerts.levels import Level
from alerts.rules.assess import Assessment
from daemon.store.statuses import Status
from models.durations import HOUR

_NO_MODEL_NEEDED = frozenset({"limit", "rate"})
_LATE_PACES = 1.5
_READINGS_AS_EVIDENCE = 10


@dataclass(frozen=True)
class Observer:
    assessment: Assessment
    status: Status
    known: dict[float, int]
    """The levels that these readings had when last assessed."""
    context: dict[str, Any]
    """The models and limits in force, kept with an incident so that it can be traced to them."""
    assessed_through: float | None
    now: float

    def at(self, index: int, may_be_news: bool) -> Observation:
        evidence = self.assessment.evidence
        readings, band = evidence.record.readings, evidence.expected
        time = float(readings.times[index])
        shown = readings[max(index + 1 - _READINGS_AS_EVIDENCE, 0) : index + 1]
        reading = self.context | {
            "time": time,
            "observed": float(readings.values[index]),
            "expected": finite(band.predicted[index]),
            "lower": finite(band.lower[index]),
            "upper": finite(band.upper[index]),
            "outside_experience": bool(band.outside[index]),
            "readings": np.column_stack([shown.times, shown.values]).tolist(),
        }
        can_tell = self.assessment.rules_that_can_tell(index) | _NO_MODEL_NEEDED
        overtaken = self.assessed_through is not None and time < self.assessed_through
        return Observation(
            time,
            tuple(self.assessment.findings(index)),
            can_tell if self.context["limits"] else can_tell | {"forecast"},
            news=may_be_news and bool(self.assessment.levels[index] > self.known.get(time, Level.NORMAL)),
            late=overtaken or self.now - time > max(_LATE_PACES * (self.status.pace or 0), HOUR),
            reading=reading,
        )

    def found_standing(self, seen: Observation, newest: int) -> Observation:
        """Say since when the newest reading's breach has stood, and whether the one before shows it too."""
        levels, times = self.assessment.levels[: newest + 1], self.assessment.evidence.record.readings.times
        if seen.time != times[newest] or not seen.findings:
            return seen
        lower = np.flatnonzero(levels < seen.level)
        return replace(seen, run_since=float(times[lower[-1] + 1 if len(lower) else 0]))


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
