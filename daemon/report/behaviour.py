"""One instrument's period in a few figures: how it moved."""

from dataclasses import dataclass

import numpy as np

from alerts.rules.dam.baseline import DamBaseline
from alerts.rules.dam.first_day import FEWEST_LATEST, STANDARD_ERRORS
from alerts.rules.slope.baseline import SlopeBaseline
from daemon.history import History
from daemon.plots.thinning import thin
from models.durations import YEAR
from models.limit_proposals import despiked
from models.record import Floats, Series

SKETCH_WIDTH, SKETCH_HEIGHT = 120, 20
_SKETCH_POINTS = 48


@dataclass(frozen=True)
class Drift:
    """Irreversible rates, in units a year, with their standard errors."""

    rate: float
    error: float
    learned: tuple[float, float] | None
    """The reference's own, at the end of the period it learned from."""

    @property
    def strength(self) -> float:
        return abs(self.rate) / self.error if self.error else 0.0

    @property
    def significant(self) -> bool:
        return self.strength > STANDARD_ERRORS


@dataclass(frozen=True)
class Creep:
    """A slope's movement over the period, and its velocities in units a day."""

    moved: float
    usual: float
    fastest: float
    latest: float


def drift_of(history: History) -> Drift | None:
    """The slope of what the loads leave unexplained. Its error allows for errors that persist."""
    if not isinstance(history.baseline, DamBaseline) or "residual" not in history.measures:
        return None
    unexplained = history.measures["residual"] + history.parts.get("irreversible", 0.0)
    known = np.isfinite(unexplained) & ~history.expected.outside
    if known.sum() < FEWEST_LATEST:
        return None
    curve, noise = despiked(Series(history.readings.times, unexplained)[known]), history.baseline.noise
    years = (curve.times - curve.times.mean()) / YEAR
    weights = years / (years @ years)
    error = noise.sigma * noise.between(weights, weights) ** 0.5
    return Drift(float(weights @ curve.values), error, history.baseline.reference.irreversible_rate)


def creep_of(history: History) -> Creep | None:
    velocity = history.measures.get("velocity", np.empty(0))
    velocity, values = velocity[np.isfinite(velocity)], history.readings.values
    if not isinstance(history.baseline, SlopeBaseline) or not len(velocity):
        return None
    usual = history.instrument.slope.usual_rate or history.baseline.summary.scores["usual_rate"]
    fastest = velocity[np.abs(velocity).argmax()]
    return Creep(float(values[-1] - values[0]), usual, float(fastest), float(velocity[-1]))


def sketch_of(readings: Series, start: float, end: float) -> str:
    """The points of an SVG line, on a scale of its own."""
    if not len(readings):
        return ""
    shown = readings[thin(readings.values, _SKETCH_POINTS)]
    across: Floats = SKETCH_WIDTH * (shown.times - start) / (end - start)
    down = 1 + (SKETCH_HEIGHT - 2) * (shown.values.max() - shown.values) / (np.ptp(shown.values) or 1)
    return " ".join(f"{x:.0f},{y:.0f}" for x, y in zip(across.tolist(), down.tolist(), strict=True))
