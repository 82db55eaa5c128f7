"""Raw rows in and out of the store."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sqlalchemy import Connection, bindparam, insert, update

from daemon.store.database import execute_many, fetch_many, insert_many
from daemon.store.schema import corrections, readings
from daemon.store.series import SeriesRow, register
from models.record import Bools, Floats, Indices

_SOUND_VALUE = "CASE WHEN fault IS NULL THEN value END"
_EVER = 1e18


@dataclass(frozen=True, eq=False)
class Rows:
    """Raw values in time order, NaN where the source gave no sound number."""

    times: Floats
    values: Floats

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice) -> "Rows":
        return Rows(self.times[rows], self.values[rows])


@dataclass(frozen=True)
class Tally:
    added: int = 0
    corrected: int = 0
    unchanged: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.added + other.added, self.corrected + other.corrected, self.unchanged + other.unchanged
        )


class _Table(NamedTuple):
    """Columns of `readings`, in key order. A sound row's fault is ""."""

    series_id: Indices
    time: Floats
    value: Floats
    fault: np.ndarray

    def only(self, rows: Indices | Bools) -> "_Table":
        return _Table(self.series_id[rows], self.time[rows], self.value[rows], self.fault[rows])


def put_rows(connection: Connection, rows: pd.DataFrame, source: str, now: float) -> Tally:
    """Add what is new, and replace what differs while keeping the old value. `rows` is as in a `Batch`."""
    if rows.empty:
        return Tally()
    codes, names = pd.factorize(rows["instrument"])
    known = register(connection, names, source)
    owners = [known[name] for name in names]
    stored_through = np.array([-_EVER if owner.last_time is None else owner.last_time for owner in owners])
    numbers, times = np.array([owner.id for owner in owners])[codes], rows["time"].to_numpy()
    order = in_key_order(numbers, times)
    table = _Table(
        numbers[order], times[order], rows["value"].to_numpy()[order], np.asarray(rows["fault"].array)[order]
    )
    is_new, differs = table.time > stored_through[codes[order]], np.zeros(len(order), dtype=bool)
    if len(earlier := np.flatnonzero(~is_new)):
        is_new[earlier], differs[earlier] = _correct(connection, table.only(earlier), now)
    _insert(connection, table.only(is_new))
    _mark_changed(connection, table.only(is_new | differs), {owner.id: owner for owner in owners}, source)
    added, corrected = int(is_new.sum()), int(differs.sum())
    return Tally(added, corrected, len(order) - added - corrected)


def rows_of(
    connection: Connection, series_id: int, since: float = -_EVER, lead_in: int = 0, until: float = _EVER
) -> Rows:
    """The rows from `since` up to but not including `until`, after up to `lead_in` earlier ones."""
    since, until = (max(min(time, _EVER), -_EVER) for time in (since, until))
    if lead_in and since > -_EVER:
        sql = "SELECT time FROM readings WHERE series_id = ? AND time < ? ORDER BY time DESC LIMIT 1 OFFSET ?"
        found = fetch_many(connection, sql, series_id, since, lead_in - 1)
        since = found[0][0] if found else -_EVER
    sql = f"SELECT time, {_SOUND_VALUE} FROM readings WHERE series_id = ? AND time >= ? AND time < ?"
    rows = fetch_many(connection, f"{sql} ORDER BY time", series_id, since, until)
    return Rows(*_columns(rows, 2))


def changed_rows(connection: Connection, series_ids: Collection[int]) -> dict[int, Rows]:
    """In one query, each series' rows from its earliest change on."""
    own = "readings WHERE series_id = id AND time >= changed_from"
    # Left to itself, PostgreSQL scans every reading. OFFSET makes it go series by series, as SQLite does.
    joined = (
        own
        if connection.dialect.name == "sqlite"
        else f"LATERAL (SELECT * FROM {own} OFFSET 0) AS own WHERE TRUE"
    )
    sql = (
        f"SELECT series_id, time, {_SOUND_VALUE} FROM series CROSS JOIN {joined} "
        f"AND id IN ({_listed(series_ids)}) ORDER BY id, time"
    )
    ids, times, values = _columns(fetch_many(connection, sql), 3)
    return {int(ids[start]): Rows(times[start:stop], values[start:stop]) for start, stop in _runs(ids)}


def _columns(rows: list[tuple[Any, ...]], count: int) -> list[Floats]:
    """NULL becomes NaN."""
    cells = np.fromiter(chain.from_iterable(rows), np.float64, len(rows) * count)
    return [cells[column::count].copy() for column in range(count)]


def _listed(ids: Collection[int]) -> str:
    return ", ".join(str(int(number)) for number in ids) or "NULL"


def in_key_order(series: Indices, times: Floats) -> Indices:
    """Key order makes the inserts fast. Of two rows for one time, the later stands."""
    order = np.lexsort((times, series))
    superseded = (np.diff(series[order]) == 0) & (np.diff(times[order]) == 0)
    return np.asarray(order[np.append(~superseded, True)])


def _runs(numbers: np.ndarray) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of one series."""
    return pairwise([*np.flatnonzero(np.diff(numbers, prepend=-1)).tolist(), len(numbers)])


def _correct(connection: Connection, rows: _Table, now: float) -> tuple[np.ndarray, np.ndarray]:
    """Replace the stored rows that differ. Gives which rows the store lacks, and which differed."""
    table = pd.DataFrame(rows._asdict())
    sql = (
        "SELECT series_id, time, value, fault FROM readings "
        f"WHERE series_id IN ({_listed(table['series_id'].unique().tolist())}) AND time BETWEEN ? AND ?"
    )
    stored = pd.DataFrame(
        fetch_many(connection, sql, float(table["time"].min()), float(table["time"].max())),
        columns=["series_id", "time", "old_value", "old_fault"],
        dtype=object,
    ).astype({"series_id": "int64", "time": "float64", "old_value": "float64"})
    both = table.merge(stored, how="left", on=["series_id", "time"], indicator=True)
    lacking = (both["_merge"] == "left_only").to_numpy()
    same_value = (both["value"] == both["old_value"]) | (both["value"].isna() & both["old_value"].isna())
    differs = ~lacking & ~(same_value & (both["fault"] == both["old_fault"].fillna(""))).to_numpy()
    if differs.any():
        changed = both[differs].astype(object)
        changed = changed.where(changed.notna() & (changed != ""), None)
        old = changed[["series_id", "time", "old_value", "old_fault"]].assign(replaced_at=now)
        connection.execute(insert(corrections), old.to_dict("records"))  # type: ignore[arg-type]
        new = changed[["series_id", "time", "value", "fault"]].rename(
            columns={"series_id": "of", "time": "at"}
        )
        same_row = (readings.c.series_id == bindparam("of")) & (readings.c.time == bindparam("at"))
        connection.execute(update(readings).where(same_row), new.to_dict("records"))  # type: ignore[arg-type]
    return lacking, differs


def _insert(connection: Connection, table: _Table) -> None:
    is_sound = table.fault == ""
    sound = [column[is_sound].tolist() for column in table[:3]]
    insert_many(connection, readings, table._fields[:3], zip(*sound, strict=True))
    if not is_sound.all():
        numbers, times, values, faults = table.only(~is_sound)
        finite = [None if math.isnan(value) else value for value in values.tolist()]
        faulty = numbers.tolist(), times.tolist(), finite, faults
        insert_many(connection, readings, table._fields, zip(*faulty, strict=True))


def _mark_changed(connection: Connection, table: _Table, owners: dict[int, SeriesRow], source: str) -> None:
    marks = []
    for start, stop in _runs(table.series_id):
        owner = owners[table.series_id.item(start)]
        first, last = table.time.item(start), table.time.item(stop - 1)
        marks.append(
            (
                source if owner.last_time is None or last > owner.last_time else owner.source,
                first if owner.first_time is None else min(first, owner.first_time),
                last if owner.last_time is None else max(last, owner.last_time),
                first if owner.changed_from is None else min(first, owner.changed_from),
                owner.id,
            )
        )
    changes = "source = ?, first_time = ?, last_time = ?, changed_from = ?, revision = revision + 1"
    execute_many(connection, f"UPDATE series SET {changes} WHERE id = ?", marks)
