"""Alembic's entry point. `daemon.store.upgrade` hands it a connection inside a transaction."""

from alembic import context

from daemon.store.schema import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table="crestwatch_version",
)
context.run_migrations()
