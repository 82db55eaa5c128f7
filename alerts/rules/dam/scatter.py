"""The rule `scatter`: the residuals jump about more, from one reading to the next, than they used to."""

from dataclasses import dataclass

import numpy as np

from alerts.findings import Finding
from alerts.levels import Level
from alerts.rules.dam.budget import critical_value
from alerts.rules.dam.hysteresis import RELEASE, raised
from alerts.rules.dam.noise import Noise
from alerts.rules.dam.residuals import Residuals
from alerts.rules.dam.windows import running_totals
from alerts.rules.verdict import Verdict
from models.record import Bools, Floats, Series
from models.stacks import interpolated, picked
from models.storage import storable

WIDTHS = np.array([16, 64, 256])
LARGEST_JUMP = 6.0
"""Usual jumps. A bigger one counts as this, so that a spike or a step is not taken for scatter."""
LEAST_GROWTH = 1.6
HISTORY_MARGIN = 1.25
JUMP_SPREAD = 0.92
"""The relative standard deviation of a mean of n jumps of normal white noise, times the root of n."""


@storable("dam-scatter")
@dataclass(frozen=True, eq=False)
class Scatter:
    jump: float
    """The mean size of a change in score from one reading to the next."""
    worst: Floats
    """For each window, the greatest mean jump in history, in usual jumps. Many gauges have a noisy season."""


def fit_scatter(scores: Series, noise: Noise) -> Scatter:
    jumps = np.abs(np.diff(scores.values)) / np.interp(
        np.diff(scores.times), noise.wander.times, noise.wander.values
    )
    cap = LARGEST_JUMP * max(np.quantile(jumps, 0.75), noise.resolution)
    jump = max(float(np.minimum(jumps, cap).mean()), noise.resolution)
    sums = np.concatenate(([0.0], np.minimum(jumps / jump, LARGEST_JUMP).cumsum()))
    return Scatter(jump, np.array([(sums[w:] - sums[:-w]).max(initial=0) / w for w in WIDTHS]))


@dataclass(frozen=True, eq=False)
class ScatterRule:
    sigma: float
    wander: Series
    jump: float
    bounds: Floats
    """For each window, the mean jump at which it turns yellow, in usual jumps."""

    @classmethod
    def within(cls, every: float, noise: Noise, scatter: Scatter) -> "ScatterRule":
        critical = critical_value(every * len(WIDTHS), WIDTHS * noise.pace)
        chance = np.exp(critical * JUMP_SPREAD * np.sqrt(1 / WIDTHS + 1 / noise.count))
        return cls(
            noise.sigma,
            noise.wander,
            scatter.jump,
            np.maximum(np.maximum(chance, HISTORY_MARGIN * scatter.worst), LEAST_GROWTH),
        )

    def judge(self, residuals: Residuals) -> list[Verdict]:
        start = max(residuals.earliest - int(WIDTHS[-1]), 0)
        previous = residuals.previous[..., start:]
        gaps = residuals.times[..., start:] - picked(residuals.times, previous)
        allowed = self.jump * interpolated(gaps, self.wander.times, self.wander.values)
        jumps = np.abs(residuals.scores[..., start:] - picked(residuals.scores, previous)) / allowed
        counted = picked(residuals.trust, previous) * residuals.can_clear[..., start:] == 1
        sums = running_totals(np.fmin(jumps, LARGEST_JUMP) * counted, counted)

        def growths(rows: slice) -> tuple[Floats, Floats]:
            ends = np.arange(rows.start + 1 - start, rows.stop + 1 - start)[:, None]
            total, count = sums[..., ends] - sums[..., np.maximum(ends - WIDTHS, 0)]
            return total / np.maximum(count, 1), count

        def test(rows: slice) -> tuple[Bools, Bools]:
            growth, count = growths(rows)
            # A long window counts only while the shortest is still at least as noisy as usual.
            strain = (growth - 1) / (self.bounds[..., None, :] - 1) * (growth[..., :1] > 1)
            on = (strain * count / WIDTHS).max(axis=-1, keepdims=True) > 1
            return on, strain.max(axis=-1, keepdims=True) < RELEASE

        def explain(index: int) -> Finding:
            growth, count = (figure[0] for figure in growths(slice(index, index + 1)))
            window = ((growth - 1) / (self.bounds - 1) * count / WIDTHS).argmax()
            usual = float(self.jump * self.sigma)
            text = (
                f"The last {count[window]:.0f} readings scatter at least {growth[window]:.1f} times "
                f"as much as usual, which is {residuals.say(usual)} from one to the next."
            )
            facts = residuals.facts(index, residuals.values[index]) | {
                "growth": float(growth[window]),
                "usual": usual,
            }
            return Finding("scatter", Level.YELLOW, text, facts)

        up = raised(test, residuals)
        return [Verdict("scatter", residuals.levels(up[..., 0] * Level.YELLOW.value), explain)]
