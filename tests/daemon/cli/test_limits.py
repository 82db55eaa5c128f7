import tomllib

import pandas as pd
import pytest
from typer.testing import CliRunner

from daemon.cli.main import app
from daemon.config.instruments import Instrument
from daemon.errors import UserError
from models.durations import DAY, YEAR
from models.simulator import START, dam_gauge, slope_gauge, weather, with_spike

LOADS = weather(6)
DAM = dam_gauge(LOADS, pace=7 * DAY, jitter=0).record.readings
LOAD_FLAGS = ["--level", "level", "--temperature", "temperature", "--model", "hstt"]


def proposal(tmp_path, readings, *flags, shift=0.0):
    columns = {"P1": pd.Series(readings.values + shift, readings.times)}
    columns |= {name: pd.Series(load.values, load.times) for name, load in LOADS.present().items()}
    table = pd.DataFrame(columns)
    table.set_axis(pd.to_datetime(table.index, unit="s")).to_csv(tmp_path / "site.csv", index_label="time")
    arguments = ["limits", str(tmp_path / "site.csv"), "--target", "P1", *flags]
    text = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    return Instrument.model_validate(tomllib.loads(text)["instruments"][0]), text


@pytest.mark.parametrize("shift", [0, 4_512_345])
def test_the_proposal_is_valid_config_that_holds_the_history_closely(tmp_path, shift):
    instrument, text = proposal(tmp_path, with_spike(DAM, START + YEAR, 900), *LOAD_FLAGS, shift=shift)
    low, high = (bound - shift for bound in instrument.limits["yellow"])
    assert DAM.values.min() - 4 < low < DAM.values.min()
    assert DAM.values.max() < high < DAM.values.max() + 4
    assert 0 < instrument.rate_limits["yellow"] < instrument.rate_limits["orange"] < 5
    assert "# limits = { yellow" in text
    assert "a drift of" in text


def test_a_short_period_says_why_it_has_no_annual_extremes(tmp_path):
    _, text = proposal(tmp_path, DAM, *LOAD_FLAGS, "--since", "2016-01-01", "--until", "2019-01-01")
    assert "needs 5 whole years of readings, and there are 3" in text


def test_a_slope_gets_only_rate_limits(tmp_path):
    instrument, _ = proposal(tmp_path, slope_gauge(LOADS, jitter=0).record.readings, "--structure", "slope")
    assert instrument.rate_limits
    assert not instrument.limits


def test_a_period_with_no_readings_is_refused(tmp_path):
    with pytest.raises(UserError, match="P1: it has 0 readings"):
        proposal(tmp_path, DAM, *LOAD_FLAGS, "--since", "2040-01-01")
