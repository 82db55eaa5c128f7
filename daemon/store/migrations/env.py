"""Alembic's entry point. `daemon.store.upgrade` hands it a connection inside a transaction."""

from alembic import context

from daemon.store.schema import metadata
from daemon.store.upgrade import VERSION_TABLE

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table=VERSION_TABLE,
)
context.run_migrations()
