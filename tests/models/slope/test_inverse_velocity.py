import numpy as np
import pytest

from models.record import Series
from models.slope.creep import Creep
from models.slope.inverse_velocity import trend
from models.slope.track import Track
from models.slope.velocity import measure_motion

AT_REST = Creep(0.0, 1.0, np.array([1.0, 1000.0]), np.array([1e-6, 1e-6]))
TIMES = np.arange(2000.0)


def trend_at(values, index):
    track, at = Track(Series(TIMES, values), AT_REST), np.array([index])
    return trend(track, measure_motion(track, at), at)


@pytest.mark.parametrize("left", [5, 50, 500])
def test_on_fukuzonos_law_the_window_is_half_to_twice_the_time_left_plus_a_reading(left):
    found = trend_at(-np.log(2000 - TIMES), 2000 - left)
    assert found.earliest[0] - (2000 - left) == pytest.approx(left / 2, rel=0.01)
    assert found.latest[0] - (2000 - left) == pytest.approx(2 * left + 1, rel=0.01)


@pytest.mark.parametrize("alpha", [1.7, 2.2, 2.5])
@pytest.mark.parametrize("left", [10, 100])
def test_the_window_holds_the_failure_under_other_exponents(alpha, left):
    found = trend_at(np.cumsum((2000.5 - TIMES) ** (-1 / (alpha - 1))), 2000 - left)
    assert found.earliest[0] < 2000 < found.latest[0]


@pytest.mark.parametrize("values", [TIMES, np.sqrt(TIMES), np.maximum(TIMES - 1900, 0)])
def test_steady_or_slowing_movement_has_no_window(values):
    found = trend_at(values, 1999)
    assert found.gaining[0] < 1
    assert np.isnan(found.latest[0])
