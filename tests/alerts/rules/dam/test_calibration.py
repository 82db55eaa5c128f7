from dataclasses import replace

import numpy as np
import pytest

from alerts.levels import Level
from alerts.rules.dam.baseline import fit_dam_baseline
from alerts.rules.dam.noise import fit_noise
from alerts.rules.dam.past_errors import past_errors
from models.durations import DAY, HOUR, YEAR
from models.interface import Band, Summary
from models.record import Loads, Record, Series
from tests.support.dams import Flat, QuietGauge, episodes


def relearn(gauge, added):
    gauge.values = gauge.values + added
    gauge.baseline = fit_dam_baseline(Record(Series(gauge.times, gauge.values)[: gauge.new]), Flat())


def test_the_size_and_the_memory_of_the_errors_are_learned():
    noise = QuietGauge(learned=40, watched=0).baseline.noise
    assert noise.sigma == pytest.approx(1, abs=0.05)
    fresh, later = noise.variances.sum() - noise.covariance(np.array([1.0, 12.0]))
    assert fresh == pytest.approx(1 - np.exp(-1 / 12) / 3, abs=0.06)
    assert later == pytest.approx(1 - np.exp(-1) / 3, abs=0.06)


def test_misreadings_in_history_do_not_blunt_the_rules():
    gauge = QuietGauge()
    before = gauge.sensitivity()
    relearn(gauge, 500 * (np.arange(len(gauge.times)) % 200 == 0))
    after = gauge.sensitivity()
    assert all(after[key] < 1.25 * before[key] for key in before)


def test_bursts_that_history_is_full_of_are_no_alarm_but_a_step_still_is():
    gauge, rng = QuietGauge(HOUR, learned=2, watched=2), np.random.default_rng(1)
    storms = rng.exponential(2, len(gauge.times)) * (rng.random(len(gauge.times)) < 1 / 200)
    bursts = np.convolve(storms, np.ones(8))[: len(storms)]
    assert episodes(gauge.levels(bursts, first=gauge.new) >= Level.YELLOW) > 5
    relearn(gauge, bursts)
    assert episodes(gauge.levels(first=gauge.new) >= Level.YELLOW) <= 1
    assert gauge.levels(3 * gauge.since(gauge.new), first=gauge.new)[gauge.new + 24 * 30] == Level.YELLOW


def test_a_model_that_tested_only_a_sample_is_calibrated_at_the_pace_of_the_readings():
    gauge = QuietGauge(HOUR, learned=1, watched=0)
    readings = Series(gauge.times, gauge.values)
    errors = past_errors(Flat(errors=Series(gauge.times, gauge.values + 2)[::10]), Record(readings))
    assert errors.pace == HOUR
    np.testing.assert_allclose(errors.values, gauge.values[: len(errors)] + 2)


@pytest.mark.parametrize(("years", "discounted"), [(3, False), (6, True)])
def test_only_a_mature_record_is_forgiven_the_errors_of_its_first_flood(years, discounted):
    class OnLevel(Flat):
        summary = Summary("flat", ("level",))

    times = np.arange(0, years * YEAR, DAY)
    flood = np.abs(times / times[-1] - 0.7) < 0.03
    readings = Series(times, np.random.default_rng(0).standard_normal(len(times)))
    record = Record(readings, Loads(level=Series(times, 200 + 20.0 * flood)))
    errors = replace(readings, values=readings.values + 20 * flood)[len(times) // 2 :]
    assert (np.abs(past_errors(OnLevel(errors=errors), record).values).max() < 5) == discounted


def test_a_reference_that_has_not_seen_every_season_allows_for_the_rest_as_it_ages():
    def allowance(years):
        times = np.arange(0, years * YEAR, DAY)
        errors = Series(times, np.random.default_rng(0).standard_normal(len(times)))
        noise = fit_noise(errors, Series(times, 20 * np.sin(2 * np.pi * times / YEAR) + errors.values))
        return noise.ageing(times[-1] + np.array([0, YEAR])).tolist()

    assert allowance(0.5) == [0, pytest.approx(4.4, abs=1)]
    assert allowance(2)[1] < 1


def test_a_reference_that_expects_to_age_badly_gets_more_allowance_but_not_without_end():
    class Ageing(Flat):
        def fit_reference(self, record, *, settings=None, seed=0):
            return Ageing(errors=record.readings)

        def expect(self, loads, times):
            return Band.around(0 * times, 2 + 5 * np.maximum(times - self.errors.times[-1], 0) / YEAR)

    gauge = QuietGauge(watched=20)
    steady = gauge.sensitivity()["lasting_step"]
    gauge.baseline = fit_dam_baseline(Record(Series(gauge.times, gauge.values)[: gauge.new]), Ageing())
    assert gauge.sensitivity()["lasting_step"] > 2 * steady
    assert (gauge.levels(8 * gauge.since(gauge.new))[gauge.new + 2 :] >= Level.YELLOW).all()
