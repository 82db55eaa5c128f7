"""The rule `first_day`: was the dam already drifting in the period that its reference takes as normal?"""

from dataclasses import dataclass

import numpy as np

from alerts.findings import Finding
from alerts.levels import Level
from alerts.rules.dam.noise import fit_noise
from alerts.rules.dam.past_errors import past_errors
from models.durations import YEAR
from models.interface import FitError, Model, Reference
from models.limit_proposals import despiked
from models.record import Floats, Record, Series
from models.storage import storable

SHORTEST_RECORD = 1.9 * YEAR
"""With less than a whole year to compare the latest with, a drift cannot be told from a season."""
FEWEST_LATEST = 6
DRIFTING_ERRORS, DRIFTING_SIGMAS = 4.0, 0.5
"""A rate counts when it is this many standard errors, and moves the gauge this many sigmas in a year."""
GROWING_ERRORS, GROWING_SIGMAS = 5.0, 3.0
"""The same for a growth in the rate. It is stricter because yellow calls people out."""


@storable("dam-first-day")
@dataclass(frozen=True)
class FirstDay:
    """Irreversible rates, in units a year."""

    rate: float
    rate_error: float
    earlier_rate: float
    residual: float
    """How far the newest readings are from what the earlier years foretold."""
    growing: bool

    @property
    def finding(self) -> Finding:
        text = f"The readings were already drifting by {self.rate:+.3g} a year, whatever the loads"
        if self.growing:
            text += f", and faster than the {self.earlier_rate:+.3g} a year of the years before"
        facts = {
            "rate": self.rate,
            "rate_error": self.rate_error,
            "earlier_rate": self.earlier_rate,
            "residual": self.residual,
            "direction": 1 if self.rate > 0 else -1,
        }
        return Finding("first_day", Level.YELLOW if self.growing else Level.BLUE, f"{text}.", facts)


def examine_first_day(record: Record, model: Model, reference: Reference, seed: int) -> FirstDay | None:
    """Fit the years before the latest, take out the loads' effect, and measure the drift that is left."""
    readings = record.readings
    if readings.times[-1] - readings.times[0] < SHORTEST_RECORD:
        return None
    split = readings.times[-1] - YEAR
    past = record.before(split)
    try:
        earlier = model.fit_reference(past, settings=reference.summary.settings, seed=seed)
        noise = fit_noise(past_errors(earlier, past), past.readings)
    except FitError:
        return None
    expected = earlier.expect(record.loads, readings.times)
    residuals = readings.values - expected.predicted
    curve = residuals + earlier.parts(record.loads, readings.times).get("irreversible", 0.0)
    usable = np.isfinite(curve) & ~expected.outside
    years = (readings.times[usable] - split) / YEAR
    if min((years > 0).sum(), (years < 0).sum()) < FEWEST_LATEST:
        return None
    curve = despiked(Series(years, curve[usable])).values

    def estimate(weights: Floats) -> tuple[float, float]:
        return float(weights @ curve), noise.sigma * noise.between(weights, weights) ** 0.5

    def counts(rate: float, error: float, errors: float, sigmas: float) -> bool:
        return abs(rate) > max(errors * error, sigmas * noise.sigma)

    _, before, after = np.linalg.pinv(
        np.column_stack((np.ones(len(years)), np.minimum(years, 0), np.maximum(years, 0)))
    )
    steady = np.linalg.pinv(np.column_stack((np.ones(len(years)), years)))[1]
    latest, overall, growth = estimate(after), estimate(steady), estimate(after - before)
    earlier_rate, residual = estimate(before)[0], float(np.median(residuals[usable][-3:]))
    if counts(*latest, DRIFTING_ERRORS, DRIFTING_SIGMAS):
        growing = abs(latest[0]) > abs(earlier_rate) and counts(*growth, GROWING_ERRORS, GROWING_SIGMAS)
        return FirstDay(*latest, earlier_rate, residual, growing)
    # A slow creep shows only over the whole record. It counts unless the latest year says it has stopped.
    if counts(*overall, DRIFTING_ERRORS, DRIFTING_SIGMAS) and latest[0] / overall[0] > 0.5:
        return FirstDay(*overall, earlier_rate, residual, growing=False)
    return None
