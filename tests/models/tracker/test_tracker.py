from functools import cache

import numpy as np
import pytest
from scipy.linalg import cholesky, solve_triangular

from models import storage
from models.durations import DAY, YEAR
from models.record import LOAD_MEMORY, Loads, Record, Series
from models.simulator import START, dam_gauge, weather, with_spike, with_step
from models.tracker.friction import dragged_level
from models.tracker.learning import fit_tracker

WEEK, END = 7 * DAY, START + 5 * YEAR
SLACKS = (1.0, 4.0)


def fitted(record):
    history = record.before(END)
    return fit_tracker(history, history.readings, WEEK)


def errors(tracker, record):
    """From the expected value, and whitened."""
    later = record.readings.since(END)
    expected, covariance = tracker.foretell(record.loads, later.times)
    misses = later.values - expected
    return misses, solve_triangular(cholesky(covariance, lower=True), misses, lower=True)


@cache
def pendulum(seed):
    return dam_gauge(weather(7, seed=seed), seed=seed, pace=WEEK, creep=0.5).record


@pytest.mark.parametrize("seed", range(3))
def test_the_dragged_level_is_a_slider_moved_one_day_at_a_time(seed):
    level = weather(4, seed=seed).level
    slider, sliders = np.full(2, level.values[0]), []
    for value in level.values:
        slider = np.clip(slider, value - SLACKS, value + SLACKS)
        sliders.append(slider)
    assert dragged_level(Loads(level), SLACKS, level.times)[365:] == pytest.approx(np.array(sliders)[365:])


def test_the_dragged_level_needs_no_later_row_and_none_from_long_before():
    level = weather(8, pace=DAY / 3).level
    slacks = (*SLACKS, 1000.0)  # the last is never taken up, so only forgetting settles it
    for time in START + np.random.default_rng(0).uniform(4, 8, 5) * YEAR:
        cut = Loads(level.through(time).since(time - LOAD_MEMORY))
        whole = dragged_level(Loads(level), slacks, np.array([time]))
        assert dragged_level(cut, slacks, np.array([time])) == pytest.approx(whole)
    assert np.isnan(dragged_level(Loads(level), slacks, np.array([START - 1]))).all()


def test_a_sound_pendulum_surprises_it_by_about_what_it_says_and_at_random():
    surprises = np.concatenate([errors(fitted(pendulum(seed)), pendulum(seed))[1] for seed in range(4)])
    assert surprises.std() == pytest.approx(1, abs=0.15)
    assert abs(np.corrcoef(surprises[1:], surprises[:-1])[0, 1]) < 0.15


def test_it_learns_a_joint_that_sticks():
    loads = Loads(weather(7).level)
    times = loads.level.times[::7]
    values = dragged_level(loads, (3.0,), times)[:, 0] + np.random.default_rng(0).normal(0, 0.05, len(times))
    record = Record(Series(times, values), loads)
    assert errors(fitted(record), record)[0].std() < 0.3


def test_a_step_and_a_spike_in_history_do_not_blunt_it():
    record = pendulum(0)
    marred = with_spike(with_step(record.readings, START + 2 * YEAR, 40), START + 3 * YEAR, 500)
    marred = Record(marred, record.loads)
    times = record.readings.since(END).times
    clean, after = (fitted(each).foretell(each.loads, times)[1].diagonal() for each in (record, marred))
    assert np.median(after / clean) < 2
    assert np.abs(errors(fitted(marred), marred)[0]).mean() < 0.6


@pytest.mark.parametrize("values", [np.zeros(400), np.arange(400.0), 1e9 + np.arange(400) % 2])
def test_a_record_with_no_noise_and_no_loads_can_be_fitted(values):
    record = Record(Series(START + WEEK * np.arange(400), values))
    assert np.isfinite(errors(fitted(record), record)[1]).all()


def test_it_is_stored_whole():
    record = pendulum(0)
    tracker = fitted(record)
    assert np.array_equal(errors(storage.load(storage.save(tracker)), record), errors(tracker, record))
