"""The residuals of a stretch of readings, in the forms that the rules share."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from alerts.findings import Finding, amount
from alerts.levels import Level
from alerts.rules.dam.noise import Noise
from alerts.rules.verdict import Evidence, Levels, Verdict
from models.durations import say_duration
from models.interface import BAND_SIGMAS, Band
from models.record import Bools, Floats

Indices = NDArray[np.intp]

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
    hold: int
    unit: str

    @classmethod
    def of(cls, evidence: Evidence, noise: Noise) -> "Residuals":
        readings, expected = evidence.record.readings, evidence.expected
        values = readings.values - expected.predicted
        scores = values / noise.sigma
        known = np.isfinite(scores)
        trust = known.astype(np.float64)
        if expected.outside.any():
            rows = expected.outside & known
            doubt = BAND_SIGMAS * np.fmax(expected[rows].sigma / noise.sigma, 1)
            scores[rows] -= np.clip(scores[rows], -doubt, doubt)
            trust[rows] = OUTSIDE_TRUST
        previous, alone = _previous(known)
        # What came before the first score counts as no departure, so one reading cannot pass for three.
        second = scores[previous]
        second[alone] = 0
        third = second[previous]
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
            can_clear=(trust == 1) & ~alone[previous],
            band=expected,
            hold=noise.hold,
            unit=evidence.unit,
        )

    def __len__(self) -> int:
        return len(self.times)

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

    def levels(self, first: int, reached: NDArray[np.integer]) -> Levels:
        """A level for every reading, from those reached from `first` on."""
        levels = np.full(len(self), Level.UNKNOWN.value, dtype=np.int8)
        np.copyto(levels[first:], reached, where=self.trust[first:] > 0, casting="unsafe")
        return levels


def _previous(known: Bools) -> tuple[Indices, Bools]:
    """Each reading's previous one, and whether it has none."""
    own = np.arange(len(known))
    if known.all():
        return np.maximum(own - 1, 0), own == 0
    latest = np.maximum.accumulate(np.where(known, own, -NEIGHBOUR_REACH - 1))
    previous = np.concatenate(([-NEIGHBOUR_REACH - 1], latest[:-1]))
    alone = own - previous > NEIGHBOUR_REACH
    return np.where(alone, own, previous), alone
