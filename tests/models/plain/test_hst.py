from dataclasses import replace

import numpy as np
import pytest

from models import simulator
from models.backtest import backtest
from models.catalogue import model_for
from models.durations import DAY, YEAR
from models.interface import FitError
from models.record import Loads, Record, Series

LOADS = simulator.weather(6, seed=2)
GAUGE = simulator.dam_gauge(LOADS, seed=2, pace=3 * DAY, creep=0.8)
CUT = simulator.START + 5 * YEAR
HST, HSTT = model_for("hst"), model_for("hstt")


def test_hst_agrees_with_a_textbook_least_squares_fit():
    readings = GAUGE.record.readings
    head = (LOADS.level.values[LOADS.level.times.searchsorted(readings.times, "right") - 1] - 220) / 20
    years = (readings.times - simulator.START) / YEAR
    waves = [wave(2 * np.pi * k * years) for k in (1, 2) for wave in (np.sin, np.cos)]
    table = np.column_stack([np.vander(head, 5), *waves, years])
    expected = table @ np.linalg.lstsq(table, readings.values)[0]
    predicted = HST.fit_reference(GAUGE.record).expect(LOADS, readings.times).predicted
    np.testing.assert_allclose(predicted, expected, atol=1e-6)


def test_hstt_recovers_the_true_parts_and_the_creep():
    reference = HSTT.fit_reference(GAUGE.record)
    parts = reference.parts(LOADS, GAUGE.record.readings.times)
    for name in ("level", "thermal", "irreversible"):
        assert np.std(parts[name] - GAUGE.parts[name]) < 0.1 * np.std(GAUGE.parts[name])
    rate, error = reference.irreversible_rate
    assert abs(rate - 0.8) < 3 * error < 0.2


def test_the_air_temperature_makes_a_better_reference():
    plain, thermal = (backtest(model, GAUGE.record, CUT, "reference").rmse for model in (HST, HSTT))
    assert thermal < 0.6 * plain


def test_hstt_without_a_temperature_says_so_while_hst_makes_do_without_any_load():
    bare = Record(GAUGE.record.readings)
    with pytest.raises(FitError, match="air temperature"):
        HSTT.fit_reference(bare)
    summary = HST.fit_reference(bare).summary
    assert summary.loads == () and "no level" in summary.notes[0]


def test_a_load_that_began_recently_is_left_out_rather_than_the_older_readings():
    reference = HST.fit_reference(Record(GAUGE.record.readings, Loads(LOADS.level.since(CUT))))
    assert reference.summary.loads == () and "spans too few" in reference.summary.notes[0]


def test_a_level_never_seen_is_marked_and_the_curve_goes_on_straight():
    times = CUT + DAY * np.arange(3)
    flood = Loads(Series(times, LOADS.level.values.max() + np.array([5.0, 10, 15])))
    reference = HST.fit_reference(GAUGE.record)
    assert reference.expect(flood, times).outside.all()
    assert np.diff(reference.parts(flood, times)["level"], 2) == pytest.approx(0, abs=1e-9)


def test_a_forecast_follows_the_planned_level():
    known = GAUGE.record.before(CUT)
    forecaster = HST.fit_forecaster(known, 28 * DAY)
    plan = Loads(Series(np.array([CUT + 10 * DAY]), known.loads.level.values[-1:] + 5))
    planned = replace(known, loads=replace(known.loads, planned=plan))
    origins, times = np.full(2, CUT), CUT + np.array([5, 20]) * DAY
    change = (
        forecaster.ahead(planned, origins, times).predicted
        - forecaster.ahead(known, origins, times).predicted
    )
    assert change[0] == 0 and change[1] > 1


def test_the_last_values_band_grows_like_a_random_walk():
    walk = Series(DAY * np.arange(4000.0), np.random.default_rng(0).standard_normal(4000).cumsum())
    forecaster = model_for("last-value").fit_forecaster(Record(walk), 16 * DAY)
    steps = np.array([1, 4, 16, 64])
    band = forecaster.ahead(Record(walk), np.full(4, walk.times[-1]), walk.times[-1] + steps * DAY)
    np.testing.assert_allclose(band.sigma, np.sqrt(steps), rtol=0.2)
