"""From an assessment to what an incident is told of each reading."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from alerts.incidents.readings import Observation
from alerts.levels import Level
from alerts.rules.assess import Assessment
from alerts.rules.spikes import came_back
from models.durations import HOUR

_NO_MODEL_NEEDED = frozenset({"limit", "rate"})
_LATE_PACES = 1.5
_READINGS_AS_EVIDENCE = 10


@dataclass(frozen=True)
class Observer:
    assessment: Assessment
    known: dict[float, int]
    """The levels that these readings had when last assessed."""
    context: dict[str, Any]
    """The models and limits in force, kept with an incident so that it can be traced to them."""
    assessed_through: float | None
    learned_to: float
    pace: float
    now: float

    def observe(
        self, newest: int, news_from: float, incident_since: float, rescan: bool
    ) -> list[Observation]:
        """The readings that may be news, which the newest always may, and those of an open incident."""
        evidence = self.assessment.evidence
        times = evidence.record.readings.times
        first_news = min(int(times.searchsorted(news_from)), newest)
        start = max(min(first_news, int(times.searchsorted(incident_since, "right")) - 1), evidence.first)
        seen = [self._at(index, index >= first_news, index >= newest) for index in range(start, len(times))]
        current = seen[newest - start]
        if "forecast" in current.can_tell and all(f.rule != "forecast" for f in current.findings):
            # Only the newest reading has a forecast. A calm one answers for those that came with it.
            seen = [replace(each, can_tell=each.can_tell | {"forecast"}) for each in seen]
        if rescan and times[newest] < news_from and current.findings:
            lower = np.flatnonzero(self.assessment.levels[:newest] < current.level)
            since = float(times[lower[-1] + 1 if len(lower) else 0])
            seen[newest - start] = replace(seen[newest - start], run_since=since)
        return seen

    def _at(self, index: int, may_be_news: bool, is_current: bool) -> Observation:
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
        findings = self.assessment.findings(index)
        # Within the period that the reference learned from, a past residual was never a warning to give.
        telling = [f for f in findings if is_current or time > self.learned_to or f.rule in _NO_MODEL_NEEDED]
        can_tell = self.assessment.rules_that_can_tell(index) | _NO_MODEL_NEEDED
        overtaken = self.assessed_through is not None and time < self.assessed_through
        return Observation(
            time,
            tuple(findings),
            can_tell if self.context["limits"] else can_tell | {"forecast"},
            news=may_be_news and any(finding.level > self.known.get(time, 0) for finding in telling),
            late=overtaken or self.now - time > max(_LATE_PACES * self.pace, HOUR),
            undoes=bool(came_back(shown.values[-3:])[-1]),
            follows_red=bool(index and self.assessment.levels[index - 1] == Level.RED),
            reading=reading,
        )


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
