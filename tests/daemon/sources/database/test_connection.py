import socket
import sqlite3
import sys
import threading
from contextlib import closing, contextmanager, suppress

import pytest
import sqlalchemy as sa

from daemon.sources.database.connection import Database
from daemon.sources.database.settings import DatabaseSettings
from daemon.sources.interface import SourceError
from tests.support.site_database import LONG, NOW, Reader, written

servers = pytest.mark.parametrize("database_url", ["postgresql", "mariadb"], indirect=True)


@contextmanager
def relay(url, stall_at):
    """A URL that leads to the server through a line that goes dead when it carries a word in `stall_at`."""
    url = sa.make_url(url)
    listener = socket.create_server(("127.0.0.1", 0))
    sockets = [listener]

    def carry(origin, destination):
        with suppress(OSError):
            while (data := origin.recv(65536)) and not any(word in data for word in stall_at):
                destination.sendall(data)

    def serve():
        with suppress(OSError):
            while True:
                ends = [listener.accept()[0], socket.create_connection((url.host, url.port))]
                sockets.extend(ends)
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=carry, args=pair, daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
    try:
        yield url.set(port=listener.getsockname()[1]).render_as_string(hide_password=False)
    finally:
        for each in sockets:
            with each, suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("statement", ["DELETE FROM readings", "DROP TABLE readings"])
def test_the_connection_cannot_write(site_database, statement):
    site_database.create()
    site_database.add((written(NOW), "A", 1))
    database = Database(DatabaseSettings(name="scada", url=site_database.url, table="readings", columns=LONG))
    with pytest.raises(SourceError, match=r"(?i)read.?only"), database.connect() as connection:
        connection.exec_driver_sql(statement)
    assert len(site_database.run("SELECT * FROM readings")) == 1


@servers
def test_a_query_cannot_write_through_a_function_or_a_second_statement(site_database):
    site_database.create()
    site_database.add((written(NOW), "A", 1))
    site_database.run("CREATE SEQUENCE tickets")
    call = "nextval('tickets')" if site_database.kind == "postgresql" else "nextval(tickets)"
    for query in (
        f"SELECT ts, point, {call} AS value FROM readings",
        "SELECT * FROM readings) AS a; COMMIT; DELETE FROM readings; COMMIT; SELECT * FROM (SELECT 1",
    ):
        with pytest.raises(SourceError, match="query: "):
            site_database.reader(query=query).poll()
    assert site_database.run(f"SELECT {call} FROM readings") == [(1,)]


def test_a_missing_sqlite_file_is_not_created(tmp_path):
    reader = Reader(f"sqlite:///{tmp_path}/site.db")
    with pytest.raises(SourceError, match=r"url: there is no readable file .*site\.db"):
        reader.poll()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_sqlite_file_is_left_as_it_was_and_its_logger_is_not_kept_waiting(tmp_path, journal):
    path = tmp_path / "site #1.db"
    with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as logger:
        logger.execute(f"PRAGMA journal_mode = {journal}")
        logger.execute("CREATE TABLE readings (ts, point, value)")
        reader = Reader(f"sqlite:///{path}")
        for _ in reader.source.poll({}, NOW):
            logger.execute("INSERT INTO readings VALUES (?, 'A', 1)", [NOW])
        before = path.read_bytes()
        assert reader.poll() == [1]
        assert path.read_bytes() == before
        assert logger.execute("PRAGMA journal_mode").fetchone() == (journal,)


@servers
def test_no_connection_is_left_to_go_idle_or_to_hold_an_old_snapshot(site_database):
    site_database.create()
    reader = site_database.reader()
    others = {
        "postgresql": "pg_stat_activity WHERE application_name = 'crestwatch' AND datname = current_catalog",
        "mysql": "information_schema.processlist WHERE db = database() AND id <> connection_id()",
    }[site_database.kind]
    batches = reader.source.poll({}, NOW)
    next(batches)
    # The server takes a moment to notice that we have hung up.
    assert any(not site_database.run(f"SELECT 1 FROM {others}") for _ in range(5000))


@servers
def test_plain_urls_find_our_drivers(site_database):
    site_database.create()
    site_database.add((written(NOW), "A", 1))
    for scheme in ("postgresql", "postgres") if site_database.kind == "postgresql" else ("mysql", "mariadb"):
        assert Reader(f"{scheme}://{site_database.url.partition('://')[2]}").source.contents().names == ["A"]


def test_a_missing_driver_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    with pytest.raises(SourceError, match=r'url: the driver pymysql is missing.*"mysql" extra'):
        Reader("mariadb://user:hunter2@127.0.0.1/site").poll()


@pytest.mark.parametrize(
    "url",
    [
        "hunter2",
        "oracle://user:hunter2@127.0.0.1:{port}/site",
        "postgresql://user:hunter2/site",
        "postgresql://user:x@hunter2@127.0.0.1:{port}/site",
        "postgresql://user:hunter2@127.0.0.1:{port}/site",
        "postgresql://user:hunter2@127.0.0.1:{port}/site?nonesuch=1",
        "mysql://user:hunter2@127.0.0.1:{port}/site",
        "mysql://user:hunter2@127.0.0.1:{port}/site?nonesuch=1",
        "mysql://user:hunter2@127.0.0.1:{port}/site?charset=nonesuch",
        "mysql://user:hunter2@127.0.0.1:{port}/site?ssl_ca=nonesuch.pem",
        "mysql://user:hunter2@127.0.0.1:{port}/site?read_timeout=soon",
    ],
)
def test_a_url_that_does_not_work_is_reported_without_its_password(url):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        with pytest.raises(SourceError, match="'scada', url: ") as raised:
            Reader(url.format(port=refusing.getsockname()[1])).poll()
    assert "hunter2" not in str(raised.value)


@servers
def test_a_wrong_password_is_reported_and_not_shown(database_url):
    url = sa.make_url(database_url).set(password="hunter2密").render_as_string(hide_password=False)
    with pytest.raises(SourceError, match=r"url: .*(authentication failed|Access denied)") as raised:
        Reader(url).poll()
    assert "hunter2" not in str(raised.value)


@servers
@pytest.mark.parametrize("word", [b"", b"ORDER BY"], ids=["connecting", "in a query"])
def test_a_source_that_never_answers_times_out_and_recovers(site_database, word):
    site_database.create()
    site_database.add((written(NOW), "A", 1))
    stall_at = [word]
    with relay(
        f"{site_database.url}{'?sslmode=disable' * (site_database.kind == 'postgresql')}", stall_at
    ) as url:
        reader = Reader(url, timeout="1s")
        with pytest.raises(SourceError, match="timeout: no answer within 1 s"):
            reader.poll()
        stall_at.clear()
        assert reader.poll() == [1]


def test_an_endless_query_is_cut_off(site_database):
    site_database.create()
    site_database.add(*[(written(NOW), "A", number) for number in range(40)])
    tables = ", ".join(f"readings {name}" for name in "abcdefgh")
    total = " + ".join(f"{name}.value" for name in "abcdefgh")
    reader = site_database.reader(
        query=f"SELECT * FROM readings WHERE value < (SELECT SUM({total}) FROM {tables})", timeout="200ms"
    )
    with pytest.raises(SourceError, match=r"timeout: no answer within 0\.2 s"):
        reader.poll()
