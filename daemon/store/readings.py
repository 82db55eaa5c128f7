"""Raw rows in and out of the store."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from sqlalchemy import Connection, bindparam, insert, update

from daemon.cycle.validate import Rows
from daemon.store.database import execute_many, fetch_many, insert_many
from daemon.store.schema import corrections, readings
from daemon.store.series import SeriesRow, register

_SOUND_VALUE = "CASE WHEN fault IS NULL THEN value END"
_EVER = 1e18


@dataclass(frozen=True)
class Tally:
    added: int = 0
    corrected: int = 0
    unchanged: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.added + other.added, self.corrected + other.corrected, self.unchanged + other.unchanged
        )


def put_rows(connection: Connection, rows: pd.DataFrame, source: str, now: float) -> Tally:
    """Add what is new, and replace what differs while keeping the old value. `rows` is as in a `Batch`."""
    if rows.empty:
        return Tally()
    codes, names = pd.factorize(rows["instrument"])
    known = register(connection, names, source)
    owners = [known[name] for name in names]
    stored_through = np.array([-_EVER if owner.last_time is None else owner.last_time for owner in owners])
    table = pd.DataFrame(
        {
            "series_id": np.array([owner.id for owner in owners])[codes],
            "time": rows["time"].to_numpy(),
            "value": rows["value"].to_numpy(),
            "fault": rows["fault"].to_numpy(dtype=object),
            "may_be_stored": rows["time"].to_numpy() <= stored_through[codes],
        }
    )
    table = _in_key_order(table)
    is_new = ~table["may_be_stored"].to_numpy()
    differs = np.zeros(len(table), dtype=bool)
    if not is_new.all():
        earlier = np.flatnonzero(~is_new)
        is_new[earlier], differs[earlier] = _correct(connection, table.iloc[earlier], now)
    _insert(connection, table[is_new])
    _mark_changed(connection, table[is_new | differs], {owner.id: owner for owner in owners}, source)
    added, corrected = int(is_new.sum()), int(differs.sum())
    return Tally(added, corrected, len(table) - added - corrected)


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
    times, values = np.array(rows, dtype=np.float64).reshape(-1, 2).T
    return Rows(np.ascontiguousarray(times), np.ascontiguousarray(values))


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
    ids, times, values = np.array(fetch_many(connection, sql), dtype=np.float64).reshape(-1, 3).T
    bounds = [*np.flatnonzero(np.diff(ids, prepend=-1)).tolist(), len(ids)]
    return {int(ids[a]): Rows(times[a:b], values[a:b]) for a, b in pairwise(bounds)}


def _listed(ids: Collection[int]) -> str:
    return ", ".join(str(int(number)) for number in ids) or "NULL"


def _in_key_order(table: pd.DataFrame) -> pd.DataFrame:
    """Key order makes the inserts fast. Of two rows for one time, the later stands."""
    table = table.iloc[np.lexsort((table["time"], table["series_id"]))]
    superseded = (np.diff(table["series_id"]) == 0) & (np.diff(table["time"]) == 0)
    return table[np.append(~superseded, True)]


def _correct(connection: Connection, table: pd.DataFrame, now: float) -> tuple[np.ndarray, np.ndarray]:
    """Replace the stored rows that differ. Gives which rows the store lacks, and which differed."""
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


def _insert(connection: Connection, table: pd.DataFrame) -> None:
    sound = (table["fault"] == "").to_numpy()
    columns = ["series_id", "time", "value"]
    insert_many(
        connection, readings, columns, zip(*(table[name][sound].tolist() for name in columns), strict=True)
    )
    if not sound.all():
        faulty = table[~sound][[*columns, "fault"]].astype(object)
        rows = faulty.where(faulty.notna(), None).itertuples(index=False, name=None)
        insert_many(connection, readings, [*columns, "fault"], rows)


def _mark_changed(
    connection: Connection, table: pd.DataFrame, owners: dict[int, SeriesRow], source: str
) -> None:
    spans = table.groupby("series_id")["time"].agg(["min", "max"])
    marks = []
    for number, first, last in zip(
        spans.index.tolist(), spans["min"].tolist(), spans["max"].tolist(), strict=True
    ):
        owner = owners[number]
        marks.append(
            (
                source if owner.last_time is None or last > owner.last_time else owner.source,
                first if owner.first_time is None else min(first, owner.first_time),
                last if owner.last_time is None else max(last, owner.last_time),
                first if owner.changed_from is None else min(first, owner.changed_from),
                number,
            )
        )
    changes = "source = ?, first_time = ?, last_time = ?, changed_from = ?, revision = revision + 1"
    execute_many(connection, f"UPDATE series SET {changes} WHERE id = ?", marks)
