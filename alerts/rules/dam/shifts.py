"""The rules `step` and `drift`: the mean residual over trailing windows, short and long.

Each mean is tested twice. Against zero, it finds a standing departure, but must allow for the reference's
own bias. Against the year before the window, that bias cancels and a new change shows sooner.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from alerts.findings import Finding
from alerts.levels import Level
from alerts.rules.dam.budget import critical_value
from alerts.rules.dam.hysteresis import RELEASE, raised
from alerts.rules.dam.noise import Noise
from alerts.rules.dam.residuals import Residuals
from alerts.rules.verdict import Verdict
from models.durations import YEAR, say_duration
from models.record import Bools, Floats

Indices = NDArray[np.intp]

NARROWEST, WIDEST = 4, 1024
"""Readings in a window."""
LEAST_REACH = 730
"""Readings kept in view, so that the windows keep their spans when a weekly gauge comes to be read daily."""
LEAST_SPAN = 0.75
"""A window grows until it covers this share of the time that it would at the usual pace."""
LEAST_RESOLUTIONS = 1.5
SHARED_LOOKS = 2.0
"""The windows overlap so much that together they cross about this many times as often as one does."""


def widths_for(noise: Noise) -> tuple[Indices, int]:
    """Readings in each window, doubling up to a year; and in the stretch before it."""
    before = int(np.clip(round(YEAR / noise.pace), 2 * NARROWEST, WIDEST))
    return NARROWEST * 2 ** np.arange(int(np.log2(before / NARROWEST)) + 1), before


def reach_for(noise: Noise) -> int:
    widths, before = widths_for(noise)
    return max(int(widths[-1]) + before, LEAST_REACH)


@dataclass(frozen=True, eq=False)
class _Means:
    """(rows, windows), in sigmas."""

    means: Floats
    changes: Floats
    """Since the stretch before."""
    support: Floats
    change_support: Floats
    """From 0 to 1: how much of a full window's precision the readings at hand give."""
    starts: Indices


@dataclass(frozen=True, eq=False)
class ShiftRule:
    noise: Noise
    widths: Indices
    before: int
    reach: int
    critical: Floats
    variances: Floats
    change_bounds: Floats
    spike: float
    """Sigmas by which one reading may stand out from its neighbours before it is pulled in."""
    ceiling: float
    """Sigmas at which scores are cut off, so that a short gross excursion does not linger in long windows."""

    @classmethod
    def within(cls, every: float, noise: Noise, ceiling: float) -> "ShiftRule":
        widths, before = widths_for(noise)
        means = [np.full(width, 1 / width) for width in widths]
        changes = [np.concatenate((mean, np.full(before, -1 / before))) for mean in means]
        variances, looks = np.array(
            [_spread(weights, noise, w) for weights, w in zip(means, widths, strict=True)]
        ).T
        change_variances, change_looks = np.array(
            [_spread(weights, noise, w) for weights, w in zip(changes, widths, strict=True)]
        ).T
        change_variances += (noise.trend_error * noise.pace * (widths + before) / 2) ** 2

        def critical(looks: Floats) -> Floats:
            return critical_value(every * SHARED_LOOKS, looks * noise.pace, noise.count / looks * np.pi)

        change_bounds = np.maximum(
            critical(change_looks) * np.sqrt(change_variances), LEAST_RESOLUTIONS * noise.resolution
        )
        spike = 2 * np.sqrt(noise.variances.sum() - noise.covariance(np.array(1.0)))
        return cls(
            noise,
            widths,
            before,
            reach_for(noise),
            critical(looks),
            variances,
            change_bounds,
            float(spike),
            ceiling,
        )

    def bounds(self, ageing: Floats) -> Floats:
        """(..., windows): sigmas that each mean must pass."""
        bounds = self.critical * np.sqrt(self.variances + ageing[..., None] ** 2)
        return np.asarray(np.maximum(bounds, LEAST_RESOLUTIONS * self.noise.resolution))

    def judge(self, residuals: Residuals, first: int) -> list[Verdict]:
        steady = np.minimum(
            np.maximum(residuals.scores, residuals.middle - self.spike), residuals.middle + self.spike
        )
        sums = np.zeros((2, len(residuals) + 1))
        # fmin and fmax turn a missing score into a number, which its zero trust then cancels.
        (np.fmax(np.fmin(steady, self.ceiling), -self.ceiling) * residuals.trust).cumsum(out=sums[0, 1:])
        residuals.trust.cumsum(out=sums[1, 1:])
        halves = np.array([0, (len(self.widths) + 1) // 2])

        def test(rows: slice) -> tuple[Bools, Bools]:
            strains, supported = self._strains(
                self._means(residuals.times, sums, rows), residuals.times[rows]
            )
            return (
                np.maximum.reduceat(supported, halves, axis=1) > 1,
                np.maximum.reduceat(strains, halves, axis=1) < RELEASE,
            )

        up = raised(test, residuals, first)

        def verdict(rule: str, column: int) -> Verdict:
            def explain(index: int) -> Finding:
                found = self._means(residuals.times, sums, slice(index, index + 1))
                strains = self._strains(found, residuals.times[index : index + 1])[1][0]
                window = int(halves[column] + np.split(strains, halves[1:])[column].argmax())
                return self._finding(rule, residuals, index, int(found.starts[0, window]))

            return Verdict(rule, residuals.levels(first, up[:, column] * Level.YELLOW.value), explain)

        return [verdict("step", 0), verdict("drift", 1)]

    def _means(self, times: Floats, sums: Floats, rows: slice) -> _Means:
        ends = np.arange(rows.start + 1, rows.stop + 1)[:, None]
        oldest = np.maximum(ends - self.reach, 0)
        pace, now = LEAST_SPAN * self.noise.pace, times[rows, None]
        starts = np.maximum(
            np.minimum(ends - self.widths, times.searchsorted(now - pace * (self.widths - 1))), oldest
        )
        opened = times[starts]
        origins = np.maximum(
            np.minimum(starts - self.before, times.searchsorted(opened - pace * self.before)), oldest
        )
        at_starts = sums[:, starts]
        total, weight = sums[:, ends] - at_starts
        total_before, weight_before = at_starts - sums[:, origins]
        means = total / np.maximum(weight, 1e-9)
        support = np.minimum(weight / (ends - starts), 1) * np.minimum(
            ((now - opened) / pace + 1) / self.widths, 1
        )
        support *= np.minimum((ends - starts) / self.widths, 1)
        support_before = np.minimum(
            weight_before / self.before, (opened - times[origins]) / (pace * self.before)
        )
        changes = (means - total_before / np.maximum(weight_before, 1e-9)) * (support_before >= 0.5)
        return _Means(means, changes, np.sqrt(support), np.sqrt(np.minimum(support, support_before)), starts)

    def _strains(self, found: _Means, times: Floats) -> tuple[Floats, Floats]:
        """Each window's statistic over its threshold; and the same, marked down for thin evidence."""
        side, size = np.sign(found.means), np.abs(found.means)
        # A mean counts only while the latest quarter of its window bears it out.
        latest = 2 * side * found.means[:, np.maximum(np.arange(len(self.widths)) - 2, 0)]
        standing = np.minimum(size, latest) / self.bounds(self.noise.ageing(times))
        # A move back towards the reference is no alarm.
        changed = np.minimum(side * found.changes, np.minimum(2 * size, latest)) / self.change_bounds
        return np.maximum(standing, changed), np.maximum(
            standing * found.support, changed * found.change_support
        )

    def _finding(self, rule: str, residuals: Residuals, index: int, start: int) -> Finding:
        def mean(rows: slice) -> float:
            return float(
                np.nansum(residuals.values[rows] * residuals.trust[rows]) / residuals.trust[rows].sum()
            )

        departure, span = (
            mean(slice(start, index + 1)),
            float(residuals.times[index] - residuals.times[start]),
        )
        text = f"Over the last {say_duration(span)} the readings average {residuals.say_departure(departure)}"
        facts = residuals.facts(index, departure) | {"mean": departure, "span": span}
        earlier = slice(max(start - self.before, 0), start)
        if residuals.trust[earlier].sum():
            facts["mean_before"] = mean(earlier)
            text += f"; before that they averaged {residuals.say_departure(facts['mean_before'])}"
        return Finding(rule, Level.YELLOW, f"{text}.", facts)


def _spread(weights: Floats, noise: Noise, width: int) -> tuple[float, float]:
    """The variance of a weighted sum of scores, and the readings between its crossings of zero."""
    variance, step = noise.variance_of(weights), width // 2
    return variance, float(np.pi * step / np.arccos(min(noise.variance_of(weights, step) / variance, 0.999)))
