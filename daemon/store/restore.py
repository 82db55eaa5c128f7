"""Put a backup in place of the store.

What people have been told cannot be untold. So when the store is a later state of the backup, it keeps its
incidents, timelines and outbox: no number is used twice, no notice goes out again and none is dropped.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select

from daemon.errors import UserError
from daemon.store import schema
from daemon.store.backup import (
    back_up,
    copy_rows,
    damage_in,
    files_of,
    is_as_written,
    keep_copy,
    scratch_file,
    unused_name,
)
from daemon.store.database import Store, StoreError
from daemon.store.jobs import Job, get_job, put_job
from daemon.store.lock import DaemonLock
from daemon.store.schema import breaches, events, incidents, outbox, series
from daemon.store.upgrade import migrate, revision_of, usable_revision, use_write_ahead_log


@dataclass(frozen=True)
class Restored:
    former: Path | None
    """Where what was replaced is kept; None if the store was empty."""
    kept_incidents: bool


def restore(store: Store, file: Path, keep_in: Path, now: float) -> Restored:
    """One transaction replaces the rows, so a crash leaves the store as it was."""
    if store.path and file.resolve() == store.path.resolve():
        raise UserError(f"{file} is the store itself")
    with closing(DaemonLock(store)) as lock:
        lock.hold()
        with _verified(file, keep_in) as backup:
            former = _move_aside_if_damaged(store, now)
            holds_something = usable_revision(store) is not None
            use_write_ahead_log(store)
            with store.write() as target, backup.read() as source:
                if holds_something:
                    former = keep_copy(store, keep_in, "before-restore", now)
                migrate(target)
                continues = holds_something and _continues(target, source)
                (_replace_all_but_incidents if continues else _replace_all)(source, target)
    return Restored(former, continues)


@contextmanager
def _verified(file: Path, scratch_in: Path) -> Iterator[Store]:
    """The backup in today's format. An older one is migrated as a copy."""
    with ExitStack() as cleanup:
        backup = cleanup.enter_context(closing(Store.in_file(file)))
        try:
            if not file.is_file():
                raise UserError(f"{file}: no such file")
            if problem := damage_in(file):
                raise UserError(f"{file} is damaged or is no backup, so nothing changed: {problem}")
            with backup.read() as connection:
                revision = revision_of(connection)
            if revision is None:
                raise UserError(f"{file} is not a backup of crestwatch, so nothing changed")
            if revision > schema.REVISION:
                raise UserError(f"{file} was written by a newer crestwatch, so nothing changed: upgrade")
            if not is_as_written(file):
                raise UserError(f"{file} is damaged, so nothing changed: it does not match its checksum")
            if revision < schema.REVISION:
                copy = cleanup.enter_context(scratch_file(scratch_in))
                back_up(backup, copy, overwrite=True)
                backup = cleanup.enter_context(closing(Store.in_file(copy)))
                with backup.write() as connection:
                    migrate(connection)
        except OSError as error:
            raise UserError(f"cannot use {error.filename}: {error.strerror}") from None
        yield backup


def _move_aside_if_damaged(store: Store, now: float) -> Path | None:
    if store.path is None or not store.path.exists() or not damage_in(store.path):
        return None
    store.close()
    path = store.path.resolve()
    aside = unused_name(path.parent, "damaged", now)
    try:
        # The log goes first: left behind, it would be played into the new file.
        for old, new in reversed(list(zip(files_of(path), files_of(aside), strict=True))):
            if old.exists():
                old.rename(new)
    except OSError as error:
        raise StoreError(f"the damaged store cannot be moved aside: {error.strerror}") from error
    return aside


def _continues(store: Connection, backup: Connection) -> bool:
    """Whether the store's timelines hold the backup's last line."""
    last = backup.execute(select(events).order_by(events.c.id.desc()).limit(1)).first()
    return last is None or store.execute(select(events).where(events.c.id == last.id)).first() == last


def _replace_all_but_incidents(source: Connection, target: Connection) -> None:
    """The source will be read again from the backup's cursor, and its breaches are not news twice."""
    told: dict[str, list[Any]] = get_job(target, "restore").state
    named = select(series.c.name, breaches.c.time, breaches.c.level).join(
        series, series.c.id == breaches.c.series_id
    )
    for name, time, level in set(target.execute(named)) - set(source.execute(named)):
        told.setdefault(name, []).append([time, level])
    _replace(source, target, keep={incidents.name, events.name, outbox.name})
    put_job(target, Job("restore", state=told))


def _replace_all(source: Connection, target: Connection) -> None:
    """The store's own incidents go, but its waiting notices still go out, and its sent ones stay sent."""
    own = target.execute(select(outbox).order_by(outbox.c.id)).mappings().all()
    _replace(source, target, keep=set())
    theirs = {
        (row.message_id, row.recipient): row.id
        for row in target.execute(select(outbox.c.id, outbox.c.message_id, outbox.c.recipient))
    }
    for row in own:
        number = theirs.get((row["message_id"], row["recipient"]))
        if number is None and row["sent_at"] is None:
            values = {key: value for key, value in row.items() if key not in ("id", "incident_id")}
            target.execute(insert(outbox).values(values))
        elif number is not None and row["sent_at"] is not None:
            target.execute(outbox.update().where(outbox.c.id == number).values(sent_at=row["sent_at"]))


def _replace(source: Connection, target: Connection, keep: set[str]) -> None:
    tables = [table for table in schema.metadata.sorted_tables if table.name not in keep]
    for table in reversed(tables):
        target.execute(delete(table))
    for table in tables:
        copy_rows(source, target, table)
        if target.dialect.name == "postgresql" and "id" in table.columns:
            following = func.coalesce(func.max(table.c.id), 0) + 1
            sequence = func.pg_get_serial_sequence(table.name, "id")
            target.execute(select(func.setval(sequence, following, False)))
