import sqlite3
from contextlib import closing

import pytest
from typer.testing import CliRunner

from daemon.cli.main import app
from daemon.errors import UserError

TABLE = "time,PL-1 (mm),RWL\n2021-03-15 08:00,1.5,230\n2021-03-16 08:00,ERR,231\n"


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.toml").write_text('[site]\ntimezone = "Asia/Shanghai"\n[loads]\nlevel = "RWL"\n')
    (tmp_path / "a.csv").write_text(TABLE)
    return tmp_path


def run(*arguments):
    result = CliRunner().invoke(app, ["import", *arguments], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def stored(sql=None):
    with closing(sqlite3.connect("crestwatch.db")) as store:
        return store.execute(sql).fetchall() if sql else list(store.iterdump())


def test_a_preview_shows_the_readings_and_creates_no_store(site):
    lines = [line.split() for line in run("a.csv", "--dry-run").splitlines()]
    assert ["RWL", "2", "2021-03-15", "08:00", "2021-03-16", "08:00", "230", "231", "load"] in lines
    assert not (site / "crestwatch.db").exists()


def test_importing_twice_changes_nothing_even_where_files_disagree(site):
    (site / "b.csv").write_text(TABLE.replace("230", "229") + "never,1,2\n")
    assert "4 new" in run("a.csv", "b.csv")
    before = stored()
    assert "0 new, 0 corrected, 4 already stored" in run("a.csv", "b.csv")
    assert stored() == before
    assert stored("SELECT time, value FROM readings WHERE value BETWEEN 229 AND 230") == [(1615766400, 229)]


def test_a_preview_counts_the_corrections_that_the_import_then_makes(site):
    run("a.csv")
    (site / "a.csv").write_text(TABLE.replace("230", "229") + "2021-03-17 08:00,2,\n")
    before = stored()
    assert "1 new, 1 corrected, 3 already stored" in run("a.csv", "--dry-run")
    assert stored() == before
    assert "1 new, 1 corrected, 3 already stored" in run("a.csv")
    assert stored("SELECT old_value FROM corrections") == [(230,)]


def test_unreadable_and_misdated_rows_are_shown_and_kept(site):
    (site / "a.csv").write_text(TABLE + "never,1,2\n9999-12-31 23:00,1,\n")
    text = run("a.csv")
    assert "a.csv line 4" in text
    assert "ahead of our clock" in text
    assert stored("SELECT count(*) FROM rejects") == [(2,)]


def test_one_unreadable_file_stops_the_import_before_anything_is_stored(site):
    with pytest.raises(UserError, match=r"b\.csv: No such file"):
        run("a.csv", "b.csv")
    assert not (site / "crestwatch.db").exists()


def test_names_in_another_case_join_the_instruments_that_the_site_knows(site):
    (site / "b.csv").write_text(TABLE.lower().replace("03-1", "04-1"))
    run("a.csv")
    run("b.csv")
    assert stored("SELECT name FROM series ORDER BY name") == [("PL-1",), ("RWL",)]


def test_importing_again_with_a_missing_code_withdraws_its_values(site):
    (site / "a.csv").write_text("sent,read,RWL\n2021-03-16,2021-03-15,1000000\n")
    run("a.csv", "--time-column", "read")
    run("a.csv", "--time-column", "read", "--missing", "1000000")
    assert stored("SELECT value, fault FROM readings") == [(None, "missing code")]


def test_a_file_that_begins_in_the_repeated_autumn_hour_is_pointed_out_unless_it_gives_offsets(site):
    (site / "a.csv").write_text("time,RWL\n2020-10-25 02:30,1\n")
    (site / "b.csv").write_text("time,RWL\n2020-10-25 02:30+02:00,1\n")
    text = run("a.csv", "b.csv", "--timezone", "Europe/Paris", "--dry-run")
    assert "a.csv: It begins in the hour" in text
    assert "b.csv: It begins in the hour" not in text
