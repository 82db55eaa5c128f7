"""Create a store, or migrate one from an earlier version."""

from pathlib import Path

from sqlalchemy import Connection, inspect

from daemon.errors import UserError
from daemon.store import schema
from daemon.store.database import Store

MIGRATIONS = Path(__file__).with_name("migrations")


def bring_up_to_date(store: Store, *, create: bool) -> None:
    revision = usable_revision(store)
    if revision is None and not create:
        raise UserError("the store is empty: `crestwatch run` or `crestwatch import` fills it")
    if revision != schema.REVISION:
        migrate(store)


def usable_revision(store: Store) -> str | None:
    """None for a store with nothing in it yet. Looking changes nothing."""
    if store.path and not store.path.exists():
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
    if not inspect(connection).has_table("crestwatch_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM crestwatch_version").scalar()


def migrate(store: Store) -> None:
    from alembic import command
    from alembic.config import Config

    if store.path:
        with store.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    with store.write() as connection:
        settings = Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(settings, "head")
