"""The site as the store holds it at one moment, read through the caches that outlive that moment."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sqlalchemy import Connection

from daemon.config.instruments import Gauge, LoadChoice
from daemon.config.schema import Config
from daemon.cycle.records import loads_from, loads_needed_from, stored_model
from daemon.cycle.validate import readings_of
from daemon.cycle.windows import Windows
from daemon.store.jobs import Job, all_jobs
from daemon.store.models import Role, ids_in_force
from daemon.store.series import SeriesRow, all_declarations, all_series
from models.durations import DAY, MINUTE
from models.record import Loads, Series
from models.storage import UnreadableModelError

log = logging.getLogger(__name__)

_LONGEST_IMPORT = 10 * MINUTE


@dataclass(eq=False)
class SharedLoads:
    """One for all instruments with the same choice of loads, so that they share what is derived from them."""

    choice: LoadChoice
    version: object = None
    since: float = math.inf
    loads: Loads = field(default_factory=Loads)


@dataclass
class Caches:
    windows: Windows = field(default_factory=Windows)
    loads: dict[LoadChoice, SharedLoads] = field(default_factory=dict)
    models: dict[tuple[int, Role], tuple[int, Any]] = field(default_factory=dict)

    def shared(self, choice: LoadChoice) -> SharedLoads:
        return self.loads.setdefault(choice, SharedLoads(choice))


class Snapshot:
    def __init__(
        self, connection: Connection, caches: Caches, config: Config, clock: Callable[[], float]
    ) -> None:
        self.connection, self.windows, self._caches = connection, caches.windows, caches
        self.series = all_series(connection)
        self.declared = all_declarations(connection)
        self.in_force = ids_in_force(connection)
        self.windows.refresh(connection, self.series)
        self.now = clock()  # after the first query, or a row just stored could seem to be from the future
        self._polled = {source.name for source in config.sources}
        self._checked: set[SharedLoads] = set()
        self._changes: dict[SharedLoads, float] = {}

    @cached_property
    def polls(self) -> dict[str, Job]:
        return {job.name: job for job in all_jobs(self.connection, "poll")}

    @cached_property
    def sources_read(self) -> set[str]:
        """Those that have been read to the end at least once."""
        return {name for name, job in self.polls.items() if job.succeeded_at}

    def is_loading(self, row: SeriesRow) -> bool:
        """Halfway through a history, its newest reading so far is not the one that stands today.

        A source that fails may never end a poll, so what it has given of the last day does not wait.
        """
        if row.source not in self._sources_loading:
            return False
        return row.source not in self._sources_failing or (row.last_time or -math.inf) < self.now - DAY

    @cached_property
    def _sources_failing(self) -> set[str]:
        return {name for name, job in self.polls.items() if job.failures}

    @cached_property
    def _sources_loading(self) -> set[str]:
        """A poll that broke off will go on. An import that did will not, so it is not waited for for ever."""
        under_way = {
            job.name
            for job in all_jobs(self.connection, "storing")
            if job.tried_at is not None
            and (job.name in self._polled or not job.is_due(_LONGEST_IMPORT, self.now))
        }
        return under_way | (self._polled - self.sources_read)

    def model(self, series_id: int, role: Role) -> Any:
        """The model in force; None if there is none, or if it cannot be read."""
        in_force = self.in_force.get((series_id, role))
        if in_force is None:
            return None
        if self._caches.models.get((series_id, role), (None,))[0] != in_force.id:
            try:
                fitted = stored_model(self.connection, in_force.id)
            except UnreadableModelError as error:
                log.warning("Model %d cannot be used: %s", in_force.id, error)
                fitted = None
            self._caches.models[series_id, role] = (in_force.id, fitted)
        return self._caches.models[series_id, role][1]

    def loads(self, choice: LoadChoice | SharedLoads, for_readings_since: float) -> Loads:
        shared = choice if isinstance(choice, SharedLoads) else self._caches.shared(choice)
        since = loads_needed_from(for_readings_since)
        is_outdated = shared not in self._checked and shared.version != self._version(shared.choice)
        if is_outdated or since < shared.since:
            shared.loads = loads_from(shared.choice, lambda gauge: self._readings(gauge, since))
            shared.version, shared.since = self._version(shared.choice), since
        self._checked.add(shared)
        return shared.loads

    def loads_changed_from(self, shared: SharedLoads) -> float:
        if shared not in self._changes:
            rows = (self.series.get(load.id) for load in shared.choice.named().values())
            marks = [row.changed_from for row in rows if row and row.changed_from is not None]
            self._changes[shared] = min(marks, default=math.inf)
        return self._changes[shared]

    def _version(self, choice: LoadChoice) -> object:
        names = [name for load in choice.named().values() for name in (load.id, load.planned) if name]
        return [
            (self.series[name].revision, self.declared.get(name)) for name in names if name in self.series
        ]

    def _readings(self, gauge: Gauge, since: float) -> Series:
        if gauge.id not in self.series:
            return Series()
        rows = self.windows.rows(self.connection, self.series[gauge.id], since, lead_in=1)
        return readings_of(rows, gauge, self.declared.get(gauge.id, ()))
