"""Create a store, or migrate one from an earlier version."""

from pathlib import Path

from sqlalchemy import Connection, inspect

from daemon.errors import UserError
from daemon.store import schema
from daemon.store.database import Store

MIGRATIONS = Path(__file__).with_name("migrations")


def bring_up_to_date(store: Store, *, create: bool) -> None:
    nothing_yet = UserError("the store is empty: `crestwatch run` or `crestwatch import` fills it")
    if store.path and not store.path.exists() and not create:
        raise nothing_yet
    with store.read() as connection:
        revision = revision_of(connection)
        foreign = revision is None and store.path is not None and bool(inspect(connection).get_table_names())
    if revision == schema.REVISION:
        return
    if foreign:
        raise UserError(f"store.url: {store.path} holds another program's tables, so it was left untouched")
    if revision is None and not create:
        raise nothing_yet
    if revision is not None and revision > schema.REVISION:
        raise UserError("the store was written by a newer crestwatch, so it was left untouched: upgrade")
    migrate(store)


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
