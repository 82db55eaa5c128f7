"""One pass over the site: assess what changed, then commit levels, incidents and notices together.

Ingestion marks each series that it changes, in the transaction that stores the rows. Only this pass's
commit clears the mark, so a crash at any point between the two loses no warning.
"""

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from daemon.config.roster import Roster, planned_series, roster_of
from daemon.config.schema import Config
from daemon.cycle.conditions import Survey
from daemon.cycle.derive import Resultants
from daemon.cycle.gauges import load_statuses
from daemon.cycle.ledger import Ledger
from daemon.cycle.round import Round, Urgency
from daemon.cycle.snapshot import Caches, Snapshot
from daemon.cycle.suspects import suspect_loads
from daemon.cycle.watch import Watch
from daemon.declarations import retired_names
from daemon.store.database import Store
from daemon.store.incidents import live_incidents
from daemon.store.jobs import Job, put_job
from daemon.store.series import mark_assessed, mark_stale
from daemon.store.statuses import Status, all_statuses, put_breaches, put_statuses


class Assessor:
    def __init__(
        self, config: Config, store: Store, clock: Callable[[], float], failed_polls_allowed: int = 1
    ) -> None:
        self._config, self._store, self._clock = config, store, clock
        self._failed_polls_allowed = failed_polls_allowed
        self._one_pass = threading.Lock()
        self._caches = Caches()
        self._resultants = Resultants(config, store)
        self._statuses: dict[str, Status] | None = None
        self._watches: dict[str, Watch] = {}
        self._roster_basis: object = None
        self._roster = roster_of(config, ())
        self._retired_loads: set[str] = set()

    def run_pass(self) -> Urgency:
        """Gives the most urgent of what it had to put off."""
        with self._one_pass, _without_garbage_collection():
            try:
                return self._pass()
            except BaseException:
                self._statuses = None  # the commit may or may not have happened
                raise

    def _pass(self) -> Urgency:
        self._resultants.derive(self._clock())
        with self._store.read() as connection:
            snapshot = Snapshot(connection, self._caches, self._config, self._clock)
            now, series = snapshot.now, snapshot.series
            if self._statuses is None:
                self._statuses = all_statuses(connection)
            roster, live = self._current_roster(snapshot), live_incidents(connection)
            incidents = {incident.subject: incident for incident in live if incident.topic == "readings"}
            looks = Round(snapshot, self._watches, self._statuses, incidents, self._store.driver_errors)
            looks.make()
            fresh = load_statuses(snapshot, roster, self._statuses)
            fresh |= {name: outcome.status for name, outcome in looks.outcomes.items()}
            watched = {
                name: status
                for name, status in (self._statuses | fresh | _not_silent(looks)).items()
                if name in roster.instruments or name in roster.loads
            }
            known = {name: self._statuses[name].row_time for name in roster.loads if name in self._statuses}
            survey = Survey(
                self._config, roster, snapshot, watched, known, live, now, self._failed_polls_allowed
            )
            conditions = list(survey.conditions())
            observations = {name: o.observations for name, o in looks.outcomes.items() if o.observations}
            asked_at = {n: survey.asked_at(n) for n in (incidents.keys() | observations) & watched.keys()}
            onsets = {name: incident.since for name, incident in incidents.items()}
            suspects = suspect_loads(snapshot, roster, watched, onsets, self._config.site.timezone)
            # The loads' marks are about to be cleared, so what they mean for those still due must be kept.
            stale = {series[name]: looks.stale_from(name) for name in looks.still_due}

        unassessed = planned_series(self._config).union(*(i.resultant for i in self._config.instruments))
        unassessed |= self._retired_loads
        done = fresh.keys() | (unassessed & series.keys()) - roster.instruments.keys()
        done -= {row.name for row in stale} | self._resultants.changed_since_derived(series)
        with self._store.write() as connection:
            put_statuses(connection, {series[name].id: status for name, status in fresh.items()})
            for name, outcome in looks.outcomes.items():
                if outcome.breaches:
                    put_breaches(connection, series[name].id, *outcome.breaches)
            ledger = Ledger(connection, self._config, roster, watched, asked_at, now)
            ledger.settle(observations, conditions, suspects)
            mark_assessed(connection, (series[name] for name in done))
            mark_stale(connection, stale)
            put_job(connection, Job("assess").succeeded(now))
        self._statuses |= fresh
        return max(looks.put_off.values(), default=Urgency.NONE)

    def _current_roster(self, snapshot: Snapshot) -> Roster:
        retired = retired_names(snapshot.declared, snapshot.now)
        if self._roster_basis != (basis := (len(snapshot.series), retired)):
            whole = roster_of(self._config, snapshot.series)
            self._roster, self._retired_loads = whole.without(retired), whole.loads.keys() & retired
            self._watches = {
                n: self._watches.get(n) or Watch(each, self._caches.shared(each.loads))
                for n, each in self._roster.instruments.items()
            }
            self._roster_basis = basis
        return self._roster


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A pass holds many short-lived objects at once, which would set off scans of every model in memory."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _not_silent(looks: Round) -> dict[str, Status]:
    """An instrument whose rows wait for their look has reported, whatever its status still says."""
    return {
        name: replace(looks.statuses[name], row_time=looks.snapshot.series[name].last_time)
        for name, urgency in looks.put_off.items()
        if urgency > Urgency.HISTORY and name in looks.statuses
    }
