import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.durations import DAY
from models.interface import FitError
from models.record import Series
from models.simulator import with_spike, with_step
from models.slope.creep import fit_creep

DAYS = np.arange(1000.0)


def history(per_day=0.1, seed=0):
    return Series(DAYS * DAY, per_day * DAYS + np.random.default_rng(seed).standard_normal(len(DAYS)))


@pytest.mark.parametrize("per_day", [0.1, -3.0])
def test_the_rate_the_direction_and_the_noise_are_recovered(per_day):
    creep = fit_creep(history(per_day))
    assert creep.rate * DAY == pytest.approx(per_day, rel=0.05)
    assert creep.direction == np.sign(per_day)
    assert creep.wander[:4] == pytest.approx(np.sqrt(2), rel=0.2)


@pytest.mark.parametrize("seed", range(4))
def test_surges_spikes_and_a_re_zeroing_in_the_history_leave_the_baseline_much_as_it_was(seed):
    clean = history(seed=seed)
    surges = 20 * np.clip(DAYS - 100, 0, 80) + 1.5 * np.clip(DAYS - 600, 0, 100)
    spoiled = with_step(Series(clean.times, clean.values + surges), 400 * DAY, -5000)
    for day, size in [(50, 900), (300, -200), (800, 40)]:
        spoiled = with_spike(spoiled, day * DAY, size)
    creep = fit_creep(spoiled)
    assert creep.rate * DAY == pytest.approx(0.1, rel=0.25)
    assert creep.direction == 1
    assert creep.wander[:5] == pytest.approx(fit_creep(clean).wander[:5], rel=0.6)


def test_a_gauge_that_often_slips_both_ways_keeps_its_slips_as_noise():
    rng = np.random.default_rng(0)
    slips = 5 * rng.standard_normal(1000) * (rng.random(1000) < 0.15)
    values = slips.cumsum() + 0.01 * rng.standard_normal(1000)
    assert fit_creep(Series(DAYS * DAY, values)).wander[0] >= slips.std()


def test_the_margin_of_a_gauge_that_moves_in_counts_is_more_than_a_count():
    values = 2.0 * (DAYS % 100 < 50)
    assert fit_creep(Series(DAYS * DAY, values)).margin(np.array([DAY]))[0] > 2


def test_the_margin_keeps_its_size_at_a_faster_pace_and_grows_past_the_spans_it_has_seen():
    creep = fit_creep(history())
    hour, day, longest, beyond = creep.margin(np.array([DAY / 24, DAY, creep.spans[-1], 3 * creep.spans[-1]]))
    assert hour == day
    assert beyond == pytest.approx(3 * longest)


def test_too_short_a_history_is_refused():
    with pytest.raises(FitError, match="needs 10 readings, and there are 9"):
        fit_creep(history()[:9])


@given(st.lists(st.tuples(st.integers(1, 10**8), st.integers(-(10**6), 10**6)), min_size=10, max_size=80))
def test_any_history_gives_finite_margins_that_never_shrink_with_the_span(rows):
    intervals, values = np.array(rows, dtype=float).T
    creep = fit_creep(Series(intervals.cumsum(), values))
    assert np.isfinite([creep.rate, *creep.wander]).all()
    assert (np.diff(creep.margin(np.geomspace(1, 1e10, 50))) >= -1e-6).all()
