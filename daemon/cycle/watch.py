"""One instrument's place in the cycle: whether it needs a look, and what that look is given."""

import hashlib
import math

from alerts.incidents.incident import Incident
from alerts.levels import Level
from alerts.rules.assess import assess, memory
from alerts.rules.verdict import Evidence
from daemon.config.instruments import Instrument
from daemon.cycle.expectations import Expectations
from daemon.cycle.gauges import ROWS_NEEDED, with_gauge_health
from daemon.cycle.look import Look
from daemon.cycle.snapshot import SharedLoads, Snapshot
from daemon.cycle.validate import readings_of
from daemon.store.models import ROLES, InForce, Role
from daemon.store.readings import Rows
from daemon.store.series import SeriesRow
from daemon.store.statuses import Status
from daemon.training.recipes import Recipes
from models.interface import Band
from models.record import Record, Series


class Watch:
    """It remembers only what can be worked out again."""

    def __init__(self, instrument: Instrument, loads: SharedLoads) -> None:
        self.instrument, self._loads = instrument, loads
        self.is_warm = False
        """Whether its models and its latest rows are in memory, which makes a look ten times cheaper."""
        self._settings_digest = hashlib.sha256(instrument.model_dump_json().encode()).hexdigest()[:16]
        self._recipes = Recipes(instrument)
        self._expectations = Expectations()
        self._applicable: dict[Role, tuple[tuple[str, int], bool]] = {}
        self._glanced = (-1, False)

    def fingerprint(self, snapshot: Snapshot, row: SeriesRow) -> str:
        """When this changes, so may the level of any past reading."""
        declared = [each.id for name in self._recipes.series for each in snapshot.declared.get(name, ())]
        reference = snapshot.in_force.get((row.id, "reference"))
        return f"{self._settings_digest} {reference and (reference.id, bool(reference.accepted))} {declared}"

    def stale_from(self, snapshot: Snapshot, row: SeriesRow, status: Status | None) -> float:
        """The earliest time from which readings need assessing again; infinity if none do."""
        start = math.inf if row.changed_from is None else row.changed_from
        if status is None:
            return start
        loads_changed = snapshot.loads_changed_from(self._loads)
        if loads_changed < math.inf and status.waiting_from is not None:
            start = min(start, status.waiting_from)
        if row.last_time is not None and loads_changed <= row.last_time:
            start = min(start, loads_changed)
        if status.ahead_from is not None and status.ahead_from <= snapshot.now:
            start = min(start, status.ahead_from)
        if snapshot.in_force.get((row.id, "forecaster"), (None,))[0] != status.forecaster:
            start = min(start, row.last_time or start)
        return start

    def breaks_a_limit(self, snapshot: Snapshot, row: SeriesRow, status: Status | None) -> bool:
        """A glance at what may be news. It needs no model, and only decides who is looked at first."""
        if self._glanced[0] != row.revision and (self.instrument.limits or self.instrument.rate_limits):
            since = min(snapshot.now, row.last_time or math.inf, (status and row.changed_from) or math.inf)
            needed = memory(None, None, self.instrument, (status and status.pace) or math.nan)
            readings, broken = self._window(snapshot, row, since, needed)[1], False
            if count := len(readings):
                first = min(int(readings.times.searchsorted(since)), count - 1)
                evidence = Evidence(Record(readings), Band.unknown(count), first=first)
                broken = bool(assess(evidence, self.instrument, None).levels[first:].max() > Level.NORMAL)
            self._glanced = (row.revision, broken)
        return self._glanced[1]

    def begin_look(
        self, snapshot: Snapshot, row: SeriesRow, former: Status | None, incident: Incident | None
    ) -> Look:
        """With no former status, what the store holds is history: only a breach that still stands is news."""
        fingerprint, now = self.fingerprint(snapshot, row), snapshot.now
        status = former or Status(fingerprint, history_before=row.first_time or 0.0)
        stale_from = self.stale_from(snapshot, row, former)
        rescan = former is None or former.fingerprint != fingerprint
        if rescan:
            self._expectations.forget()
        # The reading that stands now is always judged, however many rows are dated ahead of it.
        start = -math.inf if rescan else min(stale_from, now)

        usable = {
            role: model.id
            for role in ROLES
            if (model := snapshot.in_force.get((row.id, role)))
            and self._can_apply(snapshot, role, model, fingerprint)
        }
        baseline = snapshot.model(row.id, "reference") if "reference" in usable else None
        lookout = snapshot.model(row.id, "forecaster") if "forecaster" in usable else None
        needed = max(memory(baseline, lookout, self.instrument, status.pace or math.nan), ROWS_NEEDED)
        rows, readings = self._window(snapshot, row, start, needed)
        status = with_gauge_health(status, rows, readings, self.instrument, now)
        if status.is_stuck:  # its values say nothing of the structure, so no model may raise or clear on them
            usable, baseline, lookout = {}, None, None
        loads = snapshot.loads(self._loads, readings.times[0] if len(readings) else now)
        self.is_warm = True
        return Look(
            instrument=self.instrument,
            series_id=row.id,
            record=Record(readings, loads, self.instrument.structure),
            reference=snapshot.in_force.get((row.id, "reference")),
            forecaster=snapshot.in_force.get((row.id, "forecaster")),
            usable=usable,
            baseline=baseline,
            lookout=lookout,
            expectations=self._expectations,
            memory=needed,
            former=former,
            status=status,
            incident=incident,
            fingerprint=fingerprint,
            rescan=rescan,
            stale_from=stale_from,
            now=now,
        )

    def _can_apply(self, snapshot: Snapshot, role: Role, model: InForce, fingerprint: str) -> bool:
        asked = (fingerprint, model.id)
        if role not in self._applicable or self._applicable[role][0] != asked:
            answer = self._recipes.can_apply(model.recipe, snapshot.declared, model.learned_to)
            self._applicable[role] = (asked, answer)
        return self._applicable[role][1]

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
