from dataclasses import replace

import numpy as np
import pytest

from alerts.levels import Level
from alerts.rules.dam.baseline import fit_dam_baseline
from alerts.rules.dam.settings import DamSettings
from alerts.rules.states_settings import StateSettings
from alerts.rules.verdict import Evidence
from models.durations import DAY, YEAR
from models.interface import Band, Summary
from models.record import Loads, Record, Series
from tests.support.dams import Flat, QuietGauge, by_rule, worst

WEEK = 7 * DAY


class Misfitting(Flat):
    """It uses the level, and erred out of sample twice as much as it does in sample."""

    summary = Summary("flat", ("level",))

    def fit_reference(self, record, *, settings=None, seed=0):
        return Misfitting(errors=replace(record.readings, values=2 * record.readings.values))


def drift_alarms(added, level):
    """Of twelve gauges. Both functions take the years since the period learned from."""
    count = 0
    for seed in range(12):
        gauge = QuietGauge(WEEK, watched=1.5, seed=seed)
        years = (gauge.times - gauge.times[gauge.new]) / YEAR
        readings = Series(gauge.times, gauge.values + added(years) * (years > 0))
        record = Record(readings, Loads(level=Series(gauge.times, level(years))))
        baseline = fit_dam_baseline(record.before(gauge.times[gauge.new]), Misfitting())
        evidence = Evidence(record, baseline.expect(record.loads, gauge.times), first=gauge.new)
        judgement = baseline.judge(evidence, DamSettings(), StateSettings())
        count += by_rule(judgement)["drift"].levels.max() >= Level.YELLOW
    return count


def test_a_rise_that_comes_with_the_water_level_is_discounted_and_one_that_does_not_is_a_drift():
    def rise(years):
        return np.clip((years % 2 - 1) / 0.3, 0, 1)

    def added(years):
        return 4 * rise(years)

    assert drift_alarms(added, level=lambda years: 200 + 0 * years) >= 9
    assert drift_alarms(added, level=lambda years: 200 + 20 * rise(years)) <= 3


def test_a_campaign_of_daily_readings_does_not_outvote_the_weekly_ones_around_it():
    false = 0
    for seed in range(12):
        gauge = QuietGauge(watched=2, seed=seed)
        weekly = np.arange(len(gauge.times)) % 7 == 0
        campaign = gauge.since(gauge.new + 200) & ~gauge.since(gauge.new + 221)
        readings = Series(gauge.times, gauge.values)
        gauge.baseline = fit_dam_baseline(Record(readings[weekly & ~gauge.since(gauge.new)]), Flat())
        false += gauge.levels(1.5 * campaign, rows=weekly | campaign)[-90:].max() >= Level.YELLOW
    assert false <= 2


def test_three_readings_close_together_must_be_further_out_than_three_at_the_usual_pace():
    baseline = QuietGauge(WEEK, watched=0).baseline

    def level(gap):
        readings = Series(baseline.noise.learned_until + gap * np.arange(1, 4), np.full(3, 3.2))
        evidence = Evidence(Record(readings), Band.around(np.zeros(3), 2.0))
        return by_rule(baseline.judge(evidence, DamSettings(), StateSettings()))["residual"].levels[-1]

    assert (level(WEEK), level(60.0)) == (Level.YELLOW, Level.NORMAL)


@pytest.mark.parametrize("pace", [WEEK, DAY])
def test_a_creep_stays_yellow_long_after_its_start_has_left_the_view(pace):
    gauge = QuietGauge(pace, watched=12)
    years = np.maximum(gauge.times - gauge.times[gauge.new], 0) / YEAR
    assert (worst(gauge.judge(2 * years, first=gauge.new))[years > 1.5] >= Level.YELLOW).all()
