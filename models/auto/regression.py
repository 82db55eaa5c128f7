"""Bayesian linear regression in which each group of columns earns its own prior variance.

With design X, targets y and unit noise, everything follows from the Gram matrix of [X y]. Variances are
relative to the noise's, and maximise the marginal likelihood by MacKay's fixed point (MacKay 1992,
"Bayesian interpolation"), so a group that explains nothing shrinks away.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from models.record import Floats

_SMALLEST, _LARGEST = 1e-8, 1e7
_HOLD, _SHRINK = 0.3, 0.6
"""Imagined evidence that slows each update and leans it towards a smaller variance."""


@dataclass(frozen=True, eq=False)
class Posterior:
    weights: Floats
    noise: float
    """The variance of the noise."""
    cost: float
    """Twice the negative log marginal likelihood, less a constant."""
    _deviations: Floats
    _factor: Floats

    @cached_property
    def root(self) -> Floats:
        """R such that the weights' covariance is `noise * R @ R.T`."""
        return np.asarray(self._deviations[:, None] * lapack.dtrtri(self._factor, lower=1)[0].T)


def solve(gram: Floats, variances: Floats, count: float) -> Posterior:
    """The posterior from `count` rows, given each column's prior variance."""
    deviations = np.sqrt(variances)
    precision = gram[:-1, :-1] * deviations * deviations[:, None]
    # The second term outweighs rounding when a record has no noise at all.
    np.fill_diagonal(precision, 1 + precision.diagonal() * (1 + 1e-12))
    factor = lapack.dpotrf(precision, lower=1, overwrite_a=1)[0]
    moments = deviations * gram[:-1, -1]
    scaled = lapack.dpotrs(factor, moments, lower=1)[0]
    noise = max(gram[-1, -1] - scaled @ moments, 1e-12 * gram[-1, -1], 1e-20) / count
    cost = count * np.log(noise) + 2 * np.log(factor.diagonal()).sum()
    return Posterior(deviations * scaled, float(noise), float(cost), deviations, factor)


def learn_variances(
    gram: Floats, groups: NDArray[np.intp], variances: Floats, count: float, rounds: int
) -> Floats:
    """Improve the groups' variances. `groups` numbers each column's group."""
    for _ in range(rounds):
        prior = variances[groups]
        posterior = solve(gram, prior, count)
        size = np.bincount(groups, posterior.weights**2 / prior, len(variances)) / posterior.noise
        settled = np.bincount(groups, 1 - (posterior.root**2).sum(axis=1) / prior, len(variances))
        variances = np.clip(improved(variances, size, settled), _SMALLEST, _LARGEST)
    return variances


def improved(variances: Floats, size: NDArray[np.number], settled: NDArray[np.number]) -> Floats:
    """From each group's squared weights over its variance, and how many of them the data settle."""
    return np.asarray(variances * (size + _HOLD) / (settled + _SHRINK))


def design_of(groups: dict[str, Floats]) -> tuple[Floats, NDArray[np.intp]]:
    """The design, and the number of each column's group."""
    widths = [columns.shape[1] for columns in groups.values()]
    return np.concatenate(list(groups.values()), axis=1), np.repeat(np.arange(len(groups)), widths)
