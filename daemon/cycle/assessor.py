"""One pass over the site: assess what changed, then commit levels, incidents and notices together.

Ingestion marks each series that it changes, in the transaction that stores the rows. Only this pass's
commit clears the mark, so a crash at any point between the two loses no warning.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from alerts.findings import Finding
from alerts.incidents.incident import Incident
from alerts.levels import Level
from daemon.config.roster import Roster, planned_series, roster_of
from daemon.config.schema import Config
from daemon.cycle.conditions import Survey
from daemon.cycle.derive import derive_resultants
from daemon.cycle.gauges import ROWS_NEEDED, with_gauge_health
from daemon.cycle.ledger import Ledger
from daemon.cycle.snapshot import Caches, Snapshot
from daemon.cycle.suspects import suspect_loads
from daemon.cycle.validate import readings_of
from daemon.cycle.watch import Outcome, Watch
from daemon.declarations import retired_names
from daemon.store.database import Store
from daemon.store.incidents import live_incidents
from daemon.store.jobs import Job, put_job
from daemon.store.series import SeriesRow, all_series, mark_assessed
from daemon.store.statuses import Status, all_statuses, put_breaches, put_statuses

log = logging.getLogger(__name__)

_RESCAN_SECONDS = 1.0
"""Whole histories get this long in each pass, so that new readings never wait long behind them."""


class Assessor:
    def __init__(
        self, config: Config, store: Store, clock: Callable[[], float], failed_polls_allowed: int = 1
    ) -> None:
        self._config, self._store, self._clock = config, store, clock
        self._failed_polls_allowed = failed_polls_allowed
        self._one_pass = threading.Lock()
        self._caches = Caches()
        self._statuses: dict[str, Status] | None = None
        self._watches: dict[str, Watch] = {}
        self._roster_basis: object = None
        self._roster = roster_of(config, ())

    def run_pass(self) -> bool:
        """Gives whether histories are still waiting to be assessed."""
        with self._one_pass:
            try:
                return self._pass()
            except BaseException:
                self._statuses = None  # the commit may or may not have happened
                raise

    def _pass(self) -> bool:
        if any(instrument.resultant for instrument in self._config.instruments):
            with self._store.read() as connection:
                roster = roster_of(self._config, all_series(connection))
            derive_resultants(self._store, roster, self._clock())
        with self._store.read() as connection:
            snapshot = Snapshot(connection, self._caches)
            now = self._clock()  # after the snapshot, or a row just stored could seem to be from the future
            if self._statuses is None:
                self._statuses = all_statuses(connection)
            roster, live = self._current_roster(snapshot, now), live_incidents(connection)
            incidents = {incident.subject: incident for incident in live if incident.topic == "readings"}
            outcomes, put_off = self._look(snapshot, roster, self._statuses, incidents, now)
            fresh = self._load_statuses(snapshot, roster, self._statuses, now)
            fresh |= {name: outcome.status for name, outcome in outcomes.items()}
            watched = {
                n: s
                for n, s in (self._statuses | fresh).items()
                if n in roster.instruments or n in roster.loads
            }
            known = {name: self._statuses[name].row_time for name in roster.loads if name in self._statuses}
            survey = Survey(
                self._config, roster, snapshot, watched, known, live, now, self._failed_polls_allowed
            )
            conditions = list(survey.conditions())
            onsets = {name: incident.since for name, incident in incidents.items()}
            asked_at = {n: survey.asked_at(n) for n in (incidents.keys() | outcomes.keys()) & watched.keys()}
            suspects = suspect_loads(snapshot, roster, watched, onsets, self._config.site.timezone)

        series = snapshot.series
        unassessed = planned_series(self._config).union(*(i.resultant for i in self._config.instruments))
        done = fresh.keys() | (unassessed & series.keys()) - roster.instruments.keys()
        with self._store.write() as connection:
            put_statuses(connection, {series[name].id: status for name, status in fresh.items()})
            for name, outcome in outcomes.items():
                if outcome.breaches:
                    put_breaches(connection, series[name].id, *outcome.breaches)
            observations = {
                name: outcome.observations for name, outcome in outcomes.items() if outcome.observations
            }
            ledger = Ledger(connection, self._config, roster, watched, asked_at, now)
            ledger.settle(observations, conditions, suspects)
            mark_assessed(connection, (series[name] for name in done))
            put_job(connection, Job("assess").succeeded(now))
        self._statuses |= fresh
        return put_off

    def _current_roster(self, snapshot: Snapshot, now: float) -> Roster:
        retired = retired_names(snapshot.declared, now)
        if self._roster_basis != (basis := (len(snapshot.series), retired)):
            self._roster_basis, self._roster = (
                basis,
                roster_of(self._config, snapshot.series).without(retired),
            )
            self._watches = {
                n: self._watches.get(n) or Watch(each) for n, each in self._roster.instruments.items()
            }
        return self._roster

    def _look(
        self,
        snapshot: Snapshot,
        roster: Roster,
        statuses: dict[str, Status],
        incidents: dict[str, Incident],
        now: float,
    ) -> tuple[dict[str, Outcome], bool]:
        due: list[str] = []
        rescans: list[str] = []
        for name, watch in self._watches.items():
            row, status = snapshot.series.get(name), statuses.get(name)
            if row is None or (status is None and self._is_loading(snapshot, row)):
                continue
            if status is None or status.fingerprint != watch.fingerprint(snapshot, row):
                # One that has new readings too cannot wait its turn.
                (due if status and row.changed_from is not None else rescans).append(name)
            elif watch.stale_from(snapshot, row, status, now) < math.inf:
                due.append(name)

        def look(name: str) -> Outcome:
            return self._watches[name].look(
                snapshot, snapshot.series[name], statuses.get(name), incidents.get(name), now
            )

        outcomes = {name: self._guarded(look, name, statuses.get(name), now) for name in due}
        deadline, last_group = time.monotonic() + _RESCAN_SECONDS, None
        for name in sorted(rescans, key=lambda name: roster.instruments[name].group or ""):
            group = roster.instruments[name].group
            if time.monotonic() > deadline and (group is None or group != last_group):
                return outcomes, True
            outcomes[name], last_group = self._guarded(look, name, statuses.get(name), now), group
        return outcomes, False

    def _guarded(
        self, look: Callable[[str], Outcome], name: str, former: Status | None, now: float
    ) -> Outcome:
        """A fault of ours on one instrument must not blind us to the others."""
        try:
            return look(name)
        except self._store.driver_errors:
            raise
        except Exception as error:
            log.exception("%s could not be assessed", name)
            fault = Finding(
                "not_assessed", Level.ORANGE, f"It could not be assessed: {error!r}", {"since": now}
            )
            former = former or Status("", history_before=now)
            return Outcome(replace(former, level=Level.UNKNOWN, faults=(fault,)), [])

    def _is_loading(self, snapshot: Snapshot, row: SeriesRow) -> bool:
        """Halfway through a history, its newest reading so far is not the one that stands today."""
        polled = any(source.name == row.source for source in self._config.sources)
        return polled and row.source not in snapshot.sources_read

    def _load_statuses(
        self, snapshot: Snapshot, roster: Roster, statuses: dict[str, Status], now: float
    ) -> dict[str, Status]:
        fresh = {}
        rain = {each.loads.rainfall.id for each in roster.instruments.values() if each.loads.rainfall}
        for name, load in roster.loads.items():
            row, status = snapshot.series.get(name), statuses.get(name)
            if (
                row is None
                or name in roster.instruments
                or (status is None and self._is_loading(snapshot, row))
            ):
                continue
            if status is None or row.changed_from is not None or (status.ahead_from or math.inf) <= now:
                rows = snapshot.windows.rows(snapshot.connection, row, now, ROWS_NEEDED)
                readings = readings_of(rows, load, snapshot.declared.get(name, ()))
                status = status or Status("", history_before=row.first_time or 0.0)
                fresh[name] = with_gauge_health(
                    status, rows, readings, load, now, may_stand_still=name in rain
                )
        return fresh
