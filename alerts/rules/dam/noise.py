"""How a reference errs on a sound instrument: by how much, and for how long."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from models.durations import DAY, YEAR
from models.record import Floats, Indices, Series
from models.stacks import UNSTACKED
from models.storage import storable

OUTLIER_SIGMAS = 4.0
"""Errors further out than this, in robust sigmas, are pulled in before they are learned from."""
LEAST_SLOW_SHARE, SLOW_FROM, SLOW_TYPICAL = 0.15, 30 * DAY, 90 * DAY
"""Every reference errs slowly, as the seasons bring new mixes of loads; a short history may not show it."""
SEASONS_SEEN, UNSEEN_SEASON_SHARE = 0.95 * YEAR, 0.7
FOLD_SHARE = 0.15
"""Of the record: about how far past its own data a fit is tested."""
GROWTH_AGE = 3 * YEAR
AGEING_CEILINGS = (0.6, 1.5)
"""Sigmas. The allowance for age stops between these, or in time it would excuse any departure."""


@storable("dam-noise", version=3)
@dataclass(frozen=True, eq=False)
class Noise:
    """A sum of independent parts, each forgetting itself at its own rate; in units of `sigma`."""

    sigma: float
    resolution: float
    pace: float
    count: int = field(metadata=UNSTACKED)
    """How many errors it was learned from."""
    keeps: Floats = field(metadata=UNSTACKED)
    """Each part's correlation from one reading to the next; 0 for white noise."""
    variances: Floats = field(metadata=UNSTACKED)
    learned_until: float
    tested_age: float
    """The mean age of the fits that made the errors, so how much ageing the errors already hold."""
    ageing_ceiling: float
    trend_error: float
    """The standard error of the reference's own trend, in sigmas a second."""

    def covariance(self, lags: Floats) -> Floats:
        """At lags counted in readings."""
        return np.asarray(self.keeps ** lags[..., None] @ self.variances)

    def between(self, first: Floats, second: Floats) -> float:
        """The covariance of two weighted sums of the same successive scores."""
        return float(self.between_each(first[None], second[None], np.zeros(1, np.intp))[0])

    def between_each(self, firsts: Floats, seconds: Floats, lags: Indices) -> Floats:
        """The same for each pair of rows, with one of the pair so many readings later."""
        count = firsts.shape[1]
        spectra = np.fft.rfft(firsts, 2 * count) * np.fft.rfft(seconds, 2 * count).conj()
        apart = np.abs(np.fft.ifftshift(np.arange(-count, count)) + lags[:, None])
        return np.asarray(
            np.vecdot(np.fft.irfft(spectra), self.covariance(np.arange(apart.max() + 1.0))[apart])
        )

    @cached_property
    def fresh_variance(self) -> float:
        """What is new in the error at each reading."""
        return float(self.variances.sum() - self.covariance(np.array(1.0)))

    @cached_property
    def hold(self) -> int:
        """Readings for which a level may stay up without its threshold being crossed again."""
        return int(np.clip(200 * DAY / self.pace, 200, 600))

    @cached_property
    def wander(self) -> Series:
        """Gaps in seconds, and how many times further the error moves over each than over the usual one."""
        lags = np.logspace(0, 15, 16, base=2, dtype=np.float64)
        moves = self.variances.sum() - self.covariance(lags)
        return Series(lags * self.pace, np.sqrt(moves / moves[0]))

    def ageing(self, times: Floats) -> Floats:
        """The standard error that the trend's own error has added by each time."""
        age = np.maximum(times - (self.learned_until + self.tested_age), 0)
        return np.asarray(np.minimum(self.trend_error * age, self.ageing_ceiling))


def fit_noise(errors: Series, readings: Series, growth: float = 0.0) -> Noise:
    """Learn from the errors that a reference made out of sample, on the readings it was fitted to.

    `growth` is the error that the reference itself expects to gain in `GROWTH_AGE`, in sigmas.
    """
    resolution = _least_change(readings.values)
    centre = np.median(errors.values)
    reach = OUTLIER_SIGMAS * max(np.quantile(np.abs(errors.values - centre), 0.8) / 1.2816, resolution)
    values = np.clip(errors.values, centre - reach, centre + reach)
    sigma = max(float(np.sqrt(np.mean(values**2))), resolution)
    keeps, variances = _parts(values / sigma)
    variances[0] += max(1 - variances.sum(), 0)
    slow = variances[keeps > np.exp(-errors.pace / SLOW_FROM)].sum()
    keeps = np.append(keeps, np.exp(-errors.pace / SLOW_TYPICAL))
    variances = np.append(variances, max(LEAST_SLOW_SHARE - slow, 0))
    span = readings.times[-1] - readings.times[0]
    whole = mean_variances(np.array([round(span / errors.pace)]), keeps)[0] @ variances
    trend_error = max(float(np.sqrt(12 * whole) / span), growth / GROWTH_AGE)
    ceiling = float(np.clip(growth, *AGEING_CEILINGS))
    if span < SEASONS_SEEN:
        # The seasons it has not met may move the gauge by a good part of what the others did.
        ceiling = max(UNSEEN_SEASON_SHARE * float(readings.values.std()) / sigma, ceiling)
        trend_error = max(ceiling / max(span, YEAR / 4), trend_error)
    return Noise(
        sigma=sigma,
        resolution=resolution / sigma,
        pace=errors.pace,
        count=len(errors),
        keeps=keeps,
        variances=variances,
        learned_until=float(readings.times[-1]),
        tested_age=min(FOLD_SHARE * float(span), YEAR) / 2,
        ageing_ceiling=ceiling,
        trend_error=trend_error,
    )


def _parts(scores: Floats) -> tuple[Floats, Floats]:
    """Match the mean square, and the Allan variance (of differences between neighbouring means) by scale."""
    from scipy.optimize import nnls

    widths = 2 ** np.arange(max(int(np.log2(len(scores) / 3)), 0) + 1)
    keeps = np.concatenate(([0.0], np.exp(-1 / (2.0 * widths))))
    sums = np.concatenate(([0.0], scores.cumsum()))
    seen = [np.mean(((sums[2 * w :] - 2 * sums[w:-w] + sums[: -2 * w]) / w) ** 2) for w in widths]
    shapes = 4 * (mean_variances(widths, keeps) - mean_variances(2 * widths, keeps))
    shapes = np.vstack((shapes, np.ones(len(keeps))))
    target = np.array([*seen, np.mean(scores**2)])
    # Each scale counts by its relative error, which falls with the number of means that fit in the record.
    weights = np.sqrt(np.minimum(len(scores) / np.append(widths, 1), 200)) / np.maximum(target, 1e-6)
    return keeps, nnls(shapes * weights[:, None], target * weights, maxiter=1000)[0]


def mean_variances(widths: Indices, keeps: Floats) -> Floats:
    """(width, part): the variance of the mean of so many readings of a part whose own variance is 1."""
    n = widths[:, None].astype(float)
    return np.asarray(((1 + keeps) / (1 - keeps) - 2 * keeps * (1 - keeps**n) / n / (1 - keeps) ** 2) / n)


def _least_change(values: Floats) -> float:
    """The least change that the gauge has shown often, or else the roundest step that its values fall on."""
    changes = np.abs(np.diff(values))
    changes = changes[changes > 1e-12 * np.abs(values).max()]
    if len(changes) >= 10:
        return float(changes.min())
    steps = np.outer(10.0 ** -np.arange(9), [1, 0.5, 0.25, 0.2]).ravel()
    counts = np.unique(values)[:, None] / steps
    fits = np.abs(counts - counts.round()).max(axis=0) < 1e-3
    return float(steps[fits].max(initial=steps[-1]))
