"""Connections to the store: any number of readers, and one writer at a time."""

import copy
import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic_core import from_json
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from daemon.config.schema import Config
from daemon.errors import UserError

WAIT_FOR_WRITER = 10
"""Seconds. Whatever fails for this reason is tried again at the next poll."""
_WRITER_LOCK = 0x63770001
_LONGEST_TEXT = 2000
_ROWS_A_STATEMENT = 50


class StoreError(UserError):
    """The store cannot be reached or written just now."""


class TakenBackError(StoreError):
    """The config that a step was begun under is no longer in force."""


class Store:
    def __init__(self, url: str | URL) -> None:
        try:
            self.url = make_url(url)
        except (ArgumentError, ValueError):
            raise UserError('store.url: not a database URL such as "sqlite:///crestwatch.db"') from None
        self._one_writer = threading.Lock()
        self._taken_back = False
        self.path: Path | None = None
        if self.url.get_backend_name() == "sqlite" and self.url.database not in (None, "", ":memory:"):
            self.path = Path(str(self.url.database))
            self.engine = _create_engine(self.url, connect_args={"timeout": WAIT_FOR_WRITER})
            event.listen(self.engine, "connect", _prepare_sqlite)
        elif self.url.get_backend_name() in ("postgresql", "postgres"):
            # The keepalives end, within a minute, a wait on a server that has vanished.
            options = {
                "connect_timeout": 10,
                "keepalives_idle": 20,
                "keepalives_interval": 10,
                "keepalives_count": 3,
                "tcp_user_timeout": 60_000,
            }
            try:
                self.engine = _create_engine(
                    self.url.set(drivername="postgresql+psycopg"), connect_args=options, pool_pre_ping=True
                )
            except ImportError:
                raise UserError("store.url: PostgreSQL needs crestwatch's `postgresql` extra") from None
            event.listen(self.engine, "connect", _prepare_postgresql)
        else:
            raise UserError("store.url: the store must be an SQLite file or a PostgreSQL database")

    @classmethod
    def in_file(cls, path: Path) -> "Store":
        return cls(URL.create("sqlite", database=str(path.absolute())))

    @property
    def driver_errors(self) -> tuple[type[Exception], ...]:
        return DBAPIError, self.engine.dialect.loaded_dbapi.Error

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Every query in the block sees the store as it was at one moment."""
        with self._errors_named(), self.engine.connect() as connection:
            begin = "BEGIN" if self.path else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
            connection.exec_driver_sql(begin)
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """The lock comes first, so that what the block reads still holds when it commits."""
        with self._errors_named(), self._one_writer, self.engine.begin() as connection:
            if self._taken_back:
                raise TakenBackError("the daemon is stopping, or has a new config")
            if self.path:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{WAIT_FOR_WRITER}s'")
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})")
            yield connection

    @contextmanager
    def outside_transaction(self) -> Iterator[Connection]:
        """For the few SQLite statements that refuse to run inside one."""
        with self._errors_named(), self.engine.connect() as connection:
            yield connection

    def lend(self) -> "Store":
        """The same store, for work that must not write after it is taken back."""
        return copy.copy(self)

    def take_back(self) -> None:
        self._taken_back = True
        with self._one_writer:
            pass  # a write that had begun has now ended

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _errors_named(self) -> Iterator[None]:
        try:
            yield
        except self.driver_errors as error:
            self.engine.dispose()  # a connection made while the store was read-only stays so
            cause = " ".join(str(getattr(error, "orig", error)).split())
            raise StoreError(f"the store ({self.path or self.url.host or 'PostgreSQL'}): {cause}") from error


@contextmanager
def open_store(config: Config, *, create: bool = False) -> Iterator[Store]:
    from daemon.store.upgrade import bring_up_to_date

    store = Store(config.store.url.get_secret_value())
    try:
        bring_up_to_date(store, config.store.backups, create=create)
        yield store
    finally:
        store.close()


def insert_many(connection: Connection, table: Table, columns: Sequence[str], rows: Any) -> None:
    """Bulk rows go straight to the driver, which is several times faster than a dict for each."""
    names = ", ".join(f'"{column}"' for column in columns)
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "sqlite":
        # Many rows to a statement halve the time again.
        start, row = f"INSERT INTO {table.name} ({names}) VALUES ", f"({', '.join('?' * len(columns))})"
        cells = list(chain.from_iterable(rows))
        size = _ROWS_A_STATEMENT * len(columns)
        whole = len(cells) // size * size
        if whole:
            parts = (cells[at : at + size] for at in range(0, whole, size))
            cursor.executemany(start + ", ".join([row] * _ROWS_A_STATEMENT), parts)
        cursor.executemany(
            start + row, (cells[at : at + len(columns)] for at in range(whole, len(cells), len(columns)))
        )
    else:
        with cursor.copy(f"COPY {table.name} ({names}) FROM STDIN") as stream:
            for row in rows:
                stream.write_row(row)


def fetch_many(connection: Connection, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
    """The reading twin of `insert_many`. Parameters are marked with `?`."""
    cursor = connection.connection.cursor()
    cursor.execute(_marked(connection, sql), parameters)
    return list(cursor.fetchall())


def execute_many(connection: Connection, sql: str, rows: Sequence[Sequence[object]]) -> None:
    """One statement for each row of parameters, straight to the driver."""
    if rows:
        connection.connection.cursor().executemany(_marked(connection, sql), rows)


def _marked(connection: Connection, sql: str) -> str:
    return sql if connection.dialect.name == "sqlite" else sql.replace("?", "%s")


def upsert(connection: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
    from sqlalchemy.dialects import postgresql, sqlite

    if rows:
        statement = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)
        changed = {
            name: statement.excluded[name] for name in rows[0] if name not in table.primary_key.columns
        }
        connection.execute(
            statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=changed), rows
        )


def storable_text(text: str) -> str:
    """PostgreSQL's text holds no NUL, and neither store takes a lone surrogate."""
    return text[:_LONGEST_TEXT].replace("\0", "\\0").encode(errors="backslashreplace").decode()


def _create_engine(url: URL, **options: Any) -> Engine:
    # `from_json` is several times faster than `json`, but could not read a lone surrogate back.
    def to_json(value: object) -> str:
        return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()

    return create_engine(
        url, json_serializer=to_json, json_deserializer=from_json, max_overflow=-1, **options
    )


def _prepare_postgresql(connection: Any, _: object) -> None:
    """By default, the server keeps the locks of a machine that lost power for over two hours."""
    connection.execute(
        "SET tcp_keepalives_idle = 20; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"
    )
    connection.commit()


def _prepare_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # we say BEGIN ourselves
    connection.execute("PRAGMA synchronous = FULL")  # NORMAL can lose commits when the power fails
    connection.execute("PRAGMA foreign_keys = ON")
