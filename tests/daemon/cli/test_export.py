from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

from alerts.findings import Finding
from alerts.incidents.incident import Incident
from alerts.levels import Level
from alerts.rules.baselines import fit_baseline
from daemon.cli import spreadsheets
from daemon.cli.main import app
from daemon.config.loading import load_config
from daemon.errors import UserError
from daemon.store.database import open_store
from daemon.store.incidents import put_incident
from daemon.store.models import ModelRow, add_model
from daemon.store.series import current_roster, series_id
from daemon.training.recipes import Recipes
from models.catalogue import model_for
from models.durations import DAY
from models.record import Record
from models.simulator import dam_gauge, weather
from models.storage import save

FORMULA = "=HYPERLINK(A1)"
CONFIG = '[site]\ntimezone = "Europe/Paris"\n[[instruments]]\nid = "P*"\nunit = "mm"\nscale = 2\n'


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config.toml").write_text(CONFIG)
    Path("in.csv").write_text(
        f"time,测点一,{FORMULA}\n2020-10-25 02:30,-1.5,3\n2020-10-25 02:30,0.1,ERR\n", encoding="utf-8"
    )
    run("import", "in.csv")


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_exported_readings_import_again_unchanged(name):
    run("export", "readings", "--output", name, "--instrument", "测*")
    assert "0 new, 0 corrected, 2 already stored" in run("import", name)


def test_text_in_a_csv_file_cannot_run_as_a_formula():
    run("export", "--output", "out.csv")
    table = pd.read_csv("out.csv", keep_default_na=False)
    assert table.iloc[1].tolist() == ["2020-10-25T02:30:00+01:00", "'" + FORMULA, "", "text 'ERR'"]
    assert table["value"][2] == "-1.5"


def test_a_workbook_has_a_sheet_of_each_and_its_text_stays_text():
    found = {FORMULA: (Finding("limit", Level.RED, "=1+1\x07"),)}
    with open_store(load_config(Path("config.toml"))) as store, store.write() as connection:
        put_incident(
            connection, Incident("structure", "readings", FORMULA, Level.RED, 9e8, found, 9e8, 9e8), 9e8
        )
    run("export", "--output", "out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    assert book.sheetnames == ["readings", "expected", "incidents"]
    cells = book["readings"]["B2"], book["incidents"]["D2"], book["incidents"]["I2"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(FORMULA, "s"), ("red", "s"), ("=1+1 ", "s")]


def test_expected_values_come_from_the_reference_in_force():
    readings = dam_gauge(weather(4), pace=7 * DAY, jitter=0).record.readings
    pd.DataFrame({"time": readings.times, "P1": readings.values / 2}).to_csv("in.csv", index=False)
    run("import", "in.csv")
    baseline = fit_baseline(Record(readings), model_for("hst"))
    config = load_config(Path("config.toml"))
    with open_store(config) as store, store.write() as connection:
        recipe = Recipes(current_roster(connection, config).instrument("P1")).of("reference", {}, 0)
        row = ModelRow(series_id(connection, "P1"), "reference", "in force", recipe, 0, 0, 0, 0, True, {})
        add_model(connection, row, save(baseline))
    since, until = (pd.Timestamp(readings.times[at], unit="s", tz="UTC").isoformat() for at in (100, 110))
    run("export", "expected", "--output", "out.csv", "--since", since, "--until", until)
    table, wanted = pd.read_csv("out.csv"), readings[100:110]
    np.testing.assert_allclose(table["observed"], wanted.values)
    np.testing.assert_allclose(table["upper"], baseline.expect(Record(readings).loads, wanted.times).upper)
    assert table["upper"].notna().all()


def test_an_export_that_fails_leaves_the_earlier_file(monkeypatch):
    monkeypatch.setattr(spreadsheets, "ROWS_IN_A_SHEET", 2)
    Path("out.xlsx").write_text("earlier")
    with pytest.raises(UserError, match=r"write a \.csv file"):
        run("export", "--output", "out.xlsx")
    assert Path("out.xlsx").read_text() == "earlier"
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-o", "out.txt"], "must end in"),
        (["-o", "out.csv", "--since", "2021-01-01", "--until", "2020-01-01"], "must come before"),
        (["-o", "nowhere/out.xlsx"], "cannot write"),
        (["-o", "out.csv", "--instrument", "Q*"], "nothing in the store matches"),
    ],
)
def test_a_mistake_is_named(flags, cause):
    with pytest.raises(UserError, match=cause):
        run("export", *flags)
