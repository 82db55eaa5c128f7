"""The rules `step` and `drift`: the mean residual over short and over long trailing windows.

Each mean is tested twice. Against zero, it finds a standing departure, but must allow for the reference's
own bias. Against what the year before the window foretells, that bias cancels and a change shows sooner.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from alerts.findings import Finding
from alerts.levels import Level
from alerts.rules.dam.budget import critical_value
from alerts.rules.dam.hysteresis import RELEASE, raised
from alerts.rules.dam.noise import GROWTH_AGE, Noise
from alerts.rules.dam.residuals import Indices, Residuals
from alerts.rules.dam.windows import Means, Windows
from alerts.rules.verdict import Verdict
from models.durations import say_duration
from models.record import Bools, Floats

STANDING_SHARE = 0.2
"""Of these rules' budget, for the tests against zero. They need only keep up what the others find first."""
LEAST_RESOLUTIONS = 1.5
RAISING_SLACK, KEEPING_SLACK = 1.25, 2.0
"""A statistic counts for at most this many times the mean of the latest quarter of its window."""
DISTINCT_ANGLE = 0.8
"""Radians between two windows' statistics at which they alarm as if independent. Set on simulated noise."""
EPISODES_A_CROSSING = 0.4
"""Hysteresis joins crossings into one episode, and the slack drops more. Set on simulated noise."""


@dataclass(frozen=True, eq=False)
class ShiftRule:
    noise: Noise
    windows: Windows
    quarters: Indices
    """For each window, the one a quarter as wide."""
    carried: Floats
    """The share of the earlier stretch's mean that is expected to last into each window."""
    squares: Floats
    aged_squares: Floats
    """(standing or change, 1, windows): each threshold squared, and what it gains for a sigma² of ageing."""
    floors: Floats
    spike: float
    """Sigmas by which one reading may stand out from its neighbours before it is pulled in."""
    ceiling: float
    """Sigmas at which scores are cut off, so that a short gross excursion does not linger in long windows."""

    @classmethod
    def within(cls, every: float, noise: Noise, floors: Floats, ceiling: float) -> "ShiftRule":
        windows = Windows.at(noise.pace)
        widths, (recent, earlier) = windows.widths, windows.weights()
        pairs = zip(recent, earlier, strict=True)
        carried = np.clip([noise.between(now, then) / noise.between(then, then) for now, then in pairs], 0, 1)
        standing = _calibrate(every / STANDING_SHARE, recent, widths, noise)
        change = _calibrate(every / (1 - STANDING_SHARE), recent - carried[:, None] * earlier, widths, noise)
        criticals, variances = np.stack((standing, change), axis=1)
        # A change cancels the bias that both stretches share, but not what it gained between them.
        between = np.minimum(noise.pace * (widths + windows.before) / 2 / GROWTH_AGE, 1)
        exposures = np.stack((np.ones(len(widths)), 1 - carried * (1 - between)))
        return cls(
            noise=noise,
            windows=windows,
            quarters=np.maximum(np.arange(len(widths)) - 2, 0),
            carried=carried,
            squares=(criticals**2 * variances)[:, None],
            aged_squares=(criticals * exposures)[:, None] ** 2,
            floors=np.maximum(floors, LEAST_RESOLUTIONS * noise.resolution),
            spike=2 * float(np.sqrt(noise.variances.sum() - noise.covariance(np.array(1.0)))),
            ceiling=ceiling,
        )

    def bounds(self, times: Floats) -> Floats:
        """(standing or change, times, windows): the thresholds in sigmas."""
        aged = self.aged_squares * self.noise.ageing(times)[:, None] ** 2
        return np.asarray(np.maximum(np.sqrt(self.squares + aged), self.floors))

    def judge(self, residuals: Residuals, first: int) -> list[Verdict]:
        times, middle = residuals.times, residuals.middle
        steady = np.minimum(np.maximum(residuals.scores, middle - self.spike), middle + self.spike)
        sums = np.zeros((2, len(residuals) + 1))
        # fmin and fmax turn a missing score into a number, which its zero trust then cancels.
        (np.fmax(np.fmin(steady, self.ceiling), -self.ceiling) * residuals.trust).cumsum(out=sums[0, 1:])
        sums[1, 1:] = residuals.trust.cumsum()
        halves = np.array([0, (len(self.quarters) + 1) // 2])

        def test(rows: slice) -> tuple[Bools, Bools]:
            raising, keeping = self._strains(self.windows.means(times, sums, rows), times[rows])
            return (
                np.maximum.reduceat(raising, halves, axis=1) > 1,
                np.maximum.reduceat(keeping, halves, axis=1) < RELEASE,
            )

        up = raised(test, residuals, first)

        def verdict(rule: str, half: int) -> Verdict:
            def explain(index: int) -> Finding:
                row = slice(index, index + 1)
                means = self.windows.means(times, sums, row)
                strains = np.add(*self._strains(means, times[row]))[0]
                window = halves[half] + np.split(strains, halves[1:])[half].argmax()
                return self._finding(rule, residuals, index, int(means.starts[0, window]))

            return Verdict(rule, residuals.levels(first, up[:, half] * Level.YELLOW.value), explain)

        return [verdict("step", 0), verdict("drift", 1)]

    def _strains(self, means: Means, times: Floats) -> tuple[Floats, Floats]:
        """Each window's statistic over its threshold: for raising a level, and for keeping it up."""
        side, size = np.sign(means.recent), np.abs(means.recent)
        standing_bounds, change_bounds = self.bounds(times)
        # The latest quarter of a window must bear it out, or an excursion that is over would alarm again.
        latest = side * means.recent[:, self.quarters]
        # A change counts only as far as it leads away from the reference.
        change = (size - side * self.carried * means.earlier) * (means.earlier_support >= 0.5)
        away = np.minimum(size, latest)

        def strains(slack: float) -> tuple[Floats, Floats]:
            standing = np.minimum(size, slack * latest) / standing_bounds
            return standing, np.minimum(change, slack * away) / change_bounds

        standing, changed = strains(RAISING_SLACK)
        both = np.minimum(means.recent_support, means.earlier_support)
        raising = np.maximum(standing * np.sqrt(means.recent_support), changed * np.sqrt(both))
        return raising, np.maximum(*strains(KEEPING_SLACK))

    def _finding(self, rule: str, residuals: Residuals, index: int, start: int) -> Finding:
        def mean(rows: slice) -> float:
            trust = residuals.trust[rows]
            return float(np.nansum(residuals.values[rows] * trust) / trust.sum())

        departure = mean(slice(start, index + 1))
        span = float(residuals.times[index] - residuals.times[start])
        text = f"Over the last {say_duration(span)} the readings average {residuals.say_departure(departure)}"
        facts = residuals.facts(index, departure) | {"mean": departure, "span": span}
        earlier = slice(max(start - self.windows.before, index + 1 - self.windows.reach, 0), start)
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
    return critical_value(every * distinct * EPISODES_A_CROSSING, looks * noise.pace), variances
