import numpy as np
import pytest
from scipy.stats import gumbel_r

from models.durations import DAY, YEAR
from models.interface import FitError
from models.limit_proposals import despiked, rate_limits, small_probability_ranges, standard_error_ranges
from models.record import Series


def weekly_noise(years, seed=0):
    times = np.arange(0, years * YEAR, 7 * DAY)
    return Series(times, np.random.default_rng(seed).gumbel(size=len(times)))


def test_the_tails_of_annual_maxima_are_those_of_the_true_distribution():
    ranges = small_probability_ranges(weekly_noise(1000))
    annual = gumbel_r(loc=np.log(YEAR / (7 * DAY)))
    assert ranges.yellow[1] == pytest.approx(annual.ppf(0.95), abs=0.3)
    assert ranges.orange[1] == pytest.approx(annual.ppf(0.99), abs=0.4)
    assert ranges.orange[0] < ranges.yellow[0] < -1.5


def test_a_year_with_a_long_gap_is_not_a_whole_year():
    readings = weekly_noise(5)
    small_probability_ranges(readings)
    with pytest.raises(FitError, match="there are 4"):
        small_probability_ranges(readings[np.abs(readings.times - 2.5 * YEAR) > 0.2 * YEAR])


def test_the_bands_lie_two_and_three_standard_errors_beyond_the_reference():
    predicted = np.array([-10, np.nan, 0, 20])
    ranges = standard_error_ranges(Series(np.arange(4.0), np.array([-10.5, 3, 0, 20])), predicted, 1.0)
    assert (ranges.yellow, ranges.orange) == ((-12, 22), (-13, 23))


def test_the_bands_hold_every_reading_even_where_the_reference_missed_it():
    ranges = standard_error_ranges(Series(np.arange(2.0), np.array([0, 50.0])), np.zeros(2), 1.0)
    assert ranges.yellow[1] > 50


def test_a_spike_is_replaced_and_a_step_is_kept():
    readings = weekly_noise(3)
    readings.values[100:] += 50
    spiked = Series(readings.times, readings.values + 900 * (np.arange(len(readings)) == 40))
    cleaned = despiked(spiked).values
    assert abs(cleaned[40]) < 10
    np.testing.assert_array_equal(np.delete(cleaned, 40), np.delete(readings.values, 40))


@pytest.mark.parametrize("years", [1, 20])
def test_rate_limits_lie_beyond_every_rate_so_far(years):
    rates = weekly_noise(years)
    yellow, orange = rate_limits(Series(rates.times, -rates.values))
    assert rates.values.max() < yellow < orange < 3 * rates.values.max()


def test_a_gauge_that_never_moved_has_no_rate_to_go_on():
    with pytest.raises(FitError, match="never change"):
        rate_limits(Series(np.arange(99.0), np.zeros(99)))
