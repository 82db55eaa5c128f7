"""Derived instruments. They are stored like any other, so nothing downstream need know."""

from collections.abc import Mapping
from functools import reduce

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from daemon.config.instruments import Gauge, Instrument
from daemon.config.roster import Roster, roster_of
from daemon.config.schema import Config
from daemon.cycle.records import stored_series
from daemon.declarations import Declarations
from daemon.store.database import Store
from daemon.store.jobs import Job, get_job, put_job
from daemon.store.readings import put_rows, rows_of
from daemon.store.series import SeriesRow, all_declarations, all_series

_RAW = set(Gauge.model_fields)


class Resultants:
    """The distance of each point from where it was when all its components were first read."""

    def __init__(self, config: Config, store: Store) -> None:
        self._store = store
        self._components = sorted({name for entry in config.instruments for name in entry.resultant})
        self._roster = roster_of(config, self._components)
        self._derived_from: dict[str, tuple[int, object]] = {}

    def derive(self, now: float) -> None:
        if not self._components:
            return
        with self._store.read() as connection:
            series, declared = all_series(connection), all_declarations(connection)
        basis: dict[str, tuple[int, object]] = {
            name: (series[name].revision, declared.get(name)) for name in self._components if name in series
        }
        if basis == self._derived_from:
            return
        with self._store.write() as connection:
            series, declared = all_series(connection), all_declarations(connection)
            for instrument in self._roster.instruments.values():
                if instrument.resultant and series.keys() >= set(instrument.resultant):
                    parts = [series[name] for name in instrument.resultant]
                    _derive(
                        connection, instrument, series.get(instrument.id), parts, self._roster, declared, now
                    )
        self._derived_from = basis

    def changed_since_derived(self, series: Mapping[str, SeriesRow]) -> set[str]:
        """Components that must keep their marks, which say from when the next `derive` is to work."""
        return {name for name, (seen, _) in self._derived_from.items() if series[name].revision != seen}


def _derive(
    connection: Connection,
    instrument: Instrument,
    own: SeriesRow | None,
    parts: list[SeriesRow],
    roster: Roster,
    declared: Declarations,
    now: float,
) -> None:
    job = get_job(connection, "derive", instrument.id)
    basis = repr(
        [(roster.gauge(p.name).model_dump(include=_RAW), declared.get(p.name), p.first_time) for p in parts]
    )
    revisions = [part.revision for part in parts]
    if job.state.get("basis") == basis and job.state.get("revisions") == revisions:
        return
    origin, since = None, -np.inf
    if job.state.get("basis") == basis and job.state.get("origin"):
        changes = [part.changed_from for part in parts if part.changed_from is not None]
        if changes and min(changes) > job.state["origin_time"]:
            origin, since = job.state["origin"], min(changes)
    times, positions = _positions(connection, instrument, roster, declared, since)
    state = job.state | {"basis": basis, "revisions": revisions}
    moved = pd.Series(np.nan, _stored_times(connection, own, since))
    if len(times):
        if origin is None:
            origin = positions[0].tolist()
            state |= {"origin": origin, "origin_time": float(times[0])}
        moved = pd.Series(np.linalg.norm(positions - origin, axis=1), times).combine_first(moved)
    faults = np.where(moved.isna(), "a component has no reading", "")
    rows = {"instrument": instrument.id, "time": moved.index, "value": moved.to_numpy(), "fault": faults}
    put_rows(connection, pd.DataFrame(rows), parts[0].source, now)
    put_job(connection, Job("derive", instrument.id, state=state).succeeded(now))


def _stored_times(connection: Connection, own: SeriesRow | None, since: float) -> np.ndarray:
    """A row there is voided if a component's reading has since been excluded, or corrected to none."""
    return rows_of(connection, own.id, since).times if own else np.empty(0)


def _positions(
    connection: Connection, instrument: Instrument, roster: Roster, declared: Declarations, since: float
) -> tuple[np.ndarray, np.ndarray]:
    """The times at which every component has a reading, and a row of components for each."""
    parts = [stored_series(connection, roster.gauge(name), declared, since) for name in instrument.resultant]
    times = reduce(np.intersect1d, (part.times for part in parts))
    return times, np.column_stack([part.values[part.times.searchsorted(times)] for part in parts])
