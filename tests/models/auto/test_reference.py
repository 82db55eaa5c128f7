from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models import storage
from models.auto import Auto
from models.durations import DAY, HOUR, YEAR
from models.record import Loads, Record, Series
from models.simulator import START, dam_gauge, weather, with_drift, with_spike, with_step

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LOADS = weather(9, seed=3)
CUT = START + 5 * YEAR


@cache
def fitted(seed=0, creep=0.0):
    gauge = dam_gauge(LOADS, seed=seed, pace=4 * DAY, creep=creep)
    return gauge, Auto().fit_reference(gauge.record.before(CUT))


def later_error(reference, record, cut=CUT):
    later = record.readings.since(cut)
    return np.sqrt(np.mean((reference.expect(record.loads, later.times).predicted - later.values) ** 2))


def with_level(change):
    return replace(LOADS, level=Series(LOADS.level.times, change(LOADS.level.times, LOADS.level.values)))


@pytest.mark.parametrize("seed", range(3))
def test_each_part_is_close_to_the_true_one(seed):
    gauge, reference = fitted(seed, creep=0.5)
    times = gauge.record.readings.times
    settled = (times > START + YEAR) & (times < CUT)
    for name, part in reference.parts(LOADS, times[settled]).items():
        assert np.std(part - gauge.parts[name][settled]) < gauge.noise, name


@pytest.mark.parametrize("creep", [0.0, 0.5, -2.0])
def test_the_irreversible_rate_is_found_within_its_error_and_is_carried_on(creep):
    gauge, reference = fitted(1, creep)
    rate, error = reference.irreversible_rate
    assert abs(rate - creep) < max(3 * error, 0.02) and error < 0.2
    assert later_error(reference, gauge.record) < 1.5 * gauge.noise


def test_the_band_holds_about_95_percent_for_four_years_and_widens_with_age():
    held = []
    for seed in range(3):
        gauge, reference = fitted(seed, creep=0.5)
        later = gauge.record.readings.since(CUT)
        band = reference.expect(LOADS, later.times)
        held.append(np.mean((band.lower <= later.values) & (later.values <= band.upper)))
        assert np.median(band.sigma[-90:]) > np.median(band.sigma[:90])
    assert 0.92 < np.mean(held) < 0.995


def test_a_trend_seen_for_months_is_not_followed_for_decades():
    readings = dam_gauge(LOADS, creep=10).record.readings.before(START + YEAR / 2)
    reference = Auto().fit_reference(Record(readings, LOADS))
    soon, late = reference.parts(LOADS, START + np.array([3, 30]) * YEAR)["irreversible"]
    assert soon == late


def test_a_record_flood_is_named_and_widens_the_band_without_inventing_or_hiding_a_change():
    _, reference = fitted()
    peak, top = CUT + YEAR / 2, LOADS.level.before(CUT).values.max()
    flood = with_level(lambda t, h: h + (top + 4 - h) * np.exp(-(((t - peak) / (30 * DAY)) ** 2)))
    near = dam_gauge(flood, pace=4 * DAY).record.readings.since(peak - 8 * DAY).before(peak + 8 * DAY)
    band, usual = reference.expect(flood, near.times), reference.expect(LOADS, near.times)
    assert band.outside.all() and not reference.expect(LOADS, reference.errors.times).outside.any()
    assert band.sigma.min() > 2 * usual.sigma.min()
    assert (np.abs(near.values - band.predicted) < 2 * band.sigma).all()
    assert (near.values + 12 > band.upper).all()


@settings(max_examples=5)
@given(st.floats(0.5, 4.5), st.sampled_from([8.0, -30.0, 1e6]), st.sampled_from([5.0, -40.0]))
def test_spikes_a_step_and_a_gap_do_not_spoil_the_fit(year, spike, step):
    gauge, clean = fitted()
    readings = with_step(gauge.record.readings, START + year * YEAR, step)
    for at in (0.3, 2.25, 4.9):
        readings = with_spike(readings, START + at * YEAR, spike)
    record = Record(readings[np.abs(readings.times - START - 3.3 * YEAR) > 40 * DAY], LOADS)
    reference = Auto().fit_reference(record.before(CUT))
    assert later_error(reference, record) < 1.5 * later_error(clean, gauge.record)
    assert any("1 step" in note for note in reference.summary.notes)
    assert np.abs(reference.errors.values).max() < 3


def test_its_past_errors_show_a_drift_that_the_earlier_fits_had_not_seen():
    gauge, steady = fitted()
    drifting = with_drift(gauge.record.readings, CUT - 0.7 * YEAR, 3.0)
    errors = Auto().fit_reference(Record(drifting.before(CUT), LOADS)).errors
    assert errors.values[-10:].mean() > 1 > abs(steady.errors.values[-10:].mean())


@pytest.mark.parametrize("names", [(), ("level",), ("temperature",), ("rainfall",), ("level", "rainfall")])
def test_any_load_may_be_missing(names):
    record = Record(fitted()[0].record.readings, Loads(**{name: getattr(LOADS, name) for name in names}))
    reference = Auto().fit_reference(record.before(CUT))
    assert reference.summary.loads == names
    assert later_error(reference, record) < record.readings.values.std()


def test_a_load_that_is_stuck_or_began_too_late_is_left_out_with_a_note():
    loads = replace(with_level(lambda t, h: 0 * h + 200), rainfall=LOADS.rainfall.since(CUT - YEAR))
    summary = Auto().fit_reference(Record(fitted()[0].record.readings.before(CUT), loads)).summary
    assert summary.loads == ("temperature",)
    assert "level is left out: it never changed" in summary.notes
    assert any(note.startswith("rainfall is left out") for note in summary.notes)


def test_without_a_load_that_it_needs_it_expects_nothing():
    band = fitted()[1].expect(replace(LOADS, level=Series()), np.array([CUT]))
    assert np.isnan(band.predicted).all() and not band.outside.any()


def test_48_monthly_readings_are_enough():
    gauge = dam_gauge(LOADS, pace=30 * DAY, gaps=0)
    cut = gauge.record.readings.times[48]
    assert later_error(Auto().fit_reference(gauge.record.before(cut)), gauge.record, cut) < 2 * gauge.noise


def test_years_of_hourly_readings_give_a_small_and_close_model():
    gauge = dam_gauge(weather(4, pace=HOUR), pace=HOUR)
    cut = START + 3 * YEAR
    reference = Auto().fit_reference(gauge.record.before(cut))
    assert later_error(reference, gauge.record, cut) < 1.3 * gauge.noise
    assert len(storage.save(reference)) < 70_000


def test_a_dam_with_no_trend_is_not_known_to_have_none_better_than_its_noise_allows():
    for seed in range(3):
        record = dam_gauge(weather(5), seed=seed).record
        years = record.readings.times / YEAR
        white_noise_alone = 0.3 / np.sqrt(len(years) * years.var())
        assert Auto().fit_reference(record).irreversible_rate[1] > white_noise_alone
