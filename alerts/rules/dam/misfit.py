"""The patterns in which a reference may be wrong about a sound dam: those that follow the loads and seasons.

Such an error comes and goes with its cause, and a drift does not, so the rule `drift` can discount it.
"""

from dataclasses import dataclass

import numpy as np

from alerts.rules.dam.noise import Noise, fit_noise
from alerts.rules.dam.past_errors import fitted_residuals, thinned
from models.durations import DAY, YEAR
from models.interface import Reference
from models.record import Floats, Loads, Record, Series
from models.storage import storable

PATTERN_SIZE = 0.7
"""Sigmas of each: in proportion to the expected value, with the season, and at any one level."""
LEAST_SIZE = 0.45
MOST_DISCOUNT = 2.0
_BUMPS, _BUMP_WIDTH = np.arange(-3, 3.1, 0.75), 0.5
"""In standard deviations of the level."""


@storable("dam-misfit")
@dataclass(frozen=True, eq=False)
class Misfit:
    rest: Noise
    """What the finished fit left in its own period: the noise that misfit comes on top of."""
    size: float
    """1 where misfit was half or more of the error out of sample, and less where it was less."""
    centres: Floats
    spreads: Floats
    """Of the expected value and of the level, in the period learned from."""
    year_times: Floats
    year_causes: Floats
    """The last year of that period, to stand for a year to come."""
    uses_level: bool
    doubt: float
    aged_doubt: float
    """The standard error that the reference's band usually states, new and after some years; in sigmas."""

    def discount(self, doubts: Floats | float) -> Floats:
        """What a score is divided by: the band and the past errors meet half way, where the band is wider.

        It stops growing with age, or in time it would excuse any departure.
        """
        return np.asarray(np.sqrt(np.maximum(np.minimum(doubts, min(self.aged_doubt, MOST_DISCOUNT**2)), 1)))

    def causes(self, times: Floats, predicted: Floats, loads: Loads) -> Floats:
        """(times, expected value or level)."""
        return np.column_stack((predicted, _level_at(loads.level if self.uses_level else Series(), times)))

    def usual_causes(self, times: Floats) -> Floats:
        return np.column_stack(
            [np.interp(times, self.year_times, c, period=YEAR) for c in self.year_causes.T]
        )

    def shapes(self, times: Floats, causes: Floats) -> Floats:
        """(times, patterns), in sigmas, for misfit of full size."""
        expected, level = ((causes - self.centres) / self.spreads).T
        angles = times * (2 * np.pi / YEAR)
        bumps = np.exp(-0.5 * ((level[:, None] - _BUMPS) / _BUMP_WIDTH) ** 2)
        return np.asarray(PATTERN_SIZE * np.column_stack((expected, np.sin(angles), np.cos(angles), bumps)))


def fit_misfit(reference: Reference, record: Record, noise: Noise, growth: float) -> Misfit:
    """`growth` is the error that the reference expects to gain with age, as a share of its error now."""
    rest = fit_noise(thinned(fitted_residuals(reference, record), 0.6 * noise.pace), record.readings)
    times, uses_level = thinned(record.readings, DAY).times, "level" in reference.summary.loads
    level = _level_at(record.loads.level if uses_level else Series(), times)
    band = reference.expect(record.loads, times)
    causes = np.column_stack((band.predicted, level))
    known = np.isfinite(causes).all(axis=1)
    times, causes = times[known], causes[known]
    spreads = np.maximum(causes.std(axis=0), [noise.sigma, 1e-3])
    lately = times > times[-1] - YEAR
    doubt = float(np.median(band.sigma[known])) / noise.sigma
    size = float(np.sqrt(np.clip(2 * (1 - (rest.sigma / noise.sigma) ** 2), LEAST_SIZE**2, 1)))
    return Misfit(
        rest,
        size,
        causes.mean(axis=0),
        spreads,
        times[lately],
        causes[lately],
        uses_level,
        doubt,
        doubt * float(np.hypot(1, growth)),
    )


def _level_at(level: Series, times: Floats) -> Floats:
    """The latest one measured by each time."""
    if not len(level):
        return np.zeros(len(times))
    return level.values[np.maximum(level.times.searchsorted(times, "right") - 1, 0)]
