"""A dam instrument's frozen normal: its reference, and how that reference errs."""

from dataclasses import dataclass

import numpy as np

from alerts.findings import Finding
from alerts.levels import Level
from alerts.rules.dam.settings import DamSettings
from alerts.rules.states import StateBaseline, fit_states
from alerts.rules.states_settings import StateSettings
from alerts.rules.verdict import Evidence, Judgement, Verdict
from models.interface import Band, Model, Reference, Summary
from models.record import Floats, Loads, Record, Series
from models.storage import storable


@storable("dam-baseline")
@dataclass(frozen=True, eq=False)
class DamBaseline:
    reference: Reference
    sigma: float
    states: StateBaseline

    @property
    def summary(self) -> Summary:
        return self.reference.summary

    @property
    def memory(self) -> int:
        return self.states.memory

    @property
    def first_day_finding(self) -> Finding | None:
        return None

    def expect(self, loads: Loads, times: Floats) -> Band:
        return self.reference.expect(loads, times)

    def judge(self, evidence: Evidence, settings: DamSettings, states: StateSettings) -> Judgement:
        residuals = evidence.record.readings.values - evidence.expected.predicted
        scores = residuals / self.sigma
        levels = np.where(np.isnan(scores), Level.UNKNOWN, Level.NORMAL).astype(np.int8)
        for level, sigmas in ((Level.YELLOW, 3), (Level.ORANGE, 6)):
            side = np.sign(scores) * (np.abs(scores) > sigmas)
            levels[2:][np.abs(side[2:] + side[1:-1] + side[:-2]) == 3] = level

        def explain(index: int) -> Finding:
            residual = float(residuals[index])
            text = f"Three readings in a row are beyond the band, the last by {residual:+.3g} {evidence.unit}"
            facts = {"residual": residual, "direction": 1 if residual > 0 else -1}
            return Finding("residual", Level(levels[index]), text, facts)

        markov = self.states.judge(scores, states, first=evidence.first, every=settings.false_alarm_every)
        return Judgement(
            [Verdict("residual", levels, explain), *markov.verdicts],
            {"residual": residuals, "score": scores, **markov.measures},
        )

    def sensitivity(self, settings: DamSettings) -> dict[str, float]:
        """The smallest step (units) that this instrument would notice, and how soon (days)."""
        return {"step": 3 * self.sigma, "step_days": 3 * self.states.pace / 86400}


def fit_dam_baseline(record: Record, model: Model, *, seed: int = 0) -> DamBaseline:
    reference = model.fit_reference(record, seed=seed)
    errors = reference.errors
    sigma = max(float(np.sqrt(np.mean(errors.values**2))), 1e-9)
    return DamBaseline(reference, sigma, fit_states(Series(errors.times, errors.values / sigma)))
