"""The residuals of a stretch of readings, in the forms that the rules share."""

from dataclasses import dataclass, replace

import numpy as np

from alerts.findings import Finding, amount
from alerts.levels import Level
from alerts.rules.dam.noise import Noise
from alerts.rules.verdict import Evidence, Levels, Verdict, latest, unknown_levels
from models.durations import say_duration
from models.interface import BAND_SIGMAS, Band
from models.record import Bools, Floats, Indices
from models.stacks import picked

NEIGHBOUR_REACH = 30
"""Readings with no expected value are passed over, up to this many, in looking for the one before."""
RESIDUAL_MEMORY = 2 * NEIGHBOUR_REACH
OUTSIDE_TRUST = 0.25
"""The weight of a reading whose loads are outside the reference's experience."""


@dataclass(frozen=True, eq=False)
class Residuals:
    """One entry a reading; NaN where nothing was expected."""

    times: Floats
    values: Floats
    """Observed less expected, in the instrument's unit."""
    scores: Floats
    """The same in sigmas. Outside experience, only what lies beyond the band counts."""
    previous: Indices
    """The index of the last earlier reading with a score; its own if there is none within reach."""
    lowest: Floats
    middle: Floats
    highest: Floats
    """The last three scores, in order of size."""
    trust: Floats
    """The weight of a reading: 1, less outside experience, and 0 with no score."""
    can_clear: Bools
    """Within experience, and with two scores before it."""
    band: Band
    unit: str
    first: int
    calm_before: bool
    padding: Indices | int
    earliest: int
    """The first reading whose level could still be held up at `first`."""
    hold: int

    @classmethod
    def of(cls, evidence: Evidence, noise: Noise, hold: int) -> "Residuals":
        readings, expected = evidence.record.readings, evidence.expected
        values = readings.values - expected.predicted
        scores = values / noise.sigma
        known = np.isfinite(scores)
        trust = known.astype(np.float64)
        if (rows := expected.outside & known).any():
            sigmas = np.broadcast_to(noise.sigma, rows.shape)[rows]
            doubt = BAND_SIGMAS * np.fmax(expected[rows].sigma / sigmas, 1)
            scores[rows] -= np.clip(scores[rows], -doubt, doubt)
            trust[rows] = OUTSIDE_TRUST
        previous, alone = _previous(known)
        # What came before the first score counts as no departure, so one reading cannot pass for three.
        second = picked(scores, previous)
        second[alone] = 0
        third = picked(second, previous)
        low, high = np.minimum(second, third), np.maximum(second, third)
        return cls(
            times=readings.times,
            values=values,
            scores=scores,
            previous=previous,
            lowest=np.minimum(scores, low),
            middle=np.minimum(np.maximum(scores, low), high),
            highest=np.maximum(scores, high),
            trust=trust,
            can_clear=(trust == 1) & ~picked(alone, previous),
            band=expected,
            unit=evidence.unit,
            first=evidence.first,
            calm_before=evidence.calm_before,
            padding=evidence.padding,
            earliest=evidence.first if evidence.calm_before else max(evidence.first - hold, 0),
            hold=hold,
        )

    def __len__(self) -> int:
        return int(self.times.shape[-1])

    def say(self, value: float) -> str:
        """The size of a figure in the instrument's unit, to three digits."""
        return amount(float(f"{abs(value):.3g}"), self.unit)

    def facts(self, index: int, departure: float) -> dict[str, float]:
        return {"residual": float(self.values[index]), "direction": 1 if departure >= 0 else -1}

    def with_facts(self, verdict: Verdict) -> Verdict:
        """For a rule that sees only the scores."""

        def explain(index: int) -> Finding:
            finding = verdict.explain(index)
            return replace(finding, facts=finding.facts | self.facts(index, self.values[index]))

        return Verdict(verdict.rule, verdict.levels, explain)

    def say_departure(self, value: float) -> str:
        return f"{self.say(value)} {'above' if value >= 0 else 'below'} the reference"

    def mean_finding(self, rule: str, index: int, start: int, earliest: int) -> Finding:
        """The mean from `start` to `index`, beside that from `earliest` to `start`."""

        def mean(rows: slice) -> float:
            return float(np.nansum(self.values[rows] * self.trust[rows]) / self.trust[rows].sum())

        departure = mean(slice(start, index + 1))
        span = float(self.times[index] - self.times[start])
        text = f"Over the last {say_duration(span)} the readings average {self.say_departure(departure)}"
        facts = self.facts(index, departure) | {"mean": departure, "span": span}
        if self.trust[earliest:start].sum():
            facts["mean_before"] = mean(slice(earliest, start))
            text += f"; before that they averaged {self.say_departure(facts['mean_before'])}"
        return Finding(rule, Level.YELLOW, f"{text}.", facts)

    def levels(self, reached: Indices) -> Levels:
        """A level for every reading, from those reached from `first` on."""
        levels, asked = unknown_levels(self.times.shape), (..., slice(self.first, None))
        np.copyto(levels[asked], reached, where=self.trust[asked] > 0, casting="unsafe")
        return levels


def _previous(known: Bools) -> tuple[Indices, Bools]:
    """Each reading's previous one, and whether it has none."""
    own, previous = np.arange(known.shape[-1]), np.full(known.shape, -1)
    previous[..., 1:] = latest(known[..., :-1])
    alone = previous < np.maximum(own - NEIGHBOUR_REACH, 0)
    return np.where(alone, own, previous), alone
