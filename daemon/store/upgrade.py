"""Create a store, or migrate one from an earlier version."""

import logging
import os
import time
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, inspect

from daemon.errors import UserError
from daemon.store import schema
from daemon.store.database import Store

log = logging.getLogger(__name__)

MIGRATIONS = Path(__file__).with_name("migrations")
VERSION_TABLE = "crestwatch_version"


def bring_up_to_date(store: Store, backups: Path | None, *, create: bool) -> None:
    revision = usable_revision(store)
    if revision is None and not create:
        raise UserError("the store is empty: `crestwatch run` or `crestwatch import` fills it")
    if create:
        use_write_ahead_log(store)
    if revision is None:
        with store.write() as connection:
            migrate(connection)
    elif revision != schema.REVISION:
        _back_up_and_migrate(store, backup_folder(store, backups))


def backup_folder(store: Store, configured: Path | None) -> Path:
    return configured or (store.path.parent if store.path else Path.cwd())


def usable_revision(store: Store) -> str | None:
    """None for a store with nothing in it yet. Looking changes nothing."""
    if store.path and not os.path.exists(store.path):  # noqa: PTH110 (Path's raises on a closed folder)
        return None
    with store.read() as connection:
        revision = revision_of(connection)
        tables = set() if revision else set(inspect(connection).get_table_names())
    if tables if store.path else tables & schema.metadata.tables.keys():
        raise UserError("store.url: this database holds another program's tables, so it was left untouched")
    if revision is not None and revision > schema.REVISION:
        raise UserError("the store was written by a newer crestwatch, so it was left untouched: upgrade")
    return revision


def revision_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()


def use_write_ahead_log(store: Store) -> None:
    """So that a reader, such as a backup, never holds up the daemon."""
    if store.path:
        with store.outside_transaction() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")


def migrate(connection: Connection, revision: str | None = None) -> None:
    """Inside the caller's transaction, so a migration that fails leaves nothing behind."""
    from alembic import command
    from alembic.config import Config

    settings = Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(settings, revision or schema.REVISION)


def _back_up_and_migrate(store: Store, folder: Path) -> None:
    from daemon.store.backup import keep_copy
    from daemon.store.lock import AlreadyRunningError, DaemonLock

    with closing(DaemonLock(store)) as lock:
        try:
            lock.hold()
        except AlreadyRunningError:
            raise UserError(
                "an older crestwatch is running on this store: restart the daemon first"
            ) from None
        with store.write() as connection:
            copy = keep_copy(store, folder, "before-upgrade", time.time())
            try:
                migrate(connection)
            except Exception:
                copy.unlink()  # the store stays as it was, and a copy for each try would fill the disk
                raise
    log.warning("The store was upgraded. Its former state is kept in %s", copy)
