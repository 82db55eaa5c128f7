"""Short, read-only connections that give up in time, on each engine.

Every engine hands over its times as text or numbers, never as Python dates: the drivers are slow to build
those, and one odd value ('infinity', '0000-00-00') would stop a whole read.
"""

import importlib
import math
import os
import socket
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from daemon.sources.database.settings import DatabaseSettings
from daemon.sources.interface import SourceError

# The scheme of a URL -> SQLAlchemy's name for our driver, its module, and the extra that installs it.
_DRIVERS = {
    "sqlite": ("sqlite", "sqlite3", ""),
    "postgresql": ("postgresql+psycopg", "psycopg", "postgresql"),
    "postgres": ("postgresql+psycopg", "psycopg", "postgresql"),
    "mysql": ("mysql+pymysql", "pymysql", "mysql"),
    "mariadb": ("mysql+pymysql", "pymysql", "mysql"),
}


class Database:
    """Each step of reading has a connection of its own.

    So none goes stale, none hides new rows in an old snapshot, and no lock keeps the site's logger waiting
    while we store what we read.
    """

    def __init__(self, settings: DatabaseSettings) -> None:
        self._settings = settings
        self._engine: sa.Engine | None = None
        self._step = threading.local()

    def error(self, key: str, problem: str) -> SourceError:
        return SourceError(f"source {self._settings.name!r}, {key}: {problem}")

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        engine = self._engine = self._engine or self._create_engine()
        key, deadline = "url", time.monotonic() + self._settings.timeout
        try:
            with ExitStack() as self._step.cleanup, engine.connect() as connection:
                _restrict(connection, self._settings.timeout)
                key = "table" if self._settings.table else "query"
                yield connection
        except SourceError:
            raise
        except Exception as error:  # Drivers raise errors of any kind over the options in a URL.
            if time.monotonic() >= deadline:
                raise self.error("timeout", f"no answer within {self._settings.timeout:g} s") from None
            raise self.error(key, _explain(error, engine.url)) from None

    def close(self) -> None:
        if self._engine is not None:
            self._engine.dispose()

    def _create_engine(self) -> sa.Engine:
        try:
            url = sa.make_url(self._settings.url.get_secret_value())
        except (sa.exc.ArgumentError, ValueError):
            url = None
        # After an unescaped @, the rest of a password is taken for the host, which errors quote.
        if url is None or "@" in (url.host or ""):
            raise self.error(
                "url",
                "write sqlite:///FILE, postgresql://USER:PASSWORD@HOST/DATABASE or the same with mysql://"
                " (an @ in a password is written %40)",
            )
        scheme = url.drivername.partition("+")[0]
        if scheme not in _DRIVERS:
            raise self.error("url", f"{scheme} cannot be read: use sqlite, postgresql, mysql or mariadb")
        driver, module, extra = _DRIVERS[scheme]
        try:
            importlib.import_module(module)
        except ImportError:
            problem = f'the driver {module} is missing: install crestwatch with its "{extra}" extra'
            raise self.error("url", problem) from None
        url = url.set(drivername=driver)
        if module == "sqlite3":
            path = Path(url.database or "")
            return sa.create_engine("sqlite://", creator=lambda: self._sqlite(path), poolclass=sa.NullPool)
        try:
            engine = sa.create_engine(url, poolclass=sa.NullPool)
        except (sa.exc.SQLAlchemyError, TypeError, ValueError) as error:
            raise self.error("url", _explain(error, url)) from None
        opener = self._postgresql if module == "psycopg" else self._mysql
        sa.event.listen(engine, "do_connect", lambda _dialect, _record, _args, options: opener(options))
        return engine

    def _sqlite(self, path: Path) -> sqlite3.Connection:
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a folder we may not enter)
            raise self.error("url", f"there is no readable file {path}")
        # mode=ro neither creates the file nor changes its journal.
        connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", self._settings.timeout, uri=True)
        # By default, one badly encoded cell fails the whole query.
        connection.text_factory = lambda cell: cell.decode("utf-8", "replace")
        self._at_timeout(connection.interrupt)
        return connection

    def _postgresql(self, options: dict[str, Any]) -> Any:
        import psycopg
        from psycopg.adapt import AdaptersMap

        adapters = AdaptersMap(psycopg.adapters)
        text = adapters.get_loader(psycopg.postgres.types["text"].oid, psycopg.pq.Format.TEXT)
        assert text is not None
        for name in ("date", "timestamp", "timestamptz"):
            adapters.register_loader(name, text)
        ours = {
            "context": adapters,
            "connect_timeout": math.ceil(self._settings.timeout),
            "client_encoding": "utf8",
            "prepare_threshold": None,
        }
        connection = psycopg.connect(**{"application_name": "crestwatch", **options, **ours})
        connection.read_only = True
        # psycopg has no read timeout, and a frozen server cannot enforce its own.
        line = self._step.cleanup.enter_context(socket.socket(fileno=socket.dup(connection.fileno())))
        self._at_timeout(lambda: line.shutdown(socket.SHUT_RDWR))
        return connection

    def _mysql(self, options: dict[str, Any]) -> Any:
        import pymysql
        from pymysql.constants import FIELD_TYPE

        times = (FIELD_TYPE.DATE, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP)
        conversions = {kind: way for kind, way in pymysql.converters.conversions.items() if kind not in times}
        timeouts = dict.fromkeys(("connect_timeout", "read_timeout", "write_timeout"), self._settings.timeout)
        # Left as text, the password would be sent as Latin-1. The servers' own clients send UTF-8.
        password = options.pop("password", "").encode()
        return pymysql.connect(**{**options, **timeouts, "conv": conversions, "password": password})

    def _at_timeout(self, cut_off: Callable[[], None]) -> None:
        def expire() -> None:
            with suppress(OSError, sqlite3.ProgrammingError):  # It closed at this very moment.
                cut_off()

        timer = threading.Timer(self._settings.timeout, expire)
        timer.daemon = True
        timer.start()
        self._step.cleanup.callback(timer.cancel)


def _explain(error: Exception, url: sa.URL) -> str:
    """The driver's words on one line, without our SQL or the password."""
    said = " ".join(str(getattr(error, "orig", error)).partition("\nLINE ")[0].split())
    for secret in filter(None, (url.password, url.query.get("password"))):
        said = said.replace(str(secret), "***")
    return said


def _restrict(connection: sa.Connection, timeout: float) -> None:
    """Fix how times are written, and have the server drop a query that we have given up on."""
    milliseconds = math.ceil(timeout * 1000)
    if connection.dialect.name == "postgresql":
        # LOCAL, so that nothing passes to the next client of a connection pooler. The last two keep rows
        # in their stored order.
        connection.exec_driver_sql(
            f"SET LOCAL statement_timeout = {milliseconds}; SET LOCAL TimeZone = 'UTC';"
            " SET LOCAL DateStyle = 'ISO'; SET LOCAL extra_float_digits = 3;"
            " SET LOCAL synchronize_seqscans = off; SET LOCAL max_parallel_workers_per_gather = 0"
        )
    elif connection.dialect.name == "mysql":
        mariadb = getattr(connection.dialect, "is_mariadb", False)
        limit = f"max_statement_time = {timeout}" if mariadb else f"max_execution_time = {milliseconds}"
        connection.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")
        connection.exec_driver_sql(f"SET time_zone = '+00:00', {limit}")
