"""Faults of a gauge, as opposed to movement of the structure."""

import math

import numpy as np

from alerts.findings import Finding, amount
from alerts.levels import Level
from alerts.rules.spikes import WINDOW, ends_spike, undoes
from models.durations import DAY, MINUTE
from models.record import Floats, Series

_PACE_READINGS = 21
_OVERDUE_PACES = 3.0
_SHORTEST_WAIT = 5 * MINUTE
_WAIT_WITH_NO_PACE = 35 * DAY
_STUCK_READINGS = 6
_STUCK_CHANCE = 1e-7


def recent_pace(times: Floats) -> float:
    """The median of the last twenty gaps; NaN with fewer than two readings."""
    gaps = _sorted_gaps(times[-_PACE_READINGS:])
    return float(gaps[len(gaps) // 2]) if len(gaps) else math.nan


def allowed_silence(times: Floats, pace: float) -> float:
    """Three paces, or more for a gauge that habitually pauses, as over nights and weekends."""
    if len(times) < 3:
        return _WAIT_WITH_NO_PACE
    gaps = _sorted_gaps(times[-10 * _PACE_READINGS :])
    habitual = 1.25 * float(gaps[-4]) if len(gaps) >= _PACE_READINGS else 0.0
    # A gauge that is now read far more often than it was is held to its new pace.
    return max(_OVERDUE_PACES * pace, min(habitual, 100 * pace), _SHORTEST_WAIT)


def _sorted_gaps(times: Floats) -> Floats:
    gaps = times[1:] - times[:-1]
    gaps.sort()
    return gaps


def stuck(readings: Series, unit: str) -> Finding | None:
    """More identical readings in a row than this gauge's own record makes believable."""
    values = readings.values
    if len(values) < _STUCK_READINGS or values[-1] != values[-2]:
        return None
    changes = np.flatnonzero(np.diff(values))
    if len(changes) < WINDOW:
        return None
    run = len(values) - 1 - int(changes[-1])
    repeat_chance = 1 - len(changes) / (changes[-1] + 2)
    longest = int(np.diff(changes, prepend=-1).max())
    if run < max(_STUCK_READINGS, 3 * longest) or repeat_chance ** (run - 1) > _STUCK_CHANCE:
        return None
    text = f"It keeps reading exactly {amount(values[-1], unit)}, which it never did before."
    facts = {"observed": float(values[-1]), "since": float(readings.times[-run])}
    return Finding("stuck", Level.YELLOW, text, facts)


def spike(readings: Series, unit: str) -> Finding | None:
    """The reading before the newest, if the newest shows it to have been a spike."""
    values = readings.values[-WINDOW - 4 :]
    if len(values) < WINDOW or not undoes(*values[-3:].tolist()):
        return None
    if not ends_spike(values)[-1] or np.ptp(values[:-2]) == 0:
        return None
    text = f"One reading of {amount(values[-2], unit)} was contradicted by the next."
    return Finding(
        "spike", Level.BLUE, text, {"observed": float(values[-2]), "since": float(readings.times[-2])}
    )
