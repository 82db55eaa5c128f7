"""The rules `step` and `drift`: the mean residual over trailing windows, short and long.

Each mean is tested twice. Against zero, it finds a standing departure, but must allow for the reference's
own bias. Against the year before the window, that bias cancels and a new change shows sooner.
"""

from dataclasses import dataclass
from itertools import pairwise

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

NARROWEST, WIDEST = 3, 1024
"""Readings in a window."""
LEAST_REACH = 730
"""Readings kept in view, so that the windows keep their spans when a weekly gauge comes to be read daily."""
LEAST_SPAN = 0.75
"""A window grows until it covers this share of the time that it would at the usual pace."""
LEAST_RESOLUTIONS = 1.5
SLACK = 1.25
DISTINCT_ANGLE = 0.8
"""Radians between two windows' statistics at which they alarm as if independent; set on simulated noise."""
STANDING_SHARE = 0.2
"""Of these rules' budget, for the tests against zero. They need only keep up what the others find first."""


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
    quarters: Indices
    """For each window, the one a quarter as wide."""
    before: int
    reach: int
    critical: Floats
    variances: Floats
    carried: Floats
    """The share of the earlier stretch's mean that is expected to last into each window."""
    change_critical: Floats
    change_variances: Floats
    spike: float
    """Sigmas by which one reading may stand out from its neighbours before it is pulled in."""
    ceiling: float
    """Sigmas at which scores are cut off, so that a short gross excursion does not linger in long windows."""

    @classmethod
    def within(cls, every: float, noise: Noise, ceiling: float) -> "ShiftRule":
        widths, before = widths_for(noise)
        ages = np.arange(widths[-1] + before)
        means = (ages < widths[:, None]) / widths[:, None]
        earlier = ((ages >= widths[:, None]) & (ages < widths[:, None] + before)) / before
        carried = np.clip(
            [noise.between(m, e) / noise.between(e, e) for m, e in zip(means, earlier, strict=True)], 0, 1
        )
        critical, variances = _calibrate(every / STANDING_SHARE, means, widths, noise)
        change_critical, change_variances = _calibrate(
            every / (1 - STANDING_SHARE), means - carried[:, None] * earlier, widths, noise
        )
        change_variances += (noise.trend_error * noise.pace * (widths + before) / 2) ** 2
        return cls(
            noise=noise,
            widths=widths,
            quarters=np.maximum(np.arange(len(widths)) - 2, 0),
            before=before,
            reach=reach_for(noise),
            critical=critical,
            variances=variances,
            carried=carried,
            change_critical=change_critical,
            change_variances=change_variances,
            spike=2 * float(np.sqrt(noise.variances.sum() - noise.covariance(np.array(1.0)))),
            ceiling=ceiling,
        )

    def bounds(self, ageing: Floats) -> tuple[Floats, Floats]:
        """(..., windows): sigmas that each mean must pass; and each change."""
        aged, least = ageing[..., None] ** 2, LEAST_RESOLUTIONS * self.noise.resolution
        return (
            np.maximum(self.critical * np.sqrt(self.variances + aged), least),
            np.maximum(
                self.change_critical * np.sqrt(self.change_variances + aged * (1 - self.carried) ** 2), least
            ),
        )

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
            keeping, raising = self._strains(self._means(residuals.times, sums, rows), residuals.times[rows])
            return (
                np.maximum.reduceat(raising, halves, axis=1) > 1,
                np.maximum.reduceat(keeping, halves, axis=1) < RELEASE,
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
        changes = (means - self.carried * total_before / np.maximum(weight_before, 1e-9)) * (
            support_before >= 0.5
        )
        return _Means(means, changes, np.sqrt(support), np.sqrt(np.minimum(support, support_before)), starts)

    def _strains(self, found: _Means, times: Floats) -> tuple[Floats, Floats]:
        """Each window's statistic over its threshold: for keeping a level up, and more strictly for raising it."""
        side, size = np.sign(found.means), np.abs(found.means)
        # The latest quarter of a window must bear it out, or an excursion that is over would alarm again.
        latest = side * found.means[:, self.quarters]
        borne = np.minimum(size, latest)
        bounds, change_bounds = self.bounds(self.noise.ageing(times))
        # A change counts only as far as it leads away from the reference.
        change = side * found.changes
        keeping = np.maximum(
            np.minimum(size, 2 * latest) / bounds, np.minimum(change, 2 * borne) / change_bounds
        )
        standing = np.minimum(size, SLACK * latest) * found.support / bounds
        return keeping, np.maximum(
            standing, np.minimum(change, SLACK * borne) * found.change_support / change_bounds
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


def _calibrate(every: float, weights: Floats, widths: Indices, noise: Noise) -> tuple[Floats, Floats]:
    """Critical values and variances for sums of scores, a row of `weights` each, that share one budget."""
    variances = np.array([noise.between(row, row) for row in weights])
    steps = widths // 3
    lagged = np.array([noise.between(row, row, step) for row, step in zip(weights, steps, strict=True)])
    looks = np.pi * steps / np.arccos(np.minimum(lagged / variances, 0.999))
    alike = [noise.between(*pair) for pair in pairwise(weights)] / np.sqrt(variances[1:] * variances[:-1])
    # A window adds false alarms only as far as it differs from its neighbour.
    distinct = 1 + (np.minimum(np.arccos(np.minimum(alike, 1)) / DISTINCT_ANGLE, 1) ** 3).sum()
    return critical_value(every * distinct, looks * noise.pace, noise.count / looks * np.pi), variances
