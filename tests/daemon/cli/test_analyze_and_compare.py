import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from daemon.cli.main import app
from daemon.errors import UserError
from models import simulator
from models.durations import DAY


@pytest.fixture
def dam(tmp_path):
    loads = simulator.weather(3)
    readings = simulator.dam_gauge(loads, pace=7 * DAY, jitter=0).record.readings
    series = {"PL $1^$": readings, "level": loads.level}
    columns = {name: pd.Series(s.values, pd.to_datetime(s.times, unit="s")) for name, s in series.items()}
    pd.DataFrame(columns).to_csv(tmp_path / "dam.csv", index_label="time")
    return [str(tmp_path / "dam.csv"), "--target", "PL $1^$", "--level", "level"]


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def test_analyze_reports_the_phase_space_and_writes_parts_that_add_up(dam, tmp_path):
    said = run("analyze", *dam, "--plot", tmp_path / "a.png", "--output", tmp_path / "a.csv")
    assert all(word in said for word in ("7 days", "delay", "dimension", "Lyapunov", "horizon"))
    parts = pd.read_csv(tmp_path / "a.csv")
    np.testing.assert_allclose(parts[["a3", "d3", "d2", "d1"]].sum(axis=1), parts["observed"], atol=1e-9)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_compare_ranks_the_models_and_says_why_one_was_not_fitted(dam, tmp_path):
    files = ["--plot", tmp_path / "c.svg", "--output", tmp_path / "c.csv"]
    said = run(
        "compare", *dam, "--from", "2017-03-01", "--model", "last-value,hstt", "--model", "appso-svm", *files
    )
    best, baseline, refusal = said.splitlines()[2:]
    rows = pd.read_csv(tmp_path / "c.csv")
    errors = rows["observed"] - rows["appso-svm"]
    rmse, relative = np.sqrt(np.mean(errors**2)), 100 * errors / rows["observed"]
    naive = np.sqrt(np.mean((rows["observed"] - rows["last-value"]) ** 2))
    spread = [errors.std(ddof=0), 1 - rmse**2 / rows["observed"].var(ddof=0), 1 - rmse / naive]
    expected = [rmse, errors.abs().mean(), relative.abs().mean(), relative.mean(), *spread]
    assert [float(cell) for cell in best.split()[1:8]] == pytest.approx(expected, rel=5e-3)
    assert baseline.startswith("last-value") and refusal.startswith("hstt was not fitted: hstt needs")
    assert "whole.next" in (tmp_path / "c.svg").read_text()


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (["--from", "2017-03-01", "--model", "svn"], "--model"),
        (["--from", "2015-03-01", "--model", "hst,svm"], "at least 48"),
        (["--from", "2017-03-01", "--model", "hst", "--plot", "plot.docx"], "--plot"),
    ],
)
def test_compare_names_what_is_wrong(dam, extra, cause):
    with pytest.raises(UserError, match=cause):
        run("compare", *dam, *extra)
