from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from alerts.levels import Level
from alerts.rules.dam.baseline import fit_dam_baseline
from alerts.rules.dam.settings import DamSettings
from alerts.rules.states_settings import StateSettings
from alerts.rules.verdict import Evidence
from models.catalogue import model_for
from models.durations import DAY, YEAR
from models.interface import Band
from models.record import Loads, Record, Series
from models.simulator import START, dam_gauge, weather, with_drift
from tests.support.dams import Flat, QuietGauge, by_rule, episodes, worst

WEEK = 7 * DAY


def drift_levels(baseline, record, start):
    band = baseline.expect(record.loads, record.readings.times)
    evidence = Evidence(record, band, first=len(record.readings.before(start)))
    return by_rule(baseline.judge(evidence, DamSettings(), StateSettings()))["drift"].levels


def joint(seed):
    """A joint that is shut at low water. How far it opens at high water wanders from year to year."""
    rng = np.random.default_rng(seed)
    loads = Loads(level=weather(7, seed=seed).level)
    times, level = loads.level.times[::7], loads.level.values[::7]
    gain = 1 + 0.25 * lfilter([np.sqrt(1 - 0.98**2)], [1, -0.98], rng.standard_normal(len(times)))
    opening = gain * np.maximum(level - 222, 0)
    return Record(Series(times, opening + 0.05 * rng.standard_normal(len(times))), loads)


def test_a_joint_that_strays_when_open_is_no_alarm_and_a_smaller_drift_while_it_is_shut_is_one():
    false = noticed = 0
    for seed in range(6):
        record, start = joint(seed), START + 5.75 * YEAR
        baseline = fit_dam_baseline(record.before(start), model_for("auto"))
        drifting = replace(record, readings=with_drift(record.readings, start, 2 * baseline.noise.sigma))
        false += drift_levels(baseline, record, start).max() >= Level.YELLOW
        noticed += drift_levels(baseline, drifting.before(start + YEAR / 2), start).max() >= Level.YELLOW
    assert false <= 1
    assert noticed >= 5


def test_a_tracker_that_learned_from_eighteen_months_keeps_to_the_budget():
    false, start = 0, START + 1.5 * YEAR
    for seed in range(8):
        record = dam_gauge(weather(5.5, seed=seed), seed=seed).record
        baseline = fit_dam_baseline(record.before(start), model_for("auto"))
        false += episodes(drift_levels(baseline, record, start) >= Level.YELLOW)
    assert false <= 6  # the budget is 3.2


def test_a_history_too_short_for_a_tracker_still_notices_a_drift():
    gauge = QuietGauge(learned=0.25, watched=1)
    assert gauge.baseline.tracker is None
    years = np.maximum(gauge.times - gauge.times[gauge.new], 0) / YEAR
    assert gauge.levels(12 * years, first=gauge.new)[-1] >= Level.YELLOW


def test_a_daily_gauge_that_comes_to_be_read_weekly_is_allowed_its_noisier_slots():
    false = 0
    for seed in range(12):
        gauge = QuietGauge(watched=3, seed=seed)
        rows = ~gauge.since(gauge.new) | (np.arange(len(gauge.times)) % 7 == 0)
        false += by_rule(gauge.judge(rows=rows, first=gauge.new))["drift"].levels.max() >= Level.YELLOW
    assert false <= 4


@pytest.mark.parametrize("pace", [WEEK, DAY])
def test_lone_spikes_of_any_size_make_no_ramp(pace):
    for seed, size in enumerate([3, 6, 30, 1e6]):
        gauge = QuietGauge(pace, watched=1, seed=seed)
        spikes = size * (np.arange(len(gauge.times)) == gauge.new + 20)
        spiked, calm = (by_rule(gauge.judge(each, first=gauge.new))["drift"] for each in (spikes, 0))
        assert spiked.levels.max() <= calm.levels.max()


def test_a_campaign_of_daily_readings_does_not_outvote_the_weekly_ones_around_it():
    more = 0
    for seed in range(12):
        gauge = QuietGauge(watched=2, seed=seed)
        weekly = np.arange(len(gauge.times)) % 7 == 0
        campaign = gauge.since(gauge.new + 200) & ~gauge.since(gauge.new + 221)
        readings = Series(gauge.times, gauge.values)
        gauge.baseline = fit_dam_baseline(Record(readings[weekly & ~gauge.since(gauge.new)]), Flat())
        for sign, rows in ((1, weekly | campaign), (-1, weekly)):
            more += sign * int(gauge.levels(1.0 * campaign, rows=rows)[-90:].max() >= Level.YELLOW)
    assert more <= 2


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


def test_a_run_of_overflow_codes_delays_a_later_drift_no_more_than_any_other_gross_readings():
    loads, start = weather(6, seed=1), START + 4 * YEAR
    record = dam_gauge(loads, seed=1).record
    baseline = fit_dam_baseline(record.before(start), model_for("auto"))
    readings, levels = with_drift(record.readings, start + 100 * DAY, 0.6), []
    for code in (9999, 9.9e37):
        readings.values[len(readings.before(start + 20 * DAY)) :][:3] = code
        levels.append(drift_levels(baseline, Record(readings, loads), start + 40 * DAY).tolist())
    assert Level.YELLOW in levels[0]
    assert levels[0] == levels[1]
