"""A period of one instrument's record, as the models now in force judge it: for pages, plots and reports."""

import logging
import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from sqlalchemy import Connection

from alerts.levels import Level
from alerts.rules.assess import Assessment, assess, memory
from alerts.rules.baselines import AnyBaseline
from alerts.rules.dam.baseline import DamBaseline
from alerts.rules.expected import expected_band
from alerts.rules.loads import loads_due_at
from alerts.rules.verdict import Evidence, Levels
from daemon.config.instruments import Gauge, Instrument, LoadChoice
from daemon.cycle.records import loads_from, loads_needed_from, stored_model
from daemon.cycle.validate import readings_of
from daemon.store.models import ids_in_force
from daemon.store.readings import rows_of
from daemon.store.series import all_declarations, all_series
from daemon.store.statuses import Status, breaches_since, get_status
from daemon.training.recipes import Recipes
from models.durations import YEAR
from models.interface import Band
from models.record import Floats, Loads, Record, Series
from models.storage import UnreadableModelError

log = logging.getLogger(__name__)

_EVER = 1e18


@dataclass(frozen=True)
class Agreement:
    """Of the readings with the reference."""

    bias: float
    rmse: float
    in_band: float


@dataclass(frozen=True, eq=False)
class History:
    """`expected`, `levels`, `measures` and `parts` have one entry for each reading, NaN where unknown."""

    instrument: Instrument
    readings: Series
    expected: Band
    levels: Levels
    measures: dict[str, Floats]
    """A dam's `residual`, `score` and `state`; a slope's `velocity`, `inverse_velocity` and so on."""
    loads: dict[str, Series]
    """Those of `level`, `temperature` and `rainfall` that have values in the period, at their own times."""
    forecast_times: Floats = field(default_factory=lambda: np.empty(0))
    forecast: Band = field(default_factory=lambda: Band.unknown(0))
    """From the newest reading, and empty unless the period holds that reading."""
    baseline: AnyBaseline | None = None
    problem: str = ""
    """Why the reference in force could not be used."""
    whole_loads: Loads = field(default_factory=Loads)
    """With the years before the period, which the reference needs."""

    @cached_property
    def parts(self) -> dict[str, Floats]:
        """`level`, `thermal`, `rain` and `irreversible`; empty if the reference does not tell them apart."""
        known = np.isfinite(self.expected.predicted)
        if not isinstance(self.baseline, DamBaseline) or not known.any():
            return {}
        parts = self.baseline.reference.parts(self.whole_loads, self.readings.times)
        return {name: np.where(known, values, np.nan) for name, values in parts.items()}

    @property
    def agreement(self) -> Agreement | None:
        known = np.isfinite(self.expected.predicted)
        if not known.any():
            return None
        observed, band = self.readings.values[known], self.expected[known]
        residuals, inside = observed - band.predicted, (band.lower <= observed) & (observed <= band.upper)
        return Agreement(float(residuals.mean()), float(np.sqrt(np.mean(residuals**2))), float(inside.mean()))

    @classmethod
    def assessed(cls, assessment: Assessment, instrument: Instrument) -> "History":
        """The readings that an assessment was asked about."""
        evidence, asked = assessment.evidence, slice(assessment.evidence.first, None)
        readings, loads = evidence.record.readings[asked], evidence.record.loads
        first = readings.times[0] if len(readings) else math.inf
        return cls(
            instrument,
            readings,
            evidence.expected[asked],
            assessment.levels[asked],
            {name: values[asked] for name, values in assessment.measures.items()},
            {name: shown for name, load in loads.present().items() if len(shown := load.since(first))},
            whole_loads=loads,
        )


def history_of(
    connection: Connection, instrument: Instrument, start: float = -math.inf, end: float = math.inf
) -> History:
    """From `start` up to but not including `end`."""
    return Period(connection, start, end).history(instrument)


class Period:
    """The histories of many instruments over one period, sharing the work on their loads."""

    def __init__(self, connection: Connection, start: float = -math.inf, end: float = math.inf) -> None:
        self._connection, self._start, self._end = connection, max(start, -_EVER), min(end, _EVER)
        self._series, self._declared = all_series(connection), all_declarations(connection)
        self._in_force = ids_in_force(connection)
        self._loads: dict[LoadChoice, tuple[float, Loads]] = {}

    def history(self, instrument: Instrument) -> History:
        row = self._series.get(instrument.id)
        status = get_status(self._connection, row.id) if row else None
        reference = self._in_force.get((row.id, "reference")) if row else None
        recipes = Recipes(instrument)
        if reference and not recipes.can_apply(reference.recipe, self._declared, reference.learned_to):
            return self._history(instrument, status, None, "it was fitted before a change to its readings")
        try:
            baseline = stored_model(self._connection, reference.id) if reference else None
        except UnreadableModelError as error:
            return self._history(instrument, status, None, str(error))
        try:
            return self._history(instrument, status, baseline)
        except Exception as error:  # the readings and limits are worth seeing whatever a model does
            if baseline is None:
                raise
            log.exception("The reference of %s failed", instrument.id)
            return self._history(instrument, status, None, repr(error))

    def readings(self, gauge: Gauge, lead_in: int) -> Series:
        """The period's, after at least `lead_in` earlier ones if there are so many."""
        return self._readings(gauge, self._start, self._end, lead_in)

    def _history(
        self, instrument: Instrument, status: Status | None, baseline: AnyBaseline | None, problem: str = ""
    ) -> History:
        lead_in = memory(baseline, None, instrument, (status and status.pace) or math.nan)
        readings = self.readings(instrument, lead_in)
        first = int(readings.times.searchsorted(self._start))
        loads = self._loads_for(instrument.loads, readings.times[0] if first else self._start)
        shown = {name: load.since(self._start).before(self._end) for name, load in loads.present().items()}
        shown = {name: load for name, load in shown.items() if len(load)}
        if first == len(readings):
            nothing = Series(), Band.unknown(0), np.empty(0, np.int8)
            return History(instrument, *nothing, {}, shown, baseline=baseline, problem=problem)

        until = loads_due_at(loads, baseline.summary.loads) if baseline else math.inf
        band = expected_band(baseline, loads, readings.times, until)
        evidence = Evidence(Record(readings, loads, instrument.structure), band, instrument.unit, first)
        judged = History.assessed(assess(evidence, instrument, baseline), instrument)
        levels = self._with_stored_breaches(judged)
        if problem:
            levels[levels == Level.NORMAL] = Level.UNKNOWN
        ahead = _stored_forecast(status, self._start, self._end)
        figures = judged.readings, judged.expected, levels, judged.measures
        return History(instrument, *figures, shown, *ahead, baseline, problem, loads)

    def _with_stored_breaches(self, judged: History) -> Levels:
        """Past forecasts cannot be made again, as their forecasters are gone, but their levels were kept."""
        stored = breaches_since(self._connection, self._series[judged.instrument.id].id, self._start)
        _, ours, theirs = np.intersect1d(judged.readings.times, list(stored), True, return_indices=True)
        levels = judged.levels.copy()
        levels[ours] = np.maximum(levels[ours], np.array(list(stored.values()))[theirs])
        return levels

    def _loads_for(self, choice: LoadChoice, readings_since: float) -> Loads:
        since = loads_needed_from(readings_since)
        if since < self._loads.get(choice, (math.inf,))[0]:
            # Loads from after the period show that its last readings are not still waiting for theirs.
            loads = loads_from(choice, lambda gauge: self._readings(gauge, since, self._end + YEAR, 1))
            self._loads[choice] = since, loads
        return self._loads[choice][1]

    def _readings(self, gauge: Gauge, start: float, end: float, lead_in: int) -> Series:
        if gauge.id not in self._series:
            return Series()
        reach = lead_in + lead_in // 16
        while True:
            rows = rows_of(self._connection, self._series[gauge.id].id, start, reach, end)
            readings = readings_of(rows, gauge, self._declared.get(gauge.id, ()))
            if rows.times.searchsorted(start) < reach or readings.times.searchsorted(start) >= lead_in:
                return readings
            reach *= 2  # some were faulty or excluded


def _stored_forecast(status: Status | None, start: float, end: float) -> tuple[Floats, Band]:
    if status is None or status.time is None or not start <= status.time < end:
        return np.empty(0), Band.unknown(0)
    leads, predicted, lower, upper = np.array(status.forecast, np.float64).reshape(-1, 4).T
    return status.time + leads, Band(predicted, lower, upper, np.zeros(len(leads), dtype=bool))
