"""A fresh, empty database for each test, on each real engine. `.ci/servers` starts the servers."""

import os
import uuid
from contextlib import contextmanager

import pytest
import sqlalchemy as sa


@contextmanager
def fresh_database(engine_name, folder):
    if engine_name == "sqlite":
        yield f"sqlite:///{folder / f'{uuid.uuid4().hex}.db'}"
        return
    variable = f"CRESTWATCH_TEST_{engine_name.upper()}"
    if not os.environ.get(variable):
        # CI sets this, so that it cannot pass without the servers.
        outcome = pytest.fail if os.environ.get("CRESTWATCH_TEST_REQUIRE_SERVERS") else pytest.skip
        outcome(f"no {engine_name} server: {variable} is not set (run `.ci/servers make test`)")
    server = sa.create_engine(os.environ[variable], isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    name = f"test_{uuid.uuid4().hex}"
    with server.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    try:
        yield server.url.set(database=name).render_as_string(hide_password=False)
    finally:
        with server.connect() as connection:
            force = " WITH (FORCE)" if engine_name == "postgresql" else ""
            connection.exec_driver_sql(f"DROP DATABASE {name}{force}")


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def database_url(request, tmp_path):
    """For a site's database. Narrow it with `parametrize("database_url", [...], indirect=True)`."""
    with fresh_database(request.param, tmp_path) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def store_url(request, tmp_path):
    """For our own store."""
    with fresh_database(request.param, tmp_path) as url:
        yield url
