"""The series that the store knows, and what people have declared about them."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, insert, select, update

from daemon.config.roster import Roster, roster_of
from daemon.config.schema import Config
from daemon.declarations import Declaration
from daemon.store.database import execute_many, fetch_many
from daemon.store.schema import declarations, series


class SeriesRow(NamedTuple):
    id: int
    name: str
    source: str
    first_time: float | None
    last_time: float | None
    changed_from: float | None
    revision: int


def all_series(connection: Connection) -> dict[str, SeriesRow]:
    rows = fetch_many(connection, f"SELECT {', '.join(SeriesRow._fields)} FROM series")
    return {row[1]: SeriesRow(*row) for row in rows}


def series_id(connection: Connection, name: str) -> int | None:
    rows = fetch_many(connection, "SELECT id FROM series WHERE name = ?", name)
    return rows[0][0] if rows else None


def register(connection: Connection, names: Iterable[str], source: str) -> dict[str, SeriesRow]:
    """Every series, with these among them."""
    known = all_series(connection)
    if new := [{"name": name, "source": source, "revision": 0} for name in names if name not in known]:
        connection.execute(insert(series), new)
        return all_series(connection)
    return known


def current_roster(connection: Connection, config: Config) -> Roster:
    return roster_of(config, all_series(connection))


def mark_assessed(connection: Connection, seen: Iterable[SeriesRow]) -> None:
    """A series that changed again meanwhile keeps its mark."""
    rows = [(row.id, row.revision) for row in seen if row.changed_from is not None]
    execute_many(connection, "UPDATE series SET changed_from = NULL WHERE id = ? AND revision = ?", rows)


def mark_stale(connection: Connection, since: Mapping[SeriesRow, float]) -> None:
    """Have each assessed again from that time at the latest."""
    rows = [
        (time, row.id, time)
        for row, time in since.items()
        if time < (math.inf if row.changed_from is None else row.changed_from)
    ]
    sql = "UPDATE series SET changed_from = ? WHERE id = ? AND (changed_from IS NULL OR changed_from > ?)"
    execute_many(connection, sql, rows)


def all_declarations(connection: Connection) -> dict[str, list[Declaration]]:
    """Those in force, by series name."""
    query = select(series.c.name, declarations).join(series).where(declarations.c.withdrawn.is_(None))
    found: dict[str, list[Declaration]] = {}
    for row in connection.execute(query.order_by(declarations.c.id)):
        declared = Declaration(row.kind, row.start, row.who, row.why, row.end, row.step, row.id)
        found.setdefault(row.name, []).append(declared)
    return found


def declare(connection: Connection, series: int, declared: Declaration, now: float) -> int:
    values = {key: value for key, value in vars(declared).items() if key != "id"}
    added = insert(declarations).values(series_id=series, declared_at=now, **values)
    return int(connection.execute(added.returning(declarations.c.id)).scalar_one())


def withdraw(connection: Connection, number: int, reason: str) -> bool:
    standing = (declarations.c.id == number) & declarations.c.withdrawn.is_(None)
    return bool(connection.execute(update(declarations).where(standing).values(withdrawn=reason)).rowcount)
