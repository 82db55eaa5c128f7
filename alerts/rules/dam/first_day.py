"""The rule `first_day`: was the dam already drifting in the period that its reference takes as normal?"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alerts.findings import Finding
from alerts.levels import Level
from alerts.rules.dam.noise import fit_noise
from alerts.rules.dam.past_errors import past_errors, thinned
from models.durations import DAY, YEAR
from models.interface import FitError, Model, Reference
from models.limit_proposals import despiked
from models.record import Floats, Record, Series
from models.storage import storable

SHORTEST_RECORD = 1.9 * YEAR
"""With less than a whole year to compare the latest with, a drift cannot be told from a season."""
FEWEST_LATEST = 6
STANDARD_ERRORS = 4.0
STEADY_SIGMAS, LATEST_SIGMAS, GROWTH_SIGMAS = 0.5, 2.5, 4.0
"""A year's movement that counts: at the whole record's rate, at the latest year's, and by growth in the rate.

A single year can mislead far more than its standard error says, as when it brings loads never seen before.
"""


class _Rate(NamedTuple):
    value: float
    error: float

    def exceeds(self, least: float) -> bool:
        return abs(self.value) > max(STANDARD_ERRORS * self.error, least)


@storable("dam-first-day")
@dataclass(frozen=True)
class FirstDay:
    """Irreversible rates, in units a year."""

    rate: float
    rate_error: float
    earlier_rate: float
    residual: float
    """How far the newest readings are from what the earlier years foretold; 0 if that was not the test."""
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


def examine_first_day(
    record: Record, model: Model, reference: Reference, sigma: float, seed: int
) -> FirstDay | None:
    """None for a dam that shows no drift."""
    if np.ptp(record.readings.times) < SHORTEST_RECORD:
        return None
    if found := _test_latest_year(record, model, reference, seed):
        return found
    # The earlier years alone may be too few to learn the loads' effect from.
    own = _Rate(*reference.irreversible_rate or (0, 0))
    return FirstDay(*own, own.value, 0.0, growing=False) if own.exceeds(STEADY_SIGMAS * sigma) else None


def _test_latest_year(record: Record, model: Model, reference: Reference, seed: int) -> FirstDay | None:
    """Fit the years before the latest, take out the loads' effect, and measure the drift that is left."""
    readings = thinned(record.readings, DAY)
    split = readings.times[-1] - YEAR
    past = record.before(split)
    try:
        earlier = model.fit_reference(past, settings=reference.summary.settings, seed=seed)
        noise = fit_noise(thinned(past_errors(earlier, past), DAY), past.readings)
    except FitError:
        return None
    expected = earlier.expect(record.loads, readings.times)
    residuals = readings.values - expected.predicted
    irreversible = residuals + earlier.parts(record.loads, readings.times).get("irreversible", 0.0)
    usable = np.isfinite(irreversible) & ~expected.outside
    curve = despiked(Series(readings.times - split, irreversible)[usable])
    if min((curve.times > 0).sum(), (curve.times < 0).sum()) < FEWEST_LATEST:
        return None
    overall, before, latest, growth = (
        _Rate(float(weights @ curve.values), noise.sigma * noise.between(weights, weights) ** 0.5)
        for weights in _rate_weights(curve.times / YEAR)
    )
    residual = float(np.median(residuals[usable][-FEWEST_LATEST:]))
    if latest.exceeds(LATEST_SIGMAS * noise.sigma):
        worst = max(noise.sigma, earlier.summary.scores.get("rmse", 0))
        still_out = residual * np.sign(latest.value) > LATEST_SIGMAS * worst
        growing = (
            abs(latest.value) > abs(before.value) and growth.exceeds(GROWTH_SIGMAS * worst) and still_out
        )
        return FirstDay(*latest, before.value, residual, bool(growing))
    # A slow creep shows only over the whole record. It counts unless the latest year says it has stopped.
    if overall.exceeds(STEADY_SIGMAS * noise.sigma) and latest.value / overall.value > 0.5:
        return FirstDay(*overall, before.value, residual, growing=False)
    return None


def _rate_weights(years: Floats) -> tuple[Floats, ...]:
    """Least-squares weights for the slope of one line; and of two that meet at 0, and their difference."""
    ones = np.ones(len(years))
    _, before, after = np.linalg.pinv(np.column_stack((ones, np.minimum(years, 0), np.maximum(years, 0))))
    return np.linalg.pinv(np.column_stack((ones, years)))[1], before, after, after - before
