"""The rules `step` and `drift`: the mean residual over short and over long trailing windows.

A mean finds a standing departure and keeps it up for ever, so it must allow for the reference's own bias.
The test for a ramp, which need not, finds most changes sooner and reports as `drift` too.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from alerts.findings import Finding
from alerts.levels import Level
from alerts.rules.dam.budget import critical_value
from alerts.rules.dam.hysteresis import RELEASE, raised
from alerts.rules.dam.misfit import Misfit
from alerts.rules.dam.noise import Noise
from alerts.rules.dam.ramps import RampRule
from alerts.rules.dam.residuals import Residuals
from alerts.rules.dam.views import judge_ramps
from alerts.rules.dam.windows import LEAST_SPAN, Means, Windows, running_totals
from alerts.rules.verdict import Verdict
from models.record import Bools, Floats, Indices, Loads
from models.stacks import UNSTACKED, members
from models.tracker.tracker import Tracker

STANDING_SHARE = 0.3
"""Of these rules' budget, for the means. The test for a ramp has all of it, since it finds the same first."""
LEAST_RESOLUTIONS = 1.5
MISFIT_ERROR = 0.6
"""Sigmas that misfit of full size adds to the error of any mean."""
RAISING_SLACK, KEEPING_SLACK = 1.25, 2.0
"""A statistic counts for at most this many times the mean of the latest quarter of its window."""
DISTINCT_ANGLE = 0.8
"""Radians between two windows' statistics at which they alarm as if independent. Set on simulated noise."""
EPISODES_A_CROSSING = 0.4
"""Hysteresis joins crossings into one episode, and the slack drops more. Set on simulated noise."""


@dataclass(frozen=True, eq=False)
class ShiftRule:
    noise: Noise
    misfit: Misfit
    windows: Windows
    ramps: RampRule = field(metadata=UNSTACKED)
    criticals: Floats
    variances: Floats
    floors: Floats
    spike: float
    """Sigmas by which one reading may stand out from its neighbours before it is pulled in."""
    ceiling: float
    """Sigmas at which scores are cut off, so that a short gross excursion does not linger in long windows."""

    @classmethod
    def within(
        cls,
        every: float,
        noise: Noise,
        misfit: Misfit,
        tracker: Tracker | None,
        floors: Floats,
        ceiling: float,
    ) -> "ShiftRule":
        windows, least = Windows.at(noise.pace), LEAST_RESOLUTIONS * noise.resolution
        criticals, variances = _calibrate(every / STANDING_SHARE, windows.weights(), windows.widths, noise)
        return cls(
            noise=noise,
            misfit=misfit,
            windows=windows,
            ramps=RampRule.within(every, noise, tracker, least),
            criticals=criticals,
            variances=variances + (MISFIT_ERROR * misfit.size**2) ** 2,
            floors=np.maximum(floors, least),
            spike=2 * noise.fresh_variance**0.5,
            ceiling=ceiling,
        )

    def bounds(self, times: Floats) -> Floats:
        """(times, windows): the thresholds in sigmas."""
        errors = np.sqrt(self.variances[..., None, :] + self.noise.ageing(times)[..., None] ** 2)
        return np.asarray(np.maximum(self.criticals[..., None, :] * errors, self.floors[..., None, :]))

    def judge(self, residuals: Residuals, loads: Loads) -> list[Verdict]:
        times, first, sums = residuals.times, residuals.first, self._sums(residuals)
        halves = np.array([0, (self.windows.count + 1) // 2])

        def test(rows: slice) -> tuple[Bools, Bools]:
            raising, keeping = self._strains(self.windows.means(times, sums, rows), times[..., rows])
            return (
                np.maximum.reduceat(raising, halves, axis=-1) > 1,
                np.maximum.reduceat(keeping, halves, axis=-1) < RELEASE,
            )

        up = raised(test, residuals)
        ramp = judge_ramps(members(self.ramps), residuals, loads)

        def explain(rule: str, half: int, index: int) -> Finding:
            if not up[index - first, half]:
                return ramp.explain(index)
            row = slice(index, index + 1)
            means = self.windows.means(times, sums, row)
            strains = np.add(*self._strains(means, times[row]))[0]
            window = halves[half] + np.split(strains, halves[1:])[half].argmax()
            earliest = max(index + 1 - self.windows.reach, 0)
            return residuals.mean_finding(rule, index, int(means.starts[0, window]), earliest)

        step, drift = (residuals.levels(up[..., half] * Level.YELLOW.value) for half in (0, 1))
        return [
            Verdict("step", step, partial(explain, "step", 0)),
            Verdict("drift", np.maximum(drift, ramp.levels), partial(explain, "drift", 1)),
        ]

    def _sums(self, residuals: Residuals) -> Floats:
        """Running totals of weighted scores and of their weights, from where the first window starts."""
        opening = self.windows.starts(
            residuals.times, slice(residuals.earliest, min(residuals.earliest + 1, len(residuals)))
        )
        rows = slice(max(int(opening.min(initial=residuals.earliest)) - 1, 0), None)
        scores, middle = residuals.scores[..., rows], residuals.middle[..., rows]
        steady = np.minimum(np.maximum(scores, middle - self.spike), middle + self.spike)
        steady /= self.misfit.discount(residuals.band[rows].sigma / self.noise.sigma)
        # A campaign of frequent readings must not outvote the months around it. Only padding has no gap.
        weights, gaps = residuals.trust[..., rows].copy(), np.diff(residuals.times[..., rows])
        weights[..., 1:] *= np.where(gaps, np.clip(gaps / (LEAST_SPAN * self.noise.pace), 1e-3, 1), 1)
        # fmin and fmax turn a missing score into a number, which its zero trust then cancels.
        return running_totals(np.fmax(np.fmin(steady, self.ceiling), -self.ceiling) * weights, weights)

    def _strains(self, means: Means, times: Floats) -> tuple[Floats, Floats]:
        """Each window's mean over its threshold: for raising a level, and for keeping it up."""
        size, bounds = np.abs(means.values), self.bounds(times)
        # The latest quarter of a window must bear it out, or an excursion that is over would alarm again.
        quarters = np.maximum(np.arange(self.windows.count) - 2, 0)
        latest = np.sign(means.values) * means.values[..., quarters]
        raising, keeping = (
            np.minimum(size, slack * latest) / bounds for slack in (RAISING_SLACK, KEEPING_SLACK)
        )
        return raising * np.sqrt(means.support), keeping


def _calibrate(every: float, weights: Floats, widths: Indices, noise: Noise) -> tuple[Floats, Floats]:
    """Critical values and variances for sums of scores, a row of `weights` each, that share one budget."""
    count, steps = len(widths), widths // 3
    firsts, seconds = (np.concatenate([weights, weights, rest]) for rest in (weights[:-1], weights[1:]))
    lags = np.concatenate([0 * steps, steps, 0 * steps[1:]])
    variances, lagged, shared = np.split(noise.between_each(firsts, seconds, lags), [count, 2 * count])
    looks = np.pi * steps / np.arccos(np.minimum(lagged / variances, 0.999))
    alike = shared / np.sqrt(variances[1:] * variances[:-1])
    # A window adds false alarms only as far as it differs from its neighbour.
    distinct = 1 + (np.minimum(np.arccos(np.minimum(alike, 1)) / DISTINCT_ANGLE, 1) ** 3).sum()
    return critical_value(every * distinct * EPISODES_A_CROSSING, looks * noise.pace), variances
