"""How much of a reference's error is misfit: wrong shapes, which averaging does not take away."""

from dataclasses import dataclass

import numpy as np

from alerts.rules.dam.noise import Noise, fit_noise
from alerts.rules.dam.past_errors import fitted_residuals, thinned
from models.durations import DAY
from models.interface import Reference
from models.record import Floats, Record
from models.storage import storable

LEAST_SIZE = 0.45
MOST_DISCOUNT = 2.0


@storable("dam-misfit", version=2)
@dataclass(frozen=True, eq=False)
class Misfit:
    size: float
    """1 where misfit was half or more of the error out of sample, and less where it was less."""
    doubt: float
    aged_doubt: float
    """The standard error that the reference's band usually states, new and after some years; in sigmas."""

    def discount(self, doubts: Floats | float) -> Floats:
        """What a score is divided by: the band and the past errors meet half way, where the band is wider.

        It stops growing with age, or in time it would excuse any departure.
        """
        return np.asarray(
            np.sqrt(np.maximum(np.minimum(doubts, np.minimum(self.aged_doubt, MOST_DISCOUNT**2)), 1))
        )


def fit_misfit(reference: Reference, record: Record, noise: Noise, growth: float) -> Misfit:
    """`growth` is the error that the reference expects to gain with age, as a share of its error now."""
    rest = fit_noise(thinned(fitted_residuals(reference, record), 0.6 * noise.pace), record.readings)
    band = reference.expect(record.loads, thinned(record.readings, DAY).times)
    doubt = float(np.nanmedian(band.sigma)) / noise.sigma
    size = float(np.sqrt(np.clip(2 * (1 - (rest.sigma / noise.sigma) ** 2), LEAST_SIZE**2, 1)))
    return Misfit(size, doubt, doubt * float(np.hypot(1, growth)))
