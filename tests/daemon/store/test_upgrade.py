import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from alerts.levels import Level
from daemon.cycle.records import stored_model
from daemon.errors import UserError
from daemon.store import schema, upgrade
from daemon.store.database import Store
from daemon.store.incidents import incidents_between, timeline
from daemon.store.jobs import get_job
from daemon.store.lock import DaemonLock
from daemon.store.models import find_models
from daemon.store.series import all_declarations
from tests.fixtures.make_store import INSTRUMENT
from tests.support.faults import contents, turn
from tests.support.site import LOADS

FIXTURES = Path(__file__).parents[2] / "fixtures"
NEXT = """
import sqlalchemy as sa
from alembic import op
revision, down_revision = "9000", "{former}"
def upgrade():
    op.add_column("series", sa.Column("remark", sa.Text()))
    {more}
"""


@pytest.fixture
def next_version(tmp_path, monkeypatch):
    """Call it to become a version with one more migration."""

    def become(more=""):
        folder = shutil.copytree(upgrade.MIGRATIONS, tmp_path / "migrations")
        (folder / "versions/9000_next.py").write_text(NEXT.format(former=schema.REVISION, more=more))
        monkeypatch.setattr(upgrade, "MIGRATIONS", folder)
        monkeypatch.setattr(schema, "REVISION", "9000")

    return become


@pytest.fixture
def used_site(any_site, monkeypatch):
    monkeypatch.chdir(any_site.folder)
    any_site.configure().history().cycle().read(25.0)
    return any_site


def form_of(store):
    with store.read() as connection:
        columns = [column["name"] for column in sa.inspect(connection).get_columns("series")]
        return upgrade.revision_of(connection), "remark" in columns


def test_the_migrations_build_exactly_the_tables_of_the_schema(any_site):
    assert ScriptDirectory(str(upgrade.MIGRATIONS)).get_heads() == [schema.REVISION]
    with any_site.configure().store.read() as connection:
        options = {"version_table": upgrade.VERSION_TABLE, "compare_server_default": True}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), schema.metadata) == []
        for name, table in schema.metadata.tables.items():  # Alembic compares neither keys nor order
            built = sa.Table(name, sa.MetaData(), autoload_with=connection)
            assert built.columns.keys() == table.columns.keys()
            assert built.primary_key.columns.keys() == table.primary_key.columns.keys()


def test_a_migration_backs_up_first_and_that_backup_can_be_restored(used_site, next_version, tmp_path):
    before, former = contents(used_site.store), schema.REVISION
    next_version()
    assert (form_of(used_site.restart().store), contents(used_site.store)) == (("9000", True), before)
    (copy,) = tmp_path.rglob("crestwatch-before-upgrade-*.db")
    used_site.read(25.1)
    used_site.command("restore", copy)
    assert contents(used_site.store)["readings"] == before["readings"]
    with closing(Store.in_file(copy)) as kept:
        assert (form_of(kept), contents(kept)) == ((former, False), before)


def test_a_migration_that_fails_leaves_the_store_as_it_was(used_site, next_version, tmp_path):
    before, former = contents(used_site.store), schema.REVISION
    next_version('op.execute("DELETE FROM readings"); op.execute("SELECT * FROM nowhere")')
    with pytest.raises(UserError, match="nowhere"):
        used_site.restart()
    assert (form_of(used_site.store), contents(used_site.store)) == ((former, False), before)
    assert not list(tmp_path.rglob("crestwatch-before-upgrade-*"))


def test_no_migration_runs_without_its_backup(used_site, next_version):
    text = used_site.config_path.read_text()
    used_site.config_path.write_text(text.replace("[store]", '[store]\nbackups = "unmounted"'))
    next_version()
    with pytest.raises(UserError, match=r"store\.backups"):
        used_site.restart()
    assert not form_of(used_site.store)[1]


def test_a_newer_command_does_not_migrate_the_store_of_a_running_daemon(used_site, next_version):
    with closing(DaemonLock(used_site.store)) as lock:
        lock.hold()
        next_version()
        with pytest.raises(UserError, match="restart the daemon"):
            used_site.command("status")
    assert not form_of(used_site.store)[1]


@pytest.mark.parametrize("verb", ["run --once", "status", "backup new.db", "restore old.db"])
def test_a_store_from_a_newer_version_is_refused_untouched(used_site, verb):
    used_site.command("backup", "old.db")
    with used_site.store.write() as connection:
        connection.exec_driver_sql("UPDATE crestwatch_version SET version_num = '9000'")
    before = contents(used_site.store)
    with pytest.raises(UserError, match="newer crestwatch"):
        used_site.command(*verb.split())
    assert (form_of(used_site.store)[0], contents(used_site.store)) == ("9000", before)


def test_the_sites_own_database_is_never_taken_for_the_store(site):
    site.store_url, before = "sqlite:///site.db", (site.folder / "site.db").read_bytes()
    with pytest.raises(UserError, match="another program"):
        site.configure()
    assert (site.folder / "site.db").read_bytes() == before


def test_there_is_a_kept_store_of_todays_format():
    assert (FIXTURES / f"store-{schema.REVISION}.sql").exists()


@pytest.mark.parametrize("dump", sorted(FIXTURES.glob("store-*.sql")), ids=lambda path: path.stem)
def test_a_kept_store_opens_whole_and_its_site_goes_on(site, dump):
    with closing(sqlite3.connect(site.folder / "crestwatch.db")) as database:
        database.executescript(dump.read_text(encoding="utf-8"))
    site.configure(INSTRUMENT, LOADS)
    assert all(contents(site.store).values())
    with site.store.read() as connection:
        site.now = get_job(connection, "assess").succeeded_at
        incidents = incidents_between(connection, 0, site.now, "P1")
        timelines = [[change.type for _, change in timeline(connection, each.id)] for each in incidents]
        models = find_models(connection, standing="in force")
        assert all(stored_model(connection, model.id) for model in models)
        assert [each.kind for each in all_declarations(connection)["P1"]] == ["exclude"]
    assert sorted(model.summary["name"] for model in models) == ["hstt", "last-value"]
    assert ["opened", "resolved"] in timelines
    assert any("acknowledged" in each and each[-1] == "escalated" for each in timelines)
    assert turn(site, 1) == [("escalated", "P1", "red")]
    site.read(251.0, pace=60)
    view = site.view()
    assert (view.level, view.status.observed, view.status.unreadable) == (Level.RED, 251.0, ())
    assert view.status.expected is not None
