"""A dam instrument's frozen normal: its reference, how that reference errs, and the rules that follow."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from alerts.findings import Finding
from alerts.rules.dam.first_day import FirstDay, examine_first_day
from alerts.rules.dam.misfit import Misfit, fit_misfit
from alerts.rules.dam.noise import Noise, fit_noise
from alerts.rules.dam.past_errors import expected_growth, past_errors
from alerts.rules.dam.peaks import Peaks, fit_peaks
from alerts.rules.dam.persistence import PersistenceRule
from alerts.rules.dam.ramps import reach_at
from alerts.rules.dam.residuals import RESIDUAL_MEMORY
from alerts.rules.dam.rules import DamRules
from alerts.rules.dam.scatter import Scatter, ScatterRule, fit_scatter
from alerts.rules.dam.sensitivity import smallest_changes
from alerts.rules.dam.settings import DamSettings
from alerts.rules.dam.shifts import ShiftRule
from alerts.rules.dam.slots import fit_slot_tracker
from alerts.rules.dam.windows import Windows
from alerts.rules.states import StateBaseline, fit_states
from alerts.rules.states_settings import StateSettings
from alerts.rules.verdict import Evidence, Judgement
from models.interface import Band, Model, Reference, Summary
from models.record import Floats, Loads, Record, Series
from models.storage import storable
from models.tracker.tracker import Tracker

RESIDUAL_SHARE, SHIFT_SHARE, SCATTER_SHARE = 0.15, 0.8, 0.05
"""Of the false-alarm budget."""
PEAK_SHARE = 0.3
"""How much of it an instrument's known bursts may take."""


@storable("dam-baseline", version=5)
@dataclass(frozen=True, eq=False)
class DamBaseline:
    reference: Reference
    noise: Noise
    misfit: Misfit
    tracker: Tracker | None
    """None where the history was too short for one."""
    peaks: Peaks
    scatter: Scatter
    states: StateBaseline
    first_day: FirstDay | None
    _rules: dict[float, DamRules] = field(default_factory=dict, init=False, repr=False)

    @property
    def summary(self) -> Summary:
        return self.reference.summary

    @cached_property
    def memory(self) -> int:
        pace = self.noise.pace
        return RESIDUAL_MEMORY + max(Windows.at(pace).reach + self.noise.hold, reach_at(pace))

    @property
    def first_day_finding(self) -> Finding | None:
        return self.first_day.finding if self.first_day else None

    def expect(self, loads: Loads, times: Floats) -> Band:
        return self.reference.expect(loads, times)

    def judge(self, evidence: Evidence, settings: DamSettings, states: StateSettings) -> Judgement:
        return self.rules(settings).judge(evidence, settings, states)

    def sensitivity(self, settings: DamSettings, loads: Loads) -> dict[str, float]:
        """The smallest changes it would notice, in the instrument's unit, and the days that each takes."""
        rules = self.rules(settings)
        return smallest_changes(rules.persistence, rules.shifts, loads)

    def rules(self, settings: DamSettings) -> DamRules:
        """Thresholds follow from the budget here, not in the fit, so a new budget needs no refit."""
        every = settings.false_alarm_every
        if every not in self._rules:
            floors = self.peaks.once_in(every / PEAK_SHARE)
            persistence = PersistenceRule.within(every / RESIDUAL_SHARE, self.noise, floors[0])
            ceiling = 1.25 * float(persistence.threshold(np.array(self.noise.ageing_ceiling)))
            self._rules[every] = DamRules(
                self.noise,
                self.noise.hold,
                persistence,
                ShiftRule.within(every / SHIFT_SHARE, self.noise, self.misfit, self.tracker, floors, ceiling),
                ScatterRule.within(every / SCATTER_SHARE, self.noise, self.scatter),
                self.states,
            )
        return self._rules[every]


def fit_dam_baseline(record: Record, model: Model, *, seed: int = 0) -> DamBaseline:
    """The yardsticks come from the errors that the reference made out of sample on this very record."""
    reference = model.fit_reference(record, seed=seed)
    errors = past_errors(reference, record)
    growth = expected_growth(reference, record)
    noise = fit_noise(errors, record.readings, growth)
    scores = Series(errors.times, errors.values / noise.sigma)
    first_day = examine_first_day(record, model, reference, noise.sigma, seed)
    peaks = fit_peaks(scores, Windows.at(noise.pace).widths)
    misfit, scatter = fit_misfit(reference, record, noise, growth), fit_scatter(scores, noise)
    tracker = fit_slot_tracker(reference, record, noise.pace)
    return DamBaseline(reference, noise, misfit, tracker, peaks, scatter, fit_states(scores), first_day)
