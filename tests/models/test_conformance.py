"""What every model must do, whatever its name."""

import json
from functools import cache

import numpy as np
import pytest

from models import simulator, storage
from models.backtest import backtest
from models.catalogue import load_fitted, model_for
from models.durations import DAY, HOUR, YEAR
from models.interface import FitError
from models.recipe import MODEL_NAMES, PRESETS
from models.record import LOAD_MEMORY, LOAD_NAMES, Loads, Record, Series

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LOADS = simulator.weather(5, seed=1)
DAM = simulator.dam_gauge(LOADS, seed=1, pace=7 * DAY).record
CUT = simulator.START + 3.5 * YEAR
LATER = DAM.readings.since(CUT)
HORIZON = 28 * DAY
FORECAST_ONLY = [n for n, r in PRESETS.items() if r.decomposition != "none" or r.correction != "none"]

every_model = pytest.mark.parametrize("name", MODEL_NAMES)
every_reference = pytest.mark.parametrize("name", [n for n in MODEL_NAMES if n not in FORECAST_ONLY])


@cache
def forecaster(name):
    return model_for(name).fit_forecaster(DAM.before(CUT), HORIZON)


@cache
def reference(name):
    return model_for(name).fit_reference(DAM.before(CUT))


def daily(values):
    return Record(Series(simulator.START + DAY * np.arange(len(values)), np.asarray(values, float)), LOADS)


def each_load(change):
    return Loads(*(change(getattr(LOADS, name)) for name in LOAD_NAMES))


def spoiled_after(series, time):
    return Series(series.times, series.values + 50 * (series.times > time))


def forecasts(fitted, record=DAM, times=LATER.times):
    return [fitted.next_reading(record, times), fitted.ahead(record, times - HORIZON, times)]


def assert_same(one, other):
    assert np.isfinite(one.predicted).all()
    for field in ("predicted", "lower", "upper"):
        np.testing.assert_allclose(getattr(one, field), getattr(other, field), rtol=0, atol=1e-6)


def assert_sound(band):
    assert np.isfinite([band.lower, band.predicted, band.upper]).all()
    assert (band.lower <= band.predicted).all() and (band.predicted <= band.upper).all()


@every_model
def test_the_next_reading_is_forecast_without_it_or_anything_later(name):
    times = LATER.times[:20]
    spoiled = Record(
        spoiled_after(DAM.readings, times[-1] - 1), each_load(lambda s: spoiled_after(s, times[-1]))
    )
    assert_same(forecaster(name).next_reading(DAM, times), forecaster(name).next_reading(spoiled, times))


@every_model
def test_a_forecast_ahead_uses_nothing_after_its_origin(name):
    origin = LATER.times[20] + DAY
    origins, times = np.full(4, origin), origin + np.array([1, 7, 14, 28]) * DAY
    spoiled = Record(spoiled_after(DAM.readings, origin), each_load(lambda s: spoiled_after(s, origin)))
    assert_same(forecaster(name).ahead(DAM, origins, times), forecaster(name).ahead(spoiled, origins, times))


@every_reference
def test_a_reference_uses_neither_later_loads_nor_ancient_ones(name):
    times = LATER.times[-20:-10]
    window = each_load(lambda s: spoiled_after(s, times[-1]).since(times[0] - LOAD_MEMORY))
    assert_same(reference(name).expect(LOADS, times), reference(name).expect(window, times))


@every_model
def test_a_trailing_window_gives_the_same_forecasts_as_the_whole_record(name):
    fitted, origin = forecaster(name), DAM.readings.times[-1]
    window = Record(DAM.readings[-fitted.memory :], each_load(lambda s: s.since(origin - LOAD_MEMORY)))
    origins, times = np.full(8, origin), origin + np.linspace(1, 28, 8) * DAY
    assert_same(fitted.ahead(DAM, origins, times), fitted.ahead(window, origins, times))
    assert_same(fitted.next_reading(DAM, times[:1]), fitted.next_reading(window, times[:1]))
    assert fitted.measures(window) == pytest.approx(fitted.measures(DAM))


@every_model
def test_a_forecaster_is_the_same_after_saving_and_loading(name):
    loaded = load_fitted(storage.save(forecaster(name)))
    assert loaded.summary == forecaster(name).summary
    assert loaded.summary.name == name and loaded.summary.scores["rmse"] > 0
    for one, other in zip(forecasts(loaded), forecasts(forecaster(name)), strict=True):
        assert_same(one, other)


@every_reference
def test_a_reference_is_the_same_after_saving_and_loading_and_its_parts_add_up(name):
    loaded = load_fitted(storage.save(reference(name)))
    band = loaded.expect(LOADS, LATER.times)
    assert_same(band, reference(name).expect(LOADS, LATER.times))
    assert len(loaded.errors) > 20 and loaded.errors.times[-1] < CUT
    if parts := loaded.parts(LOADS, LATER.times):
        np.testing.assert_allclose(sum(parts.values()), band.predicted, atol=1e-6)


@pytest.mark.parametrize("name", FORECAST_ONLY)
def test_a_model_that_needs_readings_says_why_it_is_no_reference(name):
    with pytest.raises(FitError, match="needs recent readings"):
        reference(name)


@every_model
def test_its_settings_are_plain_json_and_give_the_same_model_again(name):
    settings = json.loads(json.dumps(forecaster(name).summary.settings))
    again = model_for(name).fit_forecaster(DAM.before(CUT), HORIZON, settings=settings)
    assert again.summary.settings == settings
    for one, other in zip(forecasts(again), forecasts(forecaster(name)), strict=True):
        np.testing.assert_allclose(one.predicted, other.predicted, atol=1e-6)


@every_model
def test_bands_hold_most_readings_of_the_same_dam_in_other_weather(name):
    held = []
    for seed in range(2, 8):
        record = simulator.dam_gauge(simulator.weather(5, seed=seed), seed=1, pace=7 * DAY).record
        later = record.readings.since(CUT)
        bands = forecasts(forecaster(name), record, later.times)
        held.append([np.mean((b.lower <= later.values) & (later.values <= b.upper)) for b in bands])
    # Errors four weeks ahead overlap, so three years of history size that band only roughly.
    assert (np.mean(held, axis=0) >= [0.88, 0.8]).all()


@every_model
def test_no_model_has_skill_on_a_random_walk(name):
    walk = daily(np.random.default_rng(5).standard_normal(520).cumsum())
    result = backtest(model_for(name), walk, walk.readings.times[120])
    assert result.rmse > 0.97 * result.last_value_rmse


@pytest.mark.parametrize("name", ["auto", *PRESETS])
def test_a_learned_model_has_clear_skill_on_two_sines(name):
    steps = np.arange(260)
    noise = 0.02 * np.random.default_rng(2).standard_normal(len(steps))
    sines = Record(daily(np.sin(steps / 3.7) + 0.5 * np.sin(steps / 1.3) + noise).readings)
    result = backtest(model_for(name), sines, sines.readings.times[200])
    tuned = name == "auto" or PRESETS[name].search != "none"
    assert result.rmse < (0.6 if tuned else 0.8) * result.last_value_rmse


@every_model
def test_a_creeping_record_is_followed_out_of_the_range_that_was_learned(name):
    values = 2.0 * np.arange(120) + 0.3 * np.random.default_rng(3).standard_normal(120)
    record = Record(daily(values).readings, LOADS, "slope")
    result = backtest(model_for(name), record, record.readings.times[80])
    assert result.rmse <= (1 if name == "last-value" else 0.5) * result.last_value_rmse


@every_model
def test_48_readings_are_enough_and_the_same_seed_gives_the_same_model(name):
    record = Record(DAM.readings[:48], LOADS)
    one, other = (model_for(name).fit_forecaster(record, HORIZON, seed=4) for _ in range(2))
    for band, same in zip(forecasts(one), forecasts(other), strict=True):
        assert_sound(band)
        np.testing.assert_array_equal(band.upper, same.upper)


@every_model
@pytest.mark.parametrize("count", [0, 1, 47])
def test_a_shorter_record_is_refused_with_its_count(name, count):
    with pytest.raises(FitError, match=rf"\b{count}\b"):
        model_for(name).fit_forecaster(Record(DAM.readings[:count], LOADS), HORIZON)


_SHORT = DAM.readings[:60]
_GAPPY = simulator.START + np.r_[np.arange(30) * HOUR, 2 * YEAR + np.arange(29) * DAY, 4 * YEAR]
AWKWARD = {
    "constant": Series(_SHORT.times, np.full(60, 7.0)),
    "constant until one step": Series(_SHORT.times, 7 + 0.1 * (np.arange(60) > 56)),
    "gappy": Series(_GAPPY, _SHORT.values),
    "huge": Series(_SHORT.times, 1e12 * _SHORT.values),
    "tiny": Series(_SHORT.times, 1e-12 * _SHORT.values),
    "survey coordinates": Series(_SHORT.times, 4e6 + 1e-3 * _SHORT.values),
}


@every_model
@pytest.mark.parametrize("kind", AWKWARD)
def test_an_awkward_record_gets_a_sound_answer_or_a_clear_error(name, kind):
    readings = AWKWARD[kind]
    record, times, model = Record(readings, LOADS), readings.times[-1:] + DAY, model_for(name)
    try:
        bands = forecasts(model.fit_forecaster(record, 7 * DAY), record, times)
        if name not in FORECAST_ONLY:
            bands.append(model.fit_reference(record).expect(LOADS, times))
    except FitError as error:
        assert kind == "constant" and "never change" in str(error)
        return
    for band in bands:
        assert_sound(band)
        assert abs(band.predicted[0] - readings.values[-1]) <= 5 * np.ptp(readings.values) + 1e-20


@every_model
def test_with_no_earlier_reading_there_is_no_forecast(name):
    for record in (DAM, Record(Series(), LOADS)):
        for band in forecasts(forecaster(name), record, DAM.readings.times[:1]):
            assert np.isnan(band.predicted).all()
