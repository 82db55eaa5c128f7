"""Phase-space analysis of evenly spaced values: delay, embedding dimension and largest Lyapunov exponent."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from models.published.regressors.kernels import squared_distances
from models.record import Floats, Indices

LARGEST_DIMENSION = 8
FEW_FALSE_NEIGHBOURS = 0.02
_FALSE_STRETCH = 15.0
_FALSE_SPREADS = 2.0
_STEPS_FOLLOWED = 20


@dataclass(frozen=True, eq=False)
class Divergence:
    curve: Floats
    """The mean logarithm of the distance between neighbours, after each number of steps."""
    fitted_steps: int
    exponent: float
    """The slope of the curve over those steps."""


def autocorrelation(values: Floats, lags: int) -> Floats:
    """At lags 0 to `lags`."""
    power = np.abs(np.fft.rfft(values - values.mean(), 2 * len(values))) ** 2
    products = np.fft.irfft(power)[: lags + 1]
    return np.asarray(products / (products[0] or 1))


def delay(values: Floats, longest: int) -> int:
    """The first lag at which the autocorrelation falls below 1/e."""
    below = np.flatnonzero(autocorrelation(values, longest)[1:] < 1 / np.e)
    return int(below[0]) + 1 if len(below) else longest


def false_neighbours(values: Floats, lag: int) -> Floats:
    """For each dimension from 1, the share of nearest neighbours that one more coordinate tears apart."""
    shares = []
    for dimension in range(1, LARGEST_DIMENSION + 1):
        points = _embed(values, dimension + 1, lag)
        apart = points - points[_nearest(points[:, :-1], lag)]
        before, after = np.linalg.norm(apart[:, :-1], axis=1), np.linalg.norm(apart, axis=1)
        stretched = np.abs(apart[:, -1]) > _FALSE_STRETCH * before + 1e-9 * values.std()
        shares.append(np.mean(stretched | (after > _FALSE_SPREADS * values.std())))
    return np.array(shares)


def embedding_dimension(false_shares: Floats) -> int:
    """The first with hardly any false neighbours. Noise has none such, and gets the one with fewest."""
    return int(np.maximum(false_shares, FEW_FALSE_NEIGHBOURS).argmin()) + 1


def divergence(values: Floats, dimension: int, lag: int) -> Divergence:
    """Rosenstein's method. The line is fitted until the curve is halfway to its ceiling."""
    points = _embed(values, dimension, lag)
    steps = min(_STEPS_FOLLOWED, len(points) // 4)
    starts = np.arange(len(points) - steps)
    neighbours = _nearest(points[starts], lag * dimension)
    gaps = np.array(
        [np.linalg.norm(points[starts + k] - points[neighbours + k], axis=1) for k in range(steps + 1)]
    )
    # Identical points, as a coarse gauge gives, have no logarithm and say nothing of divergence.
    apart = gaps > 1e-12 * values.std()
    curve = np.log(np.where(apart, gaps, 1)).sum(axis=1) / np.maximum(apart.sum(axis=1), 1)
    fitted = max(int(np.argmax(curve >= (curve[0] + curve.max()) / 2)), 2)
    return Divergence(curve, fitted, float(np.polyfit(np.arange(fitted + 1), curve[: fitted + 1], 1)[0]))


def _embed(values: Floats, dimension: int, lag: int) -> Floats:
    return sliding_window_view(values - values.mean(), (dimension - 1) * lag + 1)[:, ::lag]


def _nearest(points: Floats, shunned: int) -> Indices:
    """Each point's nearest neighbour, apart from those within `shunned` steps of it in time."""
    distances = squared_distances(points, points)
    rows = np.arange(len(points))
    for step in range(min(shunned, len(points) // 4) + 1):
        earlier, later = rows[: len(rows) - step], rows[step:]
        distances[earlier, later] = distances[later, earlier] = np.inf
    return np.asarray(distances.argmin(axis=1))
