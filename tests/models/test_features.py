import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.durations import DAY, YEAR
from models.features import antecedent_rain, lagged, last_known, season
from models.record import LOAD_MEMORY, Loads, Series
from models.simulator import weather

CONSTANTS = (0.0, 3 * DAY, 200 * DAY)


def everything(loads, times):
    return np.column_stack(
        [
            last_known(loads.level, times),
            lagged(loads, "temperature", CONSTANTS, times),
            antecedent_rain(loads, CONSTANTS, times),
        ]
    )


def test_the_last_known_value_includes_a_row_at_that_very_time():
    series = Series(np.array([10.0, 20.0]), np.array([1.0, 2.0]))
    np.testing.assert_array_equal(last_known(series, np.array([9.0, 10, 19, 20, 99])), [np.nan, 1, 1, 2, 2])


@pytest.mark.parametrize("loads", [Loads(), weather(1)])
def test_nothing_is_known_before_a_load_begins(loads):
    assert np.isnan(everything(loads, np.array([0.0]))).all()


def test_a_lag_follows_a_step_exponentially_however_uneven_the_rows():
    times = np.append(np.arange(-100, 1), [0.1, 2, 2.5, 9]) * DAY
    loads = Loads(level=Series(times, (times > 0) * 1.0))
    after = times[-4:]
    np.testing.assert_allclose(lagged(loads, "level", (3 * DAY,), after)[:, 0], 1 - np.exp(-after / DAY / 3))


@given(st.integers(1, 300), st.integers(0, 5))
def test_later_rows_change_nothing(day, seed):
    rng = np.random.default_rng(seed)
    loads = Loads(*(series[rng.random(len(series)) < 0.6] for series in weather(1).present().values()))
    cut = loads.level.times[0] + day * DAY
    times = np.linspace(cut - 30 * DAY, cut - 1, 20)
    np.testing.assert_allclose(everything(loads.before(cut), times), everything(loads, times), atol=1e-12)


def test_loads_older_than_the_memory_change_nothing():
    loads = weather(8)
    now = loads.level.times[-1:]
    recent = Loads(*(series.since(now[0] - LOAD_MEMORY) for series in loads.present().values()))
    np.testing.assert_allclose(everything(recent, now), everything(loads, now), atol=1e-9)


def test_a_dead_rain_gauge_is_not_dry_weather():
    days = np.append(np.arange(100.0), np.arange(160, 170))
    loads = Loads(rainfall=Series(days * DAY, np.full(len(days), 4.0)))
    during_and_after = np.array([130, 160, 165, 400]) * DAY
    np.testing.assert_allclose(antecedent_rain(loads, CONSTANTS, during_and_after), 4)


def test_a_storm_just_before_an_outage_does_not_last_for_ever():
    loads = Loads(rainfall=Series(np.arange(101) * DAY, np.append(np.zeros(100), 100)))
    assert antecedent_rain(loads, (3 * DAY,), np.array([200 * DAY]))[0, 0] == pytest.approx(1)


def test_the_season_repeats_each_year():
    np.testing.assert_allclose(season(np.array([5 * DAY])), season(np.array([5 * DAY + 7 * YEAR])))
