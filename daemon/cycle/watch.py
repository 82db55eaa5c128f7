"""Assess what has changed on one instrument."""

import hashlib
import logging
import math
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from alerts.incidents.incident import Incident
from alerts.incidents.readings import Observation
from alerts.levels import Level
from alerts.rules.assess import AnyBaseline, Assessment, Lookout, assess, expected_band, memory
from alerts.rules.loads import loads_due_at
from alerts.rules.verdict import Evidence
from daemon.config.instruments import Instrument
from daemon.cycle.gauges import ROWS_NEEDED, with_gauge_health
from daemon.cycle.observations import Observer, finite
from daemon.cycle.snapshot import Snapshot
from daemon.cycle.validate import Rows, readings_of
from daemon.store.models import ROLES
from daemon.store.series import SeriesRow
from daemon.store.statuses import Status, breaches_since
from daemon.training.recipes import Recipes
from models.interface import Band
from models.record import Floats, Record, Series

log = logging.getLogger(__name__)

_EVER = -1e18


@dataclass(frozen=True)
class Outcome:
    status: Status
    observations: list[Observation]
    breaches: tuple[float, dict[float, int]] | None = None
    """From when the stored levels are to be replaced, and with what; None if they stand."""


class _Reach(NamedTuple):
    """Where in a window the limits, the baseline and the forecast begin, and how far back each may look."""

    first: int
    judged: int
    newest: int
    memory: int


class Watch:
    """One instrument's place in the cycle. It remembers only what can be worked out again."""

    def __init__(self, instrument: Instrument) -> None:
        self.instrument = instrument
        self._settings_digest = hashlib.sha256(instrument.model_dump_json().encode()).hexdigest()[:16]
        self._recipes = Recipes(instrument)
        self._expected: tuple[Floats, Band] | None = None

    def fingerprint(self, snapshot: Snapshot, row: SeriesRow) -> str:
        """When this changes, so may the level of any past reading."""
        declared = [each.id for name in self._recipes.series for each in snapshot.declared.get(name, ())]
        reference = snapshot.in_force.get((row.id, "reference"))
        return f"{self._settings_digest} {reference and (reference.id, bool(reference.accepted))} {declared}"

    def stale_from(self, snapshot: Snapshot, row: SeriesRow, status: Status, now: float) -> float:
        """The earliest time from which readings need assessing again; infinity if none do."""
        start = math.inf if row.changed_from is None else row.changed_from
        loads_changed = snapshot.loads_changed_from(self.instrument.loads)
        if loads_changed < math.inf and status.waiting_from is not None:
            start = min(start, status.waiting_from)
        if row.last_time is not None and loads_changed <= row.last_time:
            start = min(start, loads_changed)
        if status.ahead_from is not None and status.ahead_from <= now:
            start = min(start, status.ahead_from)
        if snapshot.in_force.get((row.id, "forecaster"), (None,))[0] != status.forecaster:
            start = min(start, row.last_time or start)
        return start

    def look(
        self, snapshot: Snapshot, row: SeriesRow, former: Status | None, incident: Incident | None, now: float
    ) -> Outcome:
        """With no former status, what the store holds is history: only a breach that still stands is news."""
        fingerprint = self.fingerprint(snapshot, row)
        status = former or Status(fingerprint, history_before=row.first_time or 0.0)
        stale_from = self.stale_from(snapshot, row, status, now)
        rescan = former is None or former.fingerprint != fingerprint
        if rescan:
            self._expected = None
        start = _EVER if rescan else stale_from

        in_force = {role: snapshot.in_force.get((row.id, role)) for role in ROLES}
        numbers = {role: model.id if model else None for role, model in in_force.items()}
        usable = [
            role
            for role, model in in_force.items()
            if model and self._recipes.can_apply(model.recipe, snapshot.declared, model.learned_to)
        ]
        baseline, lookout = (snapshot.model(row.id, role) if role in usable else None for role in ROLES)
        needed = max(memory(baseline, lookout, self.instrument, status.pace or math.nan), ROWS_NEEDED)
        rows, readings = self._window(snapshot, row, start, needed)
        status = with_gauge_health(status, rows, readings, self.instrument, now)
        status = replace(status, fingerprint=fingerprint, forecaster=numbers["forecaster"])
        if not len(readings):
            return Outcome(replace(status, level=Level.UNKNOWN, findings=()), [])

        if status.is_stuck:  # its values say nothing of the structure, so no model may raise or clear on them
            usable, baseline, lookout = [], None, None
        newest = max(int(readings.times.searchsorted(now, "right")) - 1, 0)
        first = min(int(readings.times.searchsorted(start)), newest)
        loads = snapshot.loads(self.instrument.loads, readings.times[0])
        record = Record(readings, loads, self.instrument.structure)
        reference = in_force["reference"]
        learned_to = reference.learned_to if reference else _EVER
        # Residuals deep in the period that the reference learned from are never news, so spare the work.
        judged = max(first, min(int(readings.times.searchsorted(learned_to)), newest) - ROWS_NEEDED)
        assessment, baseline, lookout = self._assess(
            record, _Reach(first, judged, newest, needed), baseline, lookout
        )
        applied = dict(zip(ROLES, (baseline, lookout), strict=True))
        first_day = baseline.first_day_finding if baseline else status.first_day
        status = replace(
            _with_assessment(status, assessment, newest, lookout, blind=bool(reference and not baseline)),
            first_day=first_day if reference and not reference.accepted else None,
            waiting_from=_waiting_from(record, baseline),
            unreadable=tuple(numbers[role] or 0 for role in usable if applied[role] is None),
        )

        times, levels = readings.times[first:], assessment.levels[first:]
        raised = levels > Level.NORMAL
        breaches = dict(zip(times[raised].tolist(), levels[raised].tolist(), strict=True))
        all_new = former and not rescan and former.ahead_from is None and times[0] > (former.time or _EVER)
        known = {} if all_new else breaches_since(snapshot.connection, row.id, float(times[0]))
        observations = []
        if breaches or incident:
            context = self.instrument.model_dump(mode="json", include={"unit", "limits", "rate_limits"})
            observer = Observer(
                assessment,
                known,
                context | {role: numbers[role] if applied[role] else None for role in ROLES},
                assessed_through=former.time if former else None,
                learned_to=learned_to,
                pace=status.pace or 0.0,
                now=now,
            )
            news_from = max(stale_from, status.history_before) if former else math.inf
            observations = observer.observe(
                newest, news_from, incident.since if incident else math.inf, rescan
            )
        return Outcome(status, observations, None if breaches == known else (float(times[0]), breaches))

    def _window(self, snapshot: Snapshot, row: SeriesRow, start: float, needed: int) -> tuple[Rows, Series]:
        """Reach back until there are `needed` readings before `start`, however many rows were no reading."""
        lead_in, declared = needed + needed // 16, snapshot.declared.get(row.name, ())
        while True:
            rows = snapshot.windows.rows(snapshot.connection, row, start, lead_in)
            readings = readings_of(rows, self.instrument, declared)
            if rows.times[0] == row.first_time or readings.times.searchsorted(start) >= needed:
                snapshot.windows.keep(row, lead_in + 1)
                return rows, readings
            lead_in *= 2

    def _assess(
        self, record: Record, reach: _Reach, baseline: AnyBaseline | None, lookout: Lookout | None
    ) -> tuple[Assessment, AnyBaseline | None, Lookout | None]:
        """A model that fails is left out, so that the limits are checked whatever happens."""
        try:
            evidence = Evidence(
                record, self._band(record, reach, baseline), self.instrument.unit, reach.first
            )
            starts = {"baseline_from": reach.judged, "forecast_from": reach.newest}
            return assess(evidence, self.instrument, baseline, lookout, **starts), baseline, lookout
        except Exception:
            if baseline is None and lookout is None:
                raise
            log.exception("A model of %s failed", self.instrument.id)
            self._expected = None
            return self._assess(record, reach, baseline if lookout else None, None)

    def _band(self, record: Record, reach: _Reach, baseline: AnyBaseline | None) -> Band:
        """The reference's band at each reading that the rules will look at, reusing what still holds."""
        times, first, keep = record.readings.times, reach.first, reach.memory + reach.memory // 4
        start = max(reach.judged - keep, 0)
        earlier = Band.unknown(start) if start else None
        if self._expected and first:
            held_times, held = self._expected
            end = int(held_times.searchsorted(times[first - 1], "right"))
            if end >= first and (held_times[end - first], held_times[end - 1]) == (
                times[0],
                times[first - 1],
            ):
                earlier, start = held[end - first : end], first
        until = loads_due_at(record.loads, baseline.summary.loads) if baseline else math.inf
        band = expected_band(baseline, record.loads, times[start:], until)
        band = Band.joined([earlier, band]) if earlier else band
        # Copies, or a look at the whole history would keep all of it in memory.
        self._expected = (times, band) if len(times) <= keep else deepcopy((times[-keep:], band[-keep:]))
        return band


def _with_assessment(
    status: Status, assessment: Assessment, newest: int, lookout: Lookout | None, blind: bool
) -> Status:
    band, record = assessment.evidence.expected, assessment.evidence.record
    worst = newest + int(assessment.levels[newest:].argmax())
    # A reading dated ahead can raise the level, but cannot make it normal.
    shown = worst if assessment.levels[worst] > Level.NORMAL else newest
    level = Level(assessment.levels[shown])
    measures = {name: float(values[newest]) for name, values in assessment.measures.items()}
    forecast = []
    if lookout and (ahead := assessment.forecast):
        measures |= lookout.forecaster.measures(record)
        forecast = np.column_stack([lookout.leads, ahead.predicted, ahead.lower, ahead.upper]).tolist()
    return replace(
        status,
        level=Level.UNKNOWN if blind and level == Level.NORMAL else level,
        findings=tuple(assessment.findings(shown)) if level > Level.NORMAL else (),
        expected=finite(band.predicted[newest]),
        lower=finite(band.lower[newest]),
        upper=finite(band.upper[newest]),
        outside_experience=bool(band.outside[newest]),
        measures={name: value for name, value in measures.items() if math.isfinite(value)},
        forecast=tuple(tuple(row) for row in forecast if math.isfinite(sum(row))),
    )


def _waiting_from(record: Record, baseline: AnyBaseline | None) -> float | None:
    due = loads_due_at(record.loads, baseline.summary.loads) if baseline else math.inf
    return due if record.readings.times[-1] >= due else None
