"""From a source into the store."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from daemon.config.roster import planned_series
from daemon.config.schema import Config, SourceSettings
from daemon.errors import say_error
from daemon.sources.interface import Batch, Reject
from daemon.sources.opening import open_source
from daemon.store.database import Store, StoreError, storable_text
from daemon.store.jobs import Job, get_job, put_job
from daemon.store.readings import Tally, in_key_order, put_rows
from daemon.store.rejects import put_rejects
from models.durations import DAY, YEAR

log = logging.getLogger(__name__)

FURTHEST_AHEAD = DAY
_FURTHEST_PLAN = 5 * YEAR
_EARLIEST = -70 * YEAR
_LONGEST_NAME = 500
_ROWS_A_TRANSACTION = 200_000
_ROWS_A_SERIES, _MOST_GATHERED = 300, 900_000


def set_aside_misdated(batch: Batch, config: Config, now: float) -> Batch:
    rows = batch.rows
    misdated = (rows["time"] > now + FURTHEST_AHEAD) | (rows["time"] < _EARLIEST)
    if not misdated.any():
        return batch
    misdated &= ~(
        rows["instrument"].isin(planned_series(config)) & rows["time"].between(now, now + _FURTHEST_PLAN)
    )
    rejects = [
        Reject(
            f"{name} at {np.datetime64(int(time), 's')}Z",
            f"{value}",
            "it is dated more than a day ahead of our clock" if time > now else "it is dated before 1900",
        )
        for name, time, value in rows.loc[misdated, ["instrument", "time", "value"]].itertuples(index=False)
    ]
    return replace(batch, rows=rows[~misdated], rejects=[*batch.rejects, *rejects])


def _set_aside_misnamed(batch: Batch) -> Batch:
    """PostgreSQL would refuse the whole batch for one such name, at every poll."""
    names = batch.rows["instrument"]
    unfit = {name for name in set(names.tolist()) if len(name) > _LONGEST_NAME or name != storable_text(name)}
    if not unfit:
        return batch
    reason = f"the instrument's name is not text of at most {_LONGEST_NAME} characters"
    rejects = [Reject(f"the rows of {name[:40]!r}", name, reason) for name in sorted(unfit)]
    return replace(batch, rows=batch.rows[~names.isin(unfit)], rejects=[*batch.rejects, *rejects])


def store_batch(
    store: Store,
    batch: Batch,
    source: str,
    now: float,
    cursor: dict[str, object] | None = None,
) -> Tally:
    """Write a batch in short transactions. A poll's `cursor` commits with the last one.

    The source is marked as loading until then, or until the poll ends: see `Snapshot.is_loading`.
    """
    batch = _set_aside_misnamed(batch)
    rows, tally = batch.rows, Tally()
    if len(rows) > _ROWS_A_TRANSACTION:
        codes = pd.factorize(rows["instrument"])[0]
        # Each series in a transaction costs a few pages, so they are cut series by series.
        # Repeats go, or one on the far side of a cut would count as a correction at every import.
        rows = rows.iloc[in_key_order(codes, rows["time"].to_numpy())]
    starts = range(0, max(len(rows), 1), _ROWS_A_TRANSACTION)
    for start in starts:
        with store.write() as connection:
            tally += put_rows(connection, rows.iloc[start : start + _ROWS_A_TRANSACTION], source, now)
            is_last = start == starts[-1]
            _mark_loading(connection, source, None if is_last and cursor is None else now)
            if is_last:
                put_rejects(connection, batch.rejects, source, now)
                if cursor is not None:
                    put_job(connection, replace(get_job(connection, "poll", source), state=cursor))
    return tally


def _mark_loading(connection: Connection, source: str, since: float | None) -> None:
    put_job(connection, Job("storing", source, tried_at=since))


class Poller:
    """Reads one source. Its cursor commits with the rows that it follows."""

    def __init__(
        self, settings: SourceSettings, config: Config, store: Store, clock: Callable[[], float]
    ) -> None:
        self.name = settings.name
        self._source = open_source(settings, config.site.timezone)
        self._config, self._store, self._clock = config, store, clock
        self._last_poll = np.empty(0, dtype=np.uint64)

    def poll(self, stopping: Callable[[], bool] = bool) -> Job:
        """Gives the job as it now stands: failed, if the source could not be read."""
        return self._read("poll", stopping)

    def sweep_if_due(self, stopping: Callable[[], bool] = bool, every: float | None = None) -> bool:
        with self._store.read() as connection:
            due = get_job(connection, "sweep", self.name).is_due(
                self._config.schedule.sweep if every is None else every, self._clock()
            )
        if due and (error := self._read("sweep", stopping).error):
            log.warning("The past of source %s could not be swept: %s", self.name, error)
        return due

    def close(self) -> None:
        self._source.close()

    def _read(self, kind: str, stopping: Callable[[], bool]) -> Job:
        with self._store.read() as connection:
            cursor = get_job(connection, "poll", self.name).state
        seen: list[np.ndarray] = []
        # After a sweep, or a poll that broke off, the store may no longer be as the last poll left it.
        last_poll, self._last_poll = self._last_poll, self._last_poll[:0]
        error = None

        def batches() -> Iterator[Batch]:
            read = self._source.poll if kind == "poll" else self._source.sweep
            for batch in read(dict(cursor), self._clock()):
                batch = set_aside_misdated(batch, self._config, self._clock())
                if kind == "poll":
                    batch, hashes = _without_repeats(batch, last_poll)
                    seen[:] = *seen[-3:], hashes
                yield batch

        try:
            for batch in _gathered(batches()):
                cursor = cursor | batch.cursor
                store_batch(self._store, batch, self.name, self._clock(), cursor)
                if stopping():
                    return Job(kind, self.name)
        except StoreError:
            raise
        except Exception as failure:  # whatever a driver throws, the other sources and the rules go on
            error = say_error(failure)
        if seen and not error:
            self._last_poll = np.concatenate(seen)
        with self._store.write() as connection:
            job = get_job(connection, kind, self.name)
            job = job.failed(error, self._clock()) if error else job.succeeded(self._clock())
            put_job(connection, job)
            if not error:
                _mark_loading(connection, self.name, None)
        return job


def _gathered(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Pages of a large site's history, joined: one page has too few rows of each series to store cheaply."""
    held: list[Batch] = []
    try:
        for batch in batches:
            held.append(batch)
            count = sum(len(each.rows) for each in held)
            wanted = min(_ROWS_A_SERIES * batch.rows["instrument"].nunique(), _MOST_GATHERED)
            if len(batch.rows) < _ROWS_A_TRANSACTION / 2 or count >= wanted:
                yield _joined(held)
                held = []
    except Exception:
        if held:  # or a source that always fails at its second page would never get past its first
            yield _joined(held)
        raise
    if held:
        yield _joined(held)


def _joined(batches: list[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    rejects = [reject for each in batches for reject in each.rejects]
    cursor = {key: value for each in batches for key, value in each.cursor.items()}
    return Batch(pd.concat([each.rows for each in batches], ignore_index=True), rejects, cursor)


def _without_repeats(batch: Batch, last_poll: np.ndarray) -> tuple[Batch, np.ndarray]:
    """Most of an overlap is as it was a poll ago, and need not be compared with the store."""
    rows = batch.rows.drop_duplicates(["instrument", "time"], keep="last")
    hashes = pd.util.hash_pandas_object(rows, index=False)
    return replace(batch, rows=rows[~hashes.isin(last_poll)]), hashes.to_numpy()
