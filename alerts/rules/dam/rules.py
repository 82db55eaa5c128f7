"""A dam instrument's rules, with the thresholds that follow from one budget of false alarms."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from alerts.rules.dam.noise import Noise
from alerts.rules.dam.persistence import PersistenceRule
from alerts.rules.dam.residuals import Residuals
from alerts.rules.dam.scatter import ScatterRule
from alerts.rules.dam.settings import DamSettings
from alerts.rules.dam.shifts import ShiftRule
from alerts.rules.states import StateBaseline
from alerts.rules.states_settings import StateSettings
from alerts.rules.verdict import Evidence, Judgement
from models.interface import BAND_SIGMAS
from models.record import Floats
from models.stacks import Stackable


@dataclass(frozen=True, eq=False)
class DamRules(Stackable):
    noise: Noise
    hold: int
    persistence: PersistenceRule
    shifts: ShiftRule
    scatter: ScatterRule
    states: StateBaseline

    def judge(self, evidence: Evidence, settings: DamSettings, states: StateSettings) -> Judgement:
        """The rules `residual`, `step`, `drift`, `scatter` and `state`. Unknown before `evidence.first`."""
        residuals = Residuals.of(evidence, self.noise, self.hold)
        verdicts = self.persistence.judge(residuals) + self.shifts.judge(residuals, evidence.record.loads)
        verdicts += self.scatter.judge(residuals)
        markov = self.states.judge(
            residuals.scores,
            states,
            first=evidence.first,
            every=settings.false_alarm_every,
            allowance=partial(self._own_error, residuals),
        )
        verdicts += [residuals.with_facts(verdict) for verdict in markov.verdicts]
        measures = {"residual": residuals.values, "score": residuals.values / self.noise.sigma}
        return Judgement(verdicts, measures | markov.measures)

    def _own_error(self, residuals: Residuals) -> Floats:
        """Sigmas by which the reference may be off beyond its past errors, by its age and its band."""
        widening = np.clip(residuals.band.sigma / self.noise.sigma - 1, 0, 1)
        return BAND_SIGMAS * (self.noise.ageing(residuals.times) + widening)
