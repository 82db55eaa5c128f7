from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models import storage
from models.auto import Auto
from models.durations import DAY, YEAR
from models.record import Loads, Record, Series
from models.simulator import START, dam_gauge, slope_gauge, weather, with_failure, with_spike, with_step

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LOADS = weather(7, seed=2)
CUT = START + 4.5 * YEAR
HORIZON = 28 * DAY
RECORDS = {
    "dam": dam_gauge(LOADS, pace=3 * DAY).record,
    "slope": slope_gauge(LOADS, pace=3 * DAY, creep=100).record,
}
both = pytest.mark.parametrize("structure", RECORDS)


@cache
def fitted(structure):
    return Auto().fit_forecaster(RECORDS[structure].before(CUT), HORIZON)


def rmse(band, readings):
    return np.sqrt(np.mean((band.predicted - readings.values) ** 2))


def held(band, readings):
    return np.mean((band.lower <= readings.values) & (readings.values <= band.upper))


def from_newest(forecaster, record, days=(1, 3, 7, 14, 28)):
    origin = record.readings.times[-1]
    return forecaster.ahead(record, np.full(len(days), origin), origin + np.array(days) * DAY)


@both
def test_the_next_reading_is_forecast_close_to_the_noise_with_an_honest_band(structure):
    later = RECORDS[structure].readings.since(CUT)
    band = fitted(structure).next_reading(RECORDS[structure], later.times)
    assert rmse(band, later) < {"dam": 0.35, "slope": 0.8}[structure]
    assert 0.9 < held(band, later) < 0.995


@both
def test_four_weeks_ahead_it_beats_the_last_value_with_an_honest_band(structure):
    record = RECORDS[structure]
    later = record.readings.since(CUT)
    band = fitted(structure).ahead(record, later.times - HORIZON, later.times)
    last = record.readings.values[record.readings.times.searchsorted(later.times - HORIZON, "right") - 1]
    assert rmse(band, later) < 0.9 * np.sqrt(np.mean((last - later.values) ** 2))
    assert held(band, later) > 0.88


@both
def test_a_plan_that_comes_true_cuts_the_error_and_the_band(structure):
    record = RECORDS[structure]
    later = record.readings.since(CUT)[::4]
    planned = replace(record, loads=replace(LOADS, planned=LOADS))
    blind, told = (fitted(structure).ahead(r, later.times - HORIZON, later.times) for r in (record, planned))
    assert rmse(told, later) < 0.9 * rmse(blind, later)
    assert np.median(told.sigma) < np.median(blind.sigma)
    assert held(told, later) > 0.85


def test_a_planned_drawdown_is_followed_and_is_not_forgotten_when_the_plan_ends():
    record = RECORDS["dam"].before(CUT + 100 * DAY)
    plan = Series(record.readings.times[-1:] + 7 * DAY, record.loads.level.values[-1:] - 6)
    planned = replace(record, loads=replace(record.loads, planned=Loads(level=plan)))
    shift = from_newest(fitted("dam"), planned).predicted - from_newest(fitted("dam"), record).predicted
    assert shift[2] < shift[1] < shift[0] < 0
    assert shift[-1] < 0.6 * shift[2]


def test_no_level_is_foretold_above_the_record():
    forecaster, before = fitted("dam"), LOADS.before(CUT)
    top, times = before.level.values.max(), before.level.times
    filling = Series(times, top - 0.5 * (times[-1] - times) / DAY)
    record = replace(RECORDS["dam"].before(CUT), loads=replace(before, level=filling.since(CUT - 40 * DAY)))
    origins = np.full(2, times[-1])
    level = forecaster.outlook.usual(record.loads, origins, origins + np.array([7, 28]) * DAY)[:, 0]
    assert (level <= forecaster.inputs.at(record.loads, origins)[:, 0]).all()


@both
@settings(max_examples=20)
@given(row=st.integers(600, 800), size=st.sampled_from([-1e4, -60.0, 60.0, 1e4]))
def test_a_spike_is_no_speed_and_is_forgotten_once_contradicted(structure, row, size):
    record = RECORDS[structure]
    spiked = with_spike(record.readings, record.readings.times[row], size)

    def thrown(rows):
        clean, spoiled = (replace(record, readings=r[:rows]) for r in (record.readings, spiked))
        return np.abs(
            from_newest(fitted(structure), spoiled).predicted
            - from_newest(fitted(structure), clean).predicted
        )

    assert thrown(row + 1).max() < {"dam": 0.6, "slope": 1.0}[structure] * abs(size) + 20
    assert thrown(row + 2).max() < 20


@both
def test_a_step_is_followed_once_it_is_confirmed(structure):
    record = RECORDS[structure]
    stepped = replace(record, readings=with_step(record.readings, CUT + YEAR, 200))
    after = stepped.readings.since(CUT + YEAR)[2:12]
    assert rmse(fitted(structure).next_reading(stepped, after.times), after) < 5


@pytest.mark.parametrize("sign", [1, -1])
def test_a_slope_that_has_never_surged_is_followed_when_it_does(sign):
    calm = slope_gauge(LOADS).record.readings.since(CUT - YEAR)
    failing = with_failure(calm, CUT + 10 * DAY, CUT + 70 * DAY, 400)
    record = Record(Series(failing.times, sign * failing.values), LOADS, "slope")
    surge = record.readings[-25:-4]
    band = Auto().fit_forecaster(record.before(CUT), 0).next_reading(record, surge.times)
    assert rmse(band, surge) < 0.4 * np.sqrt(np.mean(np.diff(surge.values) ** 2))
    assert band.sigma[-1] > band.sigma[0]


def test_across_an_outage_steady_creep_goes_on_and_a_surge_does_not():
    days = np.arange(400)
    noise = 0.3 * np.random.default_rng(0).standard_normal(len(days))
    moved = {}
    for name, speed in {"steady": np.ones(400), "surging": 1.0 * (days % 200 > 170)}.items():
        record = Record(Series(START + days * DAY, speed.cumsum() + noise), structure="slope")
        band = Auto().fit_forecaster(record, 0).next_reading(record, record.readings.times[-1:] + 100 * DAY)
        moved[name] = band.predicted[0] - record.readings.values[-1]
    assert moved["steady"] == pytest.approx(100, rel=0.1)
    assert moved["surging"] < 15


@both
def test_the_band_follows_the_noise(structure):
    record = RECORDS[structure]
    times = record.readings.times
    noise = 2 * np.random.default_rng(1).standard_normal(len(times)) * (times > CUT + YEAR)
    noisy = replace(record, readings=Series(times, record.readings.values + noise))
    later = noisy.readings.since(CUT + 1.2 * YEAR)
    assert held(fitted(structure).next_reading(noisy, later.times), later) > 0.85


@both
@pytest.mark.parametrize("count", [1, 2, 5, 20])
def test_a_few_readings_or_loads_that_begin_late_still_give_a_sound_forecast(structure, count):
    record = RECORDS[structure]
    readings, target = record.readings[700 - count : 700], record.readings[700:701]
    late = Loads(*(series.since(readings.times[-1] - 3 * DAY) for series in LOADS.present().values()))
    for loads in (LOADS, late):
        band = fitted(structure).next_reading(Record(readings, loads, structure), target.times)
        assert rmse(band, target) < 6 and 0 < band.sigma[0] < 30


@both
def test_it_is_small_and_reports_scores_from_unseen_readings(structure):
    forecaster = fitted(structure)
    assert len(storage.save(forecaster)) < 70_000
    later = RECORDS[structure].readings.since(CUT)
    actual = rmse(forecaster.next_reading(RECORDS[structure], later.times), later)
    assert forecaster.summary.scores["rmse"] == pytest.approx(actual, rel=0.3)


def test_rain_that_shifts_a_reading_for_the_day_is_foreseen():
    steady = slope_gauge(LOADS, gaps=0, jitter=0).record
    times = steady.readings.times
    swelling = 0.4 * np.sqrt(np.interp(times, LOADS.rainfall.times, LOADS.rainfall.values))
    swollen = replace(steady, readings=Series(times, steady.readings.values + swelling))
    errors = []
    for record in (steady, swollen):
        later = record.readings.since(CUT)
        band = Auto().fit_forecaster(record.before(CUT), 0).next_reading(record, later.times)
        errors.append(rmse(band, later))
    assert errors[1] < 1.1 * errors[0]
