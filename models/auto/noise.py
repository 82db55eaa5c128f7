"""What the loads leave unexplained: white noise, and a wander that forgets itself exponentially."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from models.record import Floats
from models.stacks import deeper
from models.storage import storable


@storable("auto.noise")
@dataclass(frozen=True)
class Noise:
    """Scaled so that what is new in a reading one `pace` after another has a variance near 1.

    Priors are relative to that variance, and so keep their meaning while the noise is searched for.
    """

    pace: float
    constant: float
    ratio: float
    """Of the wander's gain in variance over a pace to the white variance."""

    @cached_property
    def white(self) -> float:
        return 1 / (1 + self.ratio)

    @cached_property
    def wander(self) -> float:
        lost: float = -np.expm1(-2 * self.pace / self.constant)
        return (1 - self.white) / lost

    def covariance(self, intervals: Floats) -> Floats:
        """Of the wander alone."""
        axes = intervals.ndim - np.ndim(self.constant)
        return np.asarray(deeper(self.wander, axes) * np.exp(intervals * deeper(-1 / self.constant, axes)))

    def whiten(self, times: Floats, columns: Floats) -> tuple[Floats, float]:
        """Rows with independent unit noise, and the log determinant of the covariance.

        Taking from each row what the wander keeps of the one before leaves a tridiagonal covariance, so
        the cost is linear. A row depends on no later one.
        """
        keep = np.exp(-np.diff(times) / self.constant)
        bands = np.zeros((2, len(times)))
        bands[0] = self.white + self.wander
        bands[0, 1:] += keep**2 * (self.white - self.wander)
        bands[1, :-1] = -keep * self.white
        factor = lapack.dpbtrf(bands, lower=1)[0]
        fresh = np.array(columns, order="F")
        fresh[1:] -= keep[:, None] * fresh[:-1]
        return lapack.dtbtrs(factor, fresh, uplo="L", overwrite_b=1)[0], 2 * float(np.log(factor[0]).sum())

    def improved(self, cost: Callable[["Noise"], float], longest: float) -> "Noise":
        """Step to a neighbour for as long as one costs less."""
        best, least = self, cost(self)
        for factor in (3.0, 1.6):
            for longer, larger in ((1, factor), (1, 1 / factor), (factor, 1), (1 / factor, 1)):
                for _ in range(4):
                    constant = float(np.clip(best.constant * longer, self.pace / 2, longest))
                    trial = replace(
                        best, constant=constant, ratio=float(np.clip(best.ratio * larger, 1e-4, 30))
                    )
                    if trial == best or (found := cost(trial)) > least - 0.1:
                        break
                    best, least = trial, found
        return best
