"""What the loads leave unexplained: white noise, and a wander that forgets itself exponentially."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from models.record import Floats
from models.storage import storable


@storable("auto.noise")
@dataclass(frozen=True)
class Noise:
    """In units of the white variance, two readings covary by `wander * exp(-interval / constant)`."""

    constant: float
    wander: float

    def covariance(self, intervals: Floats) -> Floats:
        return self.wander * np.exp(intervals * (-1 / self.constant))

    def whiten(self, times: Floats, columns: Floats) -> tuple[Floats, float]:
        """Rows with independent unit noise, and the log determinant of the covariance.

        Taking from each row what the wander keeps of the one before leaves a tridiagonal covariance, so
        the cost is linear. A row depends on no later one.
        """
        keep = np.exp(-np.diff(times) / self.constant)
        bands = np.zeros((2, len(times)))
        bands[0] = 1 + self.wander
        bands[0, 1:] += keep**2 * (1 - self.wander)
        bands[1, :-1] = -keep
        factor = lapack.dpbtrf(bands, lower=1)[0]
        fresh = np.array(columns, order="F")
        fresh[1:] -= keep[:, None] * fresh[:-1]
        return lapack.dtbtrs(factor, fresh, uplo="L", overwrite_b=1)[0], 2 * float(np.log(factor[0]).sum())

    def improved(self, cost: Callable[["Noise"], float], shortest: float, longest: float) -> "Noise":
        """The best of its neighbours, for as long as one is better."""
        best, least = self, cost(self)
        for factor in (3.0, 1.6):
            # A longer wander that is as rough from one reading to the next is also larger.
            for longer, larger in ((1, factor), (factor, factor), (1, 1 / factor), (1 / factor, 1 / factor)):
                for _ in range(3):
                    constant = float(np.clip(best.constant * longer, shortest, longest))
                    trial = Noise(constant, float(np.clip(best.wander * larger, 0.02, 1000)))
                    if (found := cost(trial)) > least - 0.1:
                        break
                    best, least = trial, found
        return best
