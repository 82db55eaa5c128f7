import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st

from models.durations import DAY
from models.interface import FitError
from models.published import chaos, wavelets
from models.published.analysis import analyse
from models.record import Record, Series


def orbit(step, count=1500):
    values = [0.1, 0.2]
    for _ in range(count + 100):
        values.append(step(values[-1], values[-2]))
    return np.array(values[-count:])


def analysed(values):
    return analyse(Record(Series(DAY * np.arange(len(values)), values)))


@pytest.mark.parametrize(
    ("step", "dimension", "exponent"),
    [
        (lambda x, _: 4 * x * (1 - x), 1, np.log(2)),
        (lambda x, before: 1 - 1.4 * x**2 + 0.3 * before, 2, 0.419),
    ],
    ids=["logistic", "henon"],
)
def test_known_maps_give_their_dimension_and_exponent(step, dimension, exponent):
    found = analysed(orbit(step))
    assert (found.delay, found.dimension, found.noisy) == (1, dimension, False)
    assert found.divergence.exponent == pytest.approx(exponent, rel=0.05)
    assert found.horizon == pytest.approx(DAY / exponent, rel=0.06)


def test_a_sine_has_the_textbook_delay_and_no_horizon():
    values = np.sin(np.arange(1500) / 10)
    assert chaos.delay(values, 100) == np.ceil(10 * np.arccos(1 / np.e))
    assert analysed(values).horizon is None


def test_noise_is_called_noise():
    assert analysed(np.random.default_rng(0).standard_normal(600)).noisy


def test_a_straight_line_is_refused():
    with pytest.raises(FitError, match="straight line"):
        analysed(np.arange(100) * 0.3)


@given(st.lists(st.floats(-1e3, 1e3), min_size=2, max_size=120), st.integers(1, 6))
def test_wavelet_parts_add_up_and_never_depend_on_later_readings(values, order):
    values = np.array(values)
    parts, earlier = wavelets.split(values, order), wavelets.split(values[:-1], order)
    np.testing.assert_allclose(sum(parts.values()), values, atol=1e-8)
    for name, part in earlier.items():
        np.testing.assert_allclose(parts[name][:-1], part, atol=1e-8)


def test_the_smooth_part_is_pywavelets_stationary_transform_delayed():
    impulse = np.eye(256)[128]
    theirs = np.trim_zeros(pywt.swt(impulse, "db6", level=3, norm=True, trim_approx=True)[0])
    np.testing.assert_allclose(wavelets.filters(6)[0], theirs[::-1], atol=1e-12)
