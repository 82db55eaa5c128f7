"""What a false-alarm budget buys on one instrument."""

import numpy as np

from alerts.rules.dam.persistence import PersistenceRule
from alerts.rules.dam.shifts import ShiftRule
from models.durations import DAY, YEAR

FAST = 90 * DAY


def smallest_changes(persistence: PersistenceRule, shifts: ShiftRule) -> dict[str, float]:
    """Changes that reach a threshold by themselves, with the reference a year old; noise decides the rest."""
    noise = shifts.noise
    then = np.array([noise.learned_until + YEAR])
    spans, earlier_span = shifts.windows.widths * noise.pace, shifts.windows.before * noise.pace
    standing, changing = shifts.bounds(then)[:, 0]
    steps = np.minimum(standing, changing)
    # The longest window is rarely worth its wait: quote the quickest that is within a tenth of the best.
    window = int(np.argmax(steps <= 1.1 * steps.min()))

    def drift_within(delay: float) -> float:
        """A drift of 1 a second adds up to age² / 2, which each stretch shares out over its span."""
        now, start, origin = (
            np.maximum(delay - ago, 0) ** 2 / 2 for ago in (0 * spans, spans, spans + earlier_span)
        )
        means = (now - start) / spans
        changes = means - shifts.carried * (start - origin) / earlier_span
        return float(np.minimum(standing / means, changing / changes).min() * YEAR * noise.sigma)

    return {
        "sudden_step": float(persistence.threshold(noise.ageing(then))[0] * noise.sigma),
        "sudden_step_days": 3 * noise.pace / DAY,
        "step": float(steps[window] * noise.sigma),
        "step_days": float(spans[window] / DAY),
        "lasting_step": float(shifts.bounds(np.array([np.inf]))[0].min() * noise.sigma),
        "drift_per_year": drift_within(YEAR),
        "drift_days": YEAR / DAY,
        "fast_drift_per_year": drift_within(FAST),
        "fast_drift_days": FAST / DAY,
    }
