"""What a false-alarm budget buys on one instrument."""

from functools import partial

import numpy as np

from alerts.rules.dam.persistence import PersistenceRule
from alerts.rules.dam.shifts import ShiftRule
from models.durations import DAY, YEAR
from models.record import Floats, Loads

FAST = 90 * DAY


def smallest_changes(persistence: PersistenceRule, shifts: ShiftRule, loads: Loads) -> dict[str, float]:
    """Changes that reach a threshold by themselves, with the reference a year old; noise decides the rest."""
    noise = shifts.noise
    then = noise.learned_until + YEAR
    ageing = noise.ageing(np.array([then]))
    doubt = float(np.hypot(shifts.misfit.doubt, ageing[0]))
    unit = float(noise.sigma * shifts.misfit.discount(doubt))
    spans, standing = shifts.windows.widths * noise.pace, unit * shifts.bounds(np.array([then]))[0]
    smallest_ramp = partial(shifts.ramps.smallest, loads)

    def step_within(delay: float) -> float:
        return smallest_ramp(lambda left: (left < delay).astype(np.float64))

    def drift_within(delay: float) -> float:
        def drift(left: Floats) -> Floats:
            return np.maximum(delay - left, 0) / YEAR

        # A drift adds up to age² / 2, which each window shares out over its span.
        means = (delay**2 - np.maximum(delay - spans, 0) ** 2) / 2 / YEAR / spans
        return min(float((standing / means).min()), smallest_ramp(drift))

    steps = np.minimum(standing, [step_within(span) for span in spans])
    # The longest window is rarely worth its wait: quote the quickest that is within a tenth of the best.
    window = int(np.argmax(steps <= 1.1 * steps.min()))
    lasting = shifts.bounds(np.array([np.inf])).min() * shifts.misfit.discount(np.inf)
    return {
        "sudden_step": float(persistence.smallest_step(ageing)[0] * noise.sigma),
        "sudden_step_days": 3 * noise.pace / DAY,
        "step": float(steps[window]),
        "step_days": float(spans[window] / DAY),
        "lasting_step": float(lasting * noise.sigma),
        "drift_per_year": drift_within(YEAR),
        "drift_days": YEAR / DAY,
        "fast_drift_per_year": drift_within(FAST),
        "fast_drift_days": FAST / DAY,
    }
