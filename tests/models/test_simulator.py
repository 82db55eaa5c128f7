import numpy as np
import pytest

from models import simulator
from models.durations import DAY


def test_the_same_seed_gives_the_same_site_and_another_seed_another():
    first, again, other = (simulator.dam_gauge(simulator.weather(2, seed=s), seed=s) for s in (1, 1, 2))
    assert np.array_equal(first.record.readings.values, again.record.readings.values)
    assert not np.array_equal(first.record.readings.values[:100], other.record.readings.values[:100])


@pytest.mark.parametrize("make", [simulator.dam_gauge, simulator.slope_gauge])
def test_readings_are_their_true_parts_plus_the_stated_noise_at_uneven_times(make):
    gauge = make(simulator.weather(6))
    readings = gauge.record.readings
    assert np.std(readings.values - sum(gauge.parts.values())) == pytest.approx(gauge.noise, rel=0.1)
    assert 0 < np.diff(readings.times).min() < DAY < 3 * DAY < np.diff(readings.times).max()


def test_a_failing_slopes_inverse_velocity_points_at_its_failure():
    still = simulator.slope_gauge(simulator.weather(1), creep=0, noise=0, gaps=0, jitter=0).record.readings
    failure = simulator.START + 300 * DAY
    last = simulator.with_failure(still, simulator.START, failure)[-8:]
    slope, intercept = np.polyfit(last.times[1:] - DAY / 2 - failure, 1 / np.diff(last.values), 1)
    assert abs(intercept / slope) < DAY / 2
