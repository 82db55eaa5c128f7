"""What a false-alarm budget buys on one instrument."""

import numpy as np

from alerts.rules.dam.persistence import PersistenceRule
from alerts.rules.dam.shifts import ShiftRule
from models.durations import DAY, YEAR


def smallest_changes(persistence: PersistenceRule, shifts: ShiftRule) -> dict[str, float]:
    """Changes that reach a threshold by themselves, in the reference's first year; noise decides the rest."""
    noise = shifts.noise
    ageing = noise.ageing(np.array(noise.learned_until + YEAR))
    spans = shifts.widths * noise.pace
    standing, changing = shifts.bounds(ageing)
    steps = np.minimum(standing, changing)
    # The longest window is rarely worth its wait: quote the quickest that is within a tenth of the best.
    window = int(np.argmax(steps <= 1.1 * steps.min()))

    def drift_within(delay: float) -> float:
        """A drift of 1 a second has moved by age²/2 in total, which each stretch shares out over its span."""
        moved, before = delay**2 / 2, np.maximum(delay - spans, 0) ** 2 / 2
        earlier = before - np.maximum(delay - spans - shifts.before * noise.pace, 0) ** 2 / 2
        means = (moved - before) / spans
        changes = means - shifts.carried * earlier / (shifts.before * noise.pace)
        return float(np.minimum(standing / means, changing / changes).min() * YEAR * noise.sigma)

    return {
        "sudden_step": float(persistence.threshold(ageing) * noise.sigma),
        "sudden_step_days": 3 * noise.pace / DAY,
        "step": float(steps[window] * noise.sigma),
        "step_days": float(spans[window] / DAY),
        "lasting_step": float(shifts.bounds(noise.ageing(np.array(np.inf)))[0].min() * noise.sigma),
        "drift_per_year": drift_within(YEAR),
        "drift_days": YEAR / DAY,
        "fast_drift_per_year": drift_within(90 * DAY),
        "fast_drift_days": 90.0,
    }
