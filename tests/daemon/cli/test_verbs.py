import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

from daemon.cli.main import app
from daemon.errors import UserError
from models import simulator
from tests.support.site import LIMITS, LOADS, QUICK_MODELS, simulated_dam

ON_A_DAM = [
    "--target",
    "P1",
    "--from",
    "2018-06-01",
    "--level",
    "RWL",
    "--temperature",
    "AIR",
    "--model",
    "hstt",
]


def crestwatch(*words):
    result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture
def table():
    series = simulated_dam(years=4, pace=7 * 86400)
    columns = {name: pd.Series(s.values, pd.to_datetime(s.times, unit="s")) for name, s in series.items()}
    return pd.DataFrame(columns).rename_axis("time")


def rows_from(verb, table, folder, *more):
    table.to_csv(folder / "dam.csv")
    crestwatch(verb, folder / "dam.csv", *ON_A_DAM, "--output", folder / "result.csv", *more)
    return pd.read_csv(folder / "result.csv")


def test_what_init_writes_works_as_it_stands(tmp_path):
    config = tmp_path / "config.toml"
    crestwatch("init", "--config", config)
    assert "is sound" in crestwatch("check", "--config", config)
    assert not (tmp_path / "crestwatch.db").exists()
    (tmp_path / "inbox" / "readings.csv").write_text("time,P1\n2020-01-01,1.5\n2020-01-02,1.75\n")
    crestwatch("run", "--once", "--config", config)
    assert "1.75" in crestwatch("status", "--config", config)
    with pytest.raises(UserError, match="already exists"):
        crestwatch("init", "--config", config)


def test_check_sends_a_test_notice_only_when_asked(site):
    site.configure().history()
    site.command("check")
    assert site.heard() == []
    site.command("check", "--send-test")
    assert site.heard() == [("test", None, None)]


@pytest.mark.parametrize("verb", [["check"], ["run", "--once"]])
def test_a_pattern_that_matches_nothing_and_a_missing_column_are_named(site, verb):
    site.configure(pattern="PL-*").history().stop()
    with pytest.raises(
        UserError, match=r"instruments\[1\].id: the pattern 'PL-\*' matches nothing; there are P1"
    ):
        site.command(*verb)
    site.config_path.write_text(
        site.config_path.read_text().replace('"ts"', '"stamp"').replace("scada", "new")
    )
    with pytest.raises(UserError, match=r"columns\.time"):
        site.command(*verb)


def test_an_error_is_one_line_with_no_traceback(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "daemon", "run"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "config.toml: no such file" in done.stderr


@pytest.mark.parametrize("words", [["--help"], ["status"], ["acknowledge", "1"]])
def test_the_light_verbs_load_no_numeric_library(site, words):
    site.configure().history(values=[0, 25]).cycle()
    command = [sys.executable, "-X", "importtime", "-m", "daemon", *words]
    done = subprocess.run(command, cwd=site.folder, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "scipy", "matplotlib"}
    assert ("pydantic" in loaded) == (words != ["--help"])


def test_status_shows_the_markov_state_of_a_forecaster_that_has_one(site):
    site.configure('reference = "hstt"\nmodel = "svm-mc"', LOADS)
    site.play(simulated_dam(years=2, pace=3 * 86400), simulator.START + 700 * 86400, every=1e9, train=True)
    measures = site.view().status.measures
    assert sum(measures[f"markov_next_{state}"] for state in range(1, 5)) == pytest.approx(1)
    assert f"{measures['markov_state']:.0f} ({measures['markov_next_1']:.0%} " in site.command("status")


@pytest.mark.parametrize("how", [["--mode", "reference"], [], ["--horizon", "28d"]])
def test_backtest_gives_a_row_for_each_reading_and_never_looks_ahead(table, tmp_path, how):
    rows = rows_from("backtest", table, tmp_path, *how)
    assert list(rows)[:5] == ["time", "observed", "predicted", "lower", "upper"]
    assert rows["observed"].tolist() == pytest.approx(table["P1"].dropna()["2018-06-01":].tolist())
    assert rows["observed"].between(rows["lower"], rows["upper"]).mean() > 0.8
    table.loc["2018-10-01":] += 50
    changed = rows_from("backtest", table, tmp_path, *how)
    earlier = rows["time"] < "2018-10-01"
    pd.testing.assert_frame_equal(changed[earlier], rows[earlier])


def test_replay_gives_the_level_at_each_reading(table, tmp_path):
    table.loc["2018-10-01":, "P1"] += 10
    rows = rows_from("replay", table, tmp_path)
    assert list(rows)[:6] == ["time", "observed", "level", "rules", "failure_earliest", "failure_latest"]
    assert set(rows["level"][rows["time"] < "2018-10-01"]) <= {"normal", "blue"}
    assert (rows["level"].iloc[-1], "residual" in rows["rules"].iloc[-1]) == ("orange", True)


def test_backtest_and_replay_take_a_stored_instrument_with_its_settings(site):
    site.configure(f"{QUICK_MODELS}\n{LIMITS}", LOADS).play(simulated_dam(), simulator.START + 1e8, every=1e9)
    assert "P1: last-value forecast" in site.command("backtest", "--target", "P1", "--from", "2018-01-01")
    assert "yellow limit" in site.command("replay", "--target", "P1", "--from", "2017-01-01")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--target", "P9"], "--target: .* has no values of 'P9'; it has"),
        (["--from", "June"], "'June' is not a time"),
        (["--from", "2030-01-01"], "no reading to test on"),
        (["--from", "2015-02-01"], "P1: .*readings"),
        (["--model", "magic"], "--model: there is no model"),
        (["--horizon", "long"], "--horizon: 'long' is not a duration"),
    ],
)
def test_backtest_says_what_is_wrong(table, tmp_path, more, message):
    with pytest.raises(UserError, match=message):
        rows_from("backtest", table, tmp_path, *more)


def test_check_names_the_instruments_whose_red_would_reach_nobody(site):
    site.configure(channel='groups = ["left"]', more='[[instruments]]\nid = "P1"\ngroup = "left"')
    assert "would reach nobody" not in site.history("P1").command("check")
    assert "would reach nobody: P2" in site.history("P2").command("check")


def test_check_does_not_claim_to_have_reached_a_chat_service(site):
    chat = f'[[channels]]\nname = "chat"\nkind = "apprise"\nurls = "json://127.0.0.1:{site.receiver.port}"'
    assert "channel chat: only --send-test" in site.configure(more=chat).history().command("check")


def test_a_source_that_has_left_the_config_blinds_no_instrument(site):
    site.configure().history().cycle().sql("ALTER TABLE readings RENAME TO moved")
    assert not site.cycle().view().reporting
    text = site.config_path.read_text()
    site.config_path.write_text(text.replace('"scada"', '"new"').replace('"readings"', '"moved"'))
    assert site.restart().cycle().view().reporting


def test_a_name_cannot_steer_the_terminal_from_its_status(site):
    site.configure().history("P\x1b[2J").cycle()
    assert "\x1b" not in site.command("status", "P\x1b[2J")


def test_a_result_is_never_written_over_the_readings(table, tmp_path):
    with pytest.raises(UserError, match=r"--output: .* holds the readings"):
        rows_from("backtest", table, tmp_path, "--output", tmp_path / "dam.csv")
    assert "P1" in pd.read_csv(tmp_path / "dam.csv")


def test_with_no_file_a_record_comes_from_the_usual_config(site, monkeypatch):
    site.configure(f"{QUICK_MODELS}\n{LIMITS}").history(values=[0, 0.1, 0.3] * 40).cycle()
    monkeypatch.setenv("CRESTWATCH_CONFIG", str(site.config_path))
    assert "P1: last-value" in crestwatch("backtest", "--target", "P1", "--from", "2014-12-20")


def test_the_demo_refuses_a_port_in_use_before_it_trains(webhook_receiver, tmp_path):
    with pytest.raises(UserError, match="--listen: cannot listen"):
        crestwatch("demo", "--folder", tmp_path / "demo", "--listen", f"127.0.0.1:{webhook_receiver.port}")
    assert not (tmp_path / "demo" / "crestwatch.db").exists()


def test_excluding_readings_that_are_still_to_come_says_how_long_nothing_will_be_watched(site):
    site.configure().history().cycle()
    words = "declare", "exclude", "P1", "--from", "2014-12-20", "--why", "Flooded"
    assert "Until then" not in site.command(*words, "--to", "2014-12-22")
    assert "to 2041-12-22 00:00.\nUntil then, no reading of P1 can raise" in site.command(
        *words, "--to", "2041-12-22"
    )
