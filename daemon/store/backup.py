"""A backup is one SQLite file, whichever kind of store it was taken from."""

import os
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from sqlalchemy import JSON, Connection, MetaData, Table, Text, cast, select

from daemon.errors import UserError
from daemon.store.database import Store, StoreError, insert_many
from daemon.store.upgrade import VERSION_TABLE, migrate, revision_of, usable_revision

# SQLite checks its own structure, but not the values. So the header's free field holds a CRC of the pages.
_HEADER_BYTES = 100
_CHECKSUM_FIELD = slice(60, 64)
_ROWS_AT_A_TIME = 5000


def back_up(store: Store, target: Path, *, overwrite: bool = False) -> None:
    """The store as it is at one moment. The file appears only once it is whole and verified."""
    if usable_revision(store) is None:
        raise UserError("the store is empty, so there is nothing to back up")
    if store.path and target.resolve() in files_of(store.path.resolve()):
        raise UserError(f"{target} is the store itself")
    try:
        _refuse_to_replace(target, overwrite)
        with scratch_file(target.parent) as draft:
            _write(store, draft)
            if problem := damage_in(draft):
                raise StoreError(f"the copy of the store is damaged, and was not kept: {problem}")
            _seal(draft)
            _refuse_to_replace(target, overwrite)
            draft.replace(target)
        _flush_folder(target.parent)
    except OSError as error:
        raise StoreError(f"cannot write {target}: {error.strerror}") from error


def keep_copy(store: Store, folder: Path, occasion: str, now: float) -> Path:
    target = unused_name(folder, occasion, now)
    try:
        back_up(store, target)
    except StoreError as error:
        raise StoreError(f"no copy could be kept (see store.backups), so nothing changed: {error}") from error
    return target


def unused_name(folder: Path, occasion: str, now: float) -> Path:
    stem = f"crestwatch-{occasion}-{datetime.fromtimestamp(now, UTC):%Y%m%dT%H%M%SZ}"
    names = (folder / f"{stem}{f'-{number}' if number > 1 else ''}.db" for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def damage_in(path: Path) -> str | None:
    """What is wrong with an SQLite file's structure. A full disk or a lock is no damage, and raises."""
    try:
        with closing(sqlite3.connect(path)) as database:
            (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.Error as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return str(error)
        raise StoreError(f"{path} cannot be checked: {error}") from error
    return None if verdict == "ok" else " ".join(verdict.split())


def is_as_written(path: Path) -> bool:
    """True also for a plain copy of a store, or a backup that has served as one: they have no checksum."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    in_wal_mode = header[18:19] == b"\2"
    return in_wal_mode or header[_CHECKSUM_FIELD] in (bytes(4), _checksum(path))


def copy_rows(source: Connection, target: Connection, table: Table) -> None:
    """JSON crosses as text, which either kind of store takes as it is."""
    columns = [cast(column, Text) if isinstance(column.type, JSON) else column for column in table.columns]
    # Models are large, so few are held at once.
    rows = source.execute(
        select(*columns).execution_options(yield_per=20 if table.name == "models" else _ROWS_AT_A_TIME)
    )
    for part in rows.partitions():
        insert_many(target, table, table.columns.keys(), part)


def files_of(path: Path) -> list[Path]:
    return [path.with_name(path.name + suffix) for suffix in ("", "-wal", "-shm", "-journal")]


@contextmanager
def scratch_file(folder: Path) -> Iterator[Path]:
    handle, name = tempfile.mkstemp(".partial", ".crestwatch-", folder)
    os.close(handle)
    try:
        yield Path(name)
    finally:
        for file in files_of(Path(name)):
            file.unlink(missing_ok=True)


def _write(store: Store, draft: Path) -> None:
    if store.path:
        with store.outside_transaction() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(draft),))
        return
    with store.read() as source, closing(Store.in_file(draft)) as copy, copy.write() as target:
        migrate(target, revision_of(source))
        tables = MetaData()
        tables.reflect(target, only=lambda name, _: name != VERSION_TABLE)
        for table in tables.sorted_tables:
            copy_rows(source, target, table)


def _refuse_to_replace(target: Path, overwrite: bool) -> None:
    if target.exists() and not target.is_file():
        raise UserError(f"{target} is not a file: name the file to write")
    if os.path.lexists(target) and not overwrite:
        raise UserError(f"{target} already exists, and was left as it is: --overwrite replaces it")


def _seal(draft: Path) -> None:
    with draft.open("r+b") as file:
        file.seek(_CHECKSUM_FIELD.start)
        file.write(_checksum(draft))
        file.flush()
        os.fsync(file.fileno())


def _checksum(path: Path) -> bytes:
    crc = 0
    with path.open("rb") as file:
        file.seek(_HEADER_BYTES)
        while chunk := file.read(2**20):
            crc = zlib.crc32(chunk, crc)
    return crc.to_bytes(4)


def _flush_folder(folder: Path) -> None:
    """Or a power cut could take the file's name with it. Windows has no such call."""
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
