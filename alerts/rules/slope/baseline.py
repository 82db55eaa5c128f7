"""A slope instrument's frozen normal: its usual rate and noise, and the states that its rate moves among."""

from dataclasses import dataclass, field, replace

import numpy as np

from alerts.findings import Finding
from alerts.rules.slope.movement import MEMORY, judge_movement
from alerts.rules.slope.settings import SlopeSettings
from alerts.rules.states import StateBaseline, fit_states
from alerts.rules.states_settings import StateSettings
from alerts.rules.verdict import Evidence, Judgement
from models.durations import DAY
from models.interface import FEWEST_READINGS, Band, Summary
from models.record import Floats, Loads, Record, Series
from models.slope.creep import MARGIN_SIGMAS, Creep, fit_creep
from models.slope.track import Track
from models.stacks import UNSTACKED, Stackable
from models.storage import storable


@storable("slope-baseline")
@dataclass(frozen=True, eq=False)
class SlopeBaseline(Stackable):
    summary: Summary = field(metadata=UNSTACKED)
    creep: Creep
    states: StateBaseline

    @property
    def memory(self) -> int:
        return max(MEMORY, self.states.memory + 1)

    @property
    def first_day_finding(self) -> Finding | None:
        """None: movement that is still going on shows in the rules, and one that has stopped is history."""
        return None

    def expect(self, loads: Loads, times: Floats) -> Band:
        return Band.unknown(len(times))

    def judge(self, evidence: Evidence, settings: SlopeSettings, states: StateSettings) -> Judgement:
        readings, creep = evidence.record.readings, self.creep
        if settings.usual_rate is not None:
            creep = replace(creep, rate=creep.direction * settings.usual_rate / DAY)
        track = Track(readings, creep, settings.noise_margin or 0.0, evidence.padding)
        movement = judge_movement(track, settings.angles, evidence.first, evidence.unit)
        state = self.states.judge(_rate_scores(readings, self.creep), states, first=evidence.first)
        return Judgement(movement.verdicts + state.verdicts, movement.measures | state.measures)


def fit_slope_baseline(record: Record) -> SlopeBaseline:
    readings = record.readings
    creep = fit_creep(readings)
    scores = Series(readings.times, _rate_scores(readings, creep))[1:]
    notes = []
    if not creep.wander[0]:
        notes.append("The gauge hardly moved in this period, so its noise is not known.")
    if len(readings) < FEWEST_READINGS:
        notes.append(f"{len(readings)} readings may not show all of the gauge's noise: fit again on more.")
    summary = Summary(
        "usual-rate",
        scores={
            "rmse": float(creep.wander[0]),
            "usual_rate": creep.rate * DAY,
            "noise_margin": float(MARGIN_SIGMAS * creep.wander[0]),
        },
        notes=tuple(notes),
    )
    return SlopeBaseline(summary, creep, fit_states(scores, upper_only=True))


def _rate_scores(readings: Series, creep: Creep) -> Floats:
    """How much faster than usual the slope moved since the reading before, in standard deviations."""
    intervals = np.diff(readings.times)
    surplus = creep.direction * (np.diff(readings.values) - creep.rate * intervals)
    scores, is_noisy = np.full(readings.times.shape, np.nan), creep.least_wander > 0
    sized = MARGIN_SIGMAS * surplus / np.where(is_noisy, creep.margin(intervals), 1)
    np.copyto(scores[..., 1:], np.where(is_noisy, sized, np.sign(surplus)), where=intervals > 0)
    return scores
