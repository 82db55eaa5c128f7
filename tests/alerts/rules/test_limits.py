import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alerts.levels import Level
from alerts.rules.limits import judge_rates, judge_values, rates_a_day
from alerts.rules.loads import stale_loads
from alerts.rules.settings import RuleSettings
from models.durations import DAY, HOUR, MINUTE
from models.record import Loads, Series

SETTINGS = RuleSettings(limits={"yellow": (-10, 10), "red": (-30, 30)}, rate_limits={"orange": 5, "red": 20})
RECORDS = st.lists(st.tuples(st.floats(60, 3 * DAY), st.floats(-40, 40)), min_size=1, max_size=60).map(
    lambda rows: Series(np.cumsum([gap for gap, _ in rows]), np.array([value for _, value in rows]))
)


def series(values, pace=DAY):
    return Series(np.arange(len(values)) * pace, np.array(values, dtype=float))


@given(RECORDS)
def test_a_reading_beyond_a_limit_always_has_that_level(readings):
    levels = judge_values(readings, SETTINGS).levels
    assert (levels[np.abs(readings.values) > 10] >= Level.YELLOW).all()
    assert (levels[np.abs(readings.values) > 30] == Level.RED).all()
    assert (levels[np.abs(readings.values) < 8] == Level.NORMAL).all()


@pytest.mark.parametrize("judge", [judge_values, judge_rates])
@given(readings=RECORDS, cut=st.integers(1, 60))
def test_later_readings_change_no_earlier_level(judge, readings, cut):
    assert judge(readings[:cut], SETTINGS).levels.tolist() == judge(readings, SETTINGS).levels[:cut].tolist()


@given(readings=RECORDS, first=st.integers(0, 59))
def test_asking_only_about_the_newest_readings_gives_them_the_same_rate_levels(readings, first):
    first = min(first, len(readings) - 1)
    whole, newest = judge_rates(readings, SETTINGS), judge_rates(readings, SETTINGS, first)
    assert newest.levels[first:].tolist() == whole.levels[first:].tolist()


def test_a_reading_exactly_at_a_limit_is_within_it():
    assert judge_values(series([10, -10, 10.001]), SETTINGS).levels.tolist() == [0, 0, Level.YELLOW]


def test_noise_between_close_readings_is_no_rate():
    noisy = series(np.random.default_rng(0).normal(0, 0.3, 5000), pace=MINUTE)
    assert not judge_rates(noisy, SETTINGS).levels.any()


def test_a_jump_between_close_readings_counts_at_once():
    assert judge_rates(series([0, 0, 0, 6], pace=MINUTE), SETTINGS).levels[-1] == Level.ORANGE


@pytest.mark.parametrize("pace", [HOUR, DAY - MINUTE, DAY, 7 * DAY])
def test_a_steady_rate_is_measured_right_at_any_pace(pace):
    assert rates_a_day(series(np.arange(60) * 6 * pace / DAY, pace), DAY)[-1] == pytest.approx(6)


def test_a_load_stands_for_three_of_its_own_paces():
    loads = Loads(level=series(np.zeros(30)))
    times = np.array([-1, 10.5, 31.9, 32.1]) * DAY
    assert stale_loads(loads, ("level",), times)["level"].tolist() == [True, False, False, True]


def test_a_real_jump_just_after_a_spike_is_a_rate():
    assert judge_rates(series([0, 0, 25, 0, 25, 25, 25]), SETTINGS).levels.tolist() == [0, 0, 4, 0, 4, 4, 0]


def test_a_short_excursion_has_no_echo_a_day_later():
    levels = judge_rates(series([0] * 60 + [25, 25] + [0] * 60, HOUR), SETTINGS).levels
    assert np.flatnonzero(levels).tolist() == [60, 61]


def test_a_jump_counts_whole_though_it_crosses_where_the_day_began():
    readings = series([*np.linspace(0, 4.5, 20), -4.5], HOUR)
    assert judge_rates(readings, SETTINGS).levels[-1] == Level.ORANGE
