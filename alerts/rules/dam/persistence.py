"""The rule `residual`: three readings in a row far from the reference, on the same side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alerts.findings import Finding
from alerts.levels import Level
from alerts.rules.dam.budget import critical_value
from alerts.rules.dam.hysteresis import RELEASE, raised
from alerts.rules.dam.noise import Noise
from alerts.rules.dam.residuals import Residuals
from alerts.rules.dam.windows import LEAST_SPAN
from alerts.rules.verdict import Verdict
from models.interface import BAND_SIGMAS
from models.record import Bools, Floats
from models.stacks import deeper, picked

ORANGE_FACTOR = 2.0
LEAST_OF_THREE_MEAN, LEAST_OF_THREE_VARIANCE = -0.846, 0.560
"""Of three independent standard normal values."""
_LEVELS = np.array([Level.YELLOW, Level.ORANGE])
_YELLOW_ONLY = np.array([1, np.inf])


@dataclass(frozen=True, eq=False)
class PersistenceRule:
    noise: Noise
    critical: float
    fresh_variance: float
    """The share of the error's variance that is new at each reading."""
    floor: float

    @classmethod
    def within(cls, every: float, noise: Noise, floor: float) -> "PersistenceRule":
        near, far = noise.covariance(np.array([1.0, 3.0])) / noise.variances.sum()
        look = 3 * np.pi / np.arccos(min(far, 0.999))
        critical = critical_value(every, np.array(look * noise.pace))
        return cls(noise, float(critical), float(1 - near), max(floor, BAND_SIGMAS))

    def threshold(self, ageing: Floats, spacing: Floats | float = 1.0) -> Floats:
        """Sigmas that the least of three scores must pass, at `spacing` times their usual distance.

        Readings taken close together share more of their error, so three of them prove little more than one.
        """
        fresh = self.fresh_variance * np.minimum(spacing / LEAST_SPAN, 1)
        variance = 1 - (1 - LEAST_OF_THREE_VARIANCE) * fresh + ageing**2
        bound = self.critical * np.sqrt(variance) + LEAST_OF_THREE_MEAN * fresh**0.5
        return np.asarray(np.maximum(bound, self.floor))

    def smallest_step(self, ageing: Floats) -> Floats:
        """Sigmas that give the least of three scores an even chance of passing the threshold."""
        return np.asarray(self.threshold(ageing) - LEAST_OF_THREE_MEAN * self.fresh_variance**0.5)

    @cached_property
    def orange(self) -> Floats:
        """It has the oldest reference's allowance from the start, so that age never takes it away."""
        return ORANGE_FACTOR * self.threshold(np.array(self.noise.ageing_ceiling))

    def judge(self, residuals: Residuals) -> list[Verdict]:
        def bounds_at(rows: slice) -> Floats:
            """(readings, yellow or orange). Yellow is never inside the reference's own band."""
            band, times = residuals.band[rows], residuals.times[..., rows]
            third = picked(residuals.previous, residuals.previous[..., rows])
            spacing = (times - picked(residuals.times, third)) / (2 * self.noise.pace)
            least = (band.upper - band.lower) / (2 * self.noise.sigma)
            yellow = np.fmax(self.threshold(self.noise.ageing(times), spacing), least)
            return np.asarray(np.minimum(yellow[..., None] * _YELLOW_ONLY, deeper(self.orange)))

        def test(rows: slice) -> tuple[Bools, Bools]:
            bounds = bounds_at(rows)
            least = np.maximum(residuals.lowest[..., rows], -residuals.highest[..., rows])
            return least[..., None] > bounds, np.abs(residuals.middle[..., rows, None]) < RELEASE * bounds

        levels = residuals.levels((raised(test, residuals) * _LEVELS).max(axis=-1))

        def explain(index: int) -> Finding:
            level = Level(levels[index])
            bound = bounds_at(slice(index, index + 1))[0, level - Level.YELLOW]
            second = residuals.previous[index]
            departure = float(np.median(residuals.values[[index, second, residuals.previous[second]]]))
            limit = float(bound * self.noise.sigma)
            text = (
                f"The last three readings are about {residuals.say_departure(departure)}; "
                f"{level} starts with three in a row beyond {residuals.say(limit)}."
            )
            return Finding("residual", level, text, residuals.facts(index, departure) | {"threshold": limit})

        return [Verdict("residual", levels, explain)]
