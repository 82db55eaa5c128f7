"""The SQL: which columns to read from a table, view or query, and its rows by stretches of time."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from daemon.sources.cells.values import Cells
from daemon.sources.database.connection import Database
from daemon.sources.database.settings import DatabaseSettings

Key = str | int | float
"""A cell of the time column as the database compares it, fit for JSON."""
Condition = sa.ColumnElement[bool]

_MYSQL_FLOAT, _MYSQL_TIMESTAMP = 4, 7  # column types in the MySQL protocol


class Table:
    """Rows come as an array of cells: time, then the instrument and the quality if any, then the values."""

    def __init__(self, database: Database, settings: DatabaseSettings) -> None:
        self._database = database
        self.error = database.error
        with database.connect() as connection:
            mysql = connection.dialect.name == "mysql"
            self._relation = _relation(settings)
            with connection.execute(sa.select(sa.text("*")).select_from(self._relation).limit(0)) as nothing:
                types = {column[0]: column[1] for column in nothing.cursor.description}
            self._arrival = _arrival_order(connection, self._relation)

        def find(key: str, name: str) -> str:
            matches = [name] if name in types else [held for held in types if held.lower() == name.lower()]
            if len(matches) != 1:
                raise database.error(f"columns.{key}", f"no column {name!r} among {', '.join(types)}")
            return matches[0]

        columns = settings.columns
        roles = {"time": columns.time, "instrument": columns.instrument, "quality": columns.quality}
        labels = [find(key, name) for key, name in roles.items() if name is not None]
        if columns.value is not None:
            self.value_names = [find("value", columns.value)]
        elif columns.instruments is not None:
            self.value_names = [find("instruments", name) for name in columns.instruments]
        else:
            self.value_names = [name for name in types if name not in labels]
        if not self.value_names:
            raise database.error("columns", "there is no column to read values from")

        names = labels + self.value_names
        self._columns: list[sa.ColumnElement[Any]] = [_column(name) for name in names]
        self.time = self._columns[0]
        # Of the servers' types that hold an instant, this one alone is written with no offset.
        self.is_utc = mysql and types[names[0]] == _MYSQL_TIMESTAMP
        # MySQL writes a FLOAT with six digits, fewer than it holds: 1234.567 would arrive as 1234.57.
        values = range(len(labels), len(names))
        self._singles = [i for i in values if mysql and types[names[i]] == _MYSQL_FLOAT]
        for i in self._singles:
            self._columns[i] = self._columns[i] + sa.literal_column("0e0")

    def after(self, key: Key | None) -> Condition:
        return self.time.is_not(None) if key is None else self.time > _untyped(key)

    def up_to(self, key: Key) -> Condition:
        return self.time <= _untyped(key)

    def before(self, key: Key) -> Condition:
        return self.time < _untyped(key)

    def starting(self, key: Key) -> Condition:
        return self.time >= _untyped(key)

    def among(self, keys: Sequence[Key]) -> Condition:
        return self.time.in_([_untyped(key) for key in keys])

    def nth_time(self, where: Condition, count: int) -> Key | None:
        """The time of the `count`th row in the column's order, or None if there are fewer."""
        cells = self._fetch(sa.select(self.time).where(where).order_by(self.time).limit(1).offset(count - 1))
        return _as_key(cells[0, 0]) if len(cells) else None

    def time_counts(self) -> Cells:
        """Each distinct cell of the time column, and how many rows have it."""
        return self._fetch(sa.select(self.time, sa.func.count()).where(self.after(None)).group_by(self.time))

    def distinct_instruments(self) -> Cells:
        return self._fetch(sa.select(self._columns[1]).distinct())[:, 0]

    def rows(self, where: Condition, limit: int | None = None) -> Cells:
        cells = self._fetch(sa.select(*self._columns).where(where).order_by(*self._arrival).limit(limit))
        for i in self._singles:
            held = pd.notna(cells[:, i])
            cells[held, i] = cells[held, i].astype(np.float32).astype(str).astype(float)
        return cells

    def _fetch(self, select: "sa.Select[*tuple[Any, ...]]") -> Cells:
        statement = select.select_from(self._relation)
        with self._database.connect() as connection, connection.execute(statement) as result:
            rows = result.cursor.fetchall()  # The driver's own tuples: wrapping them doubles the time.
        width = len(select.selected_columns)
        return np.fromiter(chain.from_iterable(rows), object, len(rows) * width).reshape(-1, width)


def _as_key(cell: object) -> Key | None:
    if isinstance(cell, Decimal):
        return str(cell)
    return cell if isinstance(cell, str | int | float) else None


def _relation(settings: DatabaseSettings) -> sa.FromClause:
    if settings.table is not None:
        schema, _, name = settings.table.rpartition(".")
        return sa.table(sa.quoted_name(name, True), schema=sa.quoted_name(schema, True) if schema else None)
    # A colon would start a parameter, and a final comment would swallow our bracket.
    query = (settings.query or "").rstrip("; \t\r\n").replace(":", r"\:")
    return sa.text(f"{query}\n").columns().subquery("source")


def _arrival_order(connection: sa.Connection, relation: sa.FromClause) -> list[sa.ColumnElement[Any]]:
    """Rows are put in the order of a serial key, so that of two for one time the newer always stands.

    With no such key they stay in the order that the database gives, which is how they were stored.
    Adding zero to the key keeps the planner on the time index.
    """
    if not isinstance(relation, sa.TableClause):
        return []
    if connection.dialect.name == "sqlite":
        serial = sa.literal_column("_rowid_", sa.Integer) + sa.literal_column("0")
        with suppress(sa.exc.OperationalError):  # Views have none.
            connection.execute(sa.select(serial).select_from(relation).limit(0))
            return [serial]
        return []
    inspector = sa.inspect(connection)
    with suppress(sa.exc.NoSuchTableError):
        key = inspector.get_pk_constraint(relation.name, relation.schema)["constrained_columns"]
        for column in inspector.get_columns(relation.name, relation.schema) if len(key) == 1 else ():
            if column["name"] == key[0] and isinstance(column["type"], sa.Integer):
                return [_column(key[0]) + sa.literal_column("0")]
    return []


def _column(name: str) -> sa.ColumnElement[Any]:
    return sa.column(sa.quoted_name(name, True))


def _untyped(key: Key) -> sa.ColumnElement[Any]:
    """A parameter that the database reads as the column's own type, so that it can use the index."""
    return sa.type_coerce(sa.literal(key), sa.types.NullType())
