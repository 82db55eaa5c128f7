import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alerts.levels import Level
from alerts.rules.slope.baseline import fit_slope_baseline
from alerts.rules.slope.settings import SlopeSettings
from alerts.rules.states_settings import StateSettings
from alerts.rules.verdict import Evidence
from models import storage
from models.durations import DAY, HOUR, YEAR
from models.record import Record, Series
from models.simulator import START, slope_gauge, weather, with_failure, with_spike, with_step

HISTORY = 200


def creeping(count=500, pace=DAY, seed=0, creep=0.05):
    """Noise of 1, and `creep` a reading, at uneven times."""
    rng = np.random.default_rng(seed)
    ticks = np.arange(count) + 0.2 * rng.random(count)
    return Series(START + ticks * pace, creep * ticks + rng.standard_normal(count))


def failing(pace=DAY, seed=0, onset=300, failure=400):
    return with_failure(creeping(failure, pace, seed), START + onset * pace, START + failure * pace, 500)


def moving(readings, start, stop, per_day):
    days = np.clip((readings.times - START) / DAY, start, stop) - start
    return Series(readings.times, readings.values + per_day * days)


def fit(readings, history=HISTORY):
    return fit_slope_baseline(Record(readings[:history], structure="slope"))


def judge(readings, baseline=None, first=0, states=None, **slope):
    baseline, record = baseline or fit(readings), Record(readings, structure="slope")
    evidence = Evidence(record, baseline.expect(record.loads, readings.times), "mm", first)
    return baseline.judge(evidence, SlopeSettings(**slope), states or StateSettings())


def levels(judgement, rule=None):
    return np.max([v.levels for v in judgement.verdicts if rule in (None, v.rule)], axis=0)


def episodes(alarmed):
    return (np.diff(alarmed.astype(int), prepend=0) == 1).sum()


@pytest.mark.parametrize("pace", [10.0, HOUR, DAY, 30 * DAY])
@pytest.mark.parametrize("scale", [1.0, -0.001])
def test_a_failure_climbs_to_red_and_its_window_holds_the_moment_at_any_pace_sign_and_unit(pace, scale):
    readings, failure = failing(pace), START + 400 * pace
    judgement = judge(Series(readings.times, 7 + scale * readings.values))

    assert levels(judgement)[1:300].max() < Level.YELLOW
    assert (np.diff(levels(judgement, "velocity")[300:]) >= 0).all()
    assert (levels(judgement, "velocity")[-20:] == Level.RED).all()
    assert (levels(judgement, "failure")[-20:] == Level.RED).all()
    assert (levels(judgement, "acceleration")[-50:] == Level.YELLOW).all()
    earliest, latest = (judgement.measures[f"failure_{end}"][-20:] for end in ("earliest", "latest"))
    assert ((earliest <= failure) & (failure <= latest)).all()
    assert (latest - earliest <= 2 * (failure - readings.times[-20:]) + 2 * pace).all()
    assert judgement.measures["velocity"][-1] * scale > 0


def test_the_onset_is_dated_to_this_acceleration_and_not_to_an_earlier_surge():
    onsets = judge(moving(failing(), 240, 250, 10)).measures["onset"]
    assert np.isnan(onsets[270:300]).all()
    assert (onsets[-40:] - START) / DAY == pytest.approx(305, abs=10)


def test_the_measures_are_in_units_a_day():
    times = START + np.arange(600) * HOUR
    days = np.maximum(times - times[300], 0) / DAY
    measures = judge(Series(times, 0.01 * creeping(600).values + 4 / 2 * days**2)).measures
    assert measures["velocity"][-1] == pytest.approx(4 * days[-1], rel=0.05)
    assert measures["acceleration"][-1] == pytest.approx(4, rel=0.2)
    assert measures["inverse_velocity"][-1] == pytest.approx(1 / (4 * days[-1]), rel=0.05)


@pytest.mark.parametrize(("times_usual", "angle"), [(1, 45.0), (5.67, 80.0), (11.43, 85.0)])
def test_far_above_the_noise_the_tangent_angle_is_the_textbook_one(times_usual, angle):
    readings = moving(creeping(creep=100), 250, 500, 100 * (times_usual - 1))
    assert judge(readings).measures["tangent_angle"][-1] == pytest.approx(angle, abs=2.5)


@pytest.mark.parametrize("seed", range(5))
def test_years_of_seasonal_creep_are_quiet_and_never_unknown(seed):
    readings = slope_gauge(weather(6, seed=seed), seed=seed).record.readings
    found = levels(judge(readings, fit(readings, 730)))[730:]
    assert Level.NORMAL <= found.min() <= found.max() < Level.ORANGE
    assert np.mean(found >= Level.YELLOW) < 0.05  # wet winters really do double its rate


def test_a_daily_cycle_far_larger_than_the_noise_is_no_movement():
    readings = creeping(3000, HOUR, creep=0)
    readings = Series(readings.times, readings.values + 50 * np.sin(2 * np.pi * readings.times / DAY))
    assert levels(judge(readings)).max() < Level.YELLOW


def test_a_surge_that_stops_is_one_episode_and_ends():
    found = levels(judge(moving(creeping(), 300, 340, 5)), "velocity")
    assert (found[305:340] >= Level.YELLOW).all()
    assert episodes(found >= Level.YELLOW) == 1
    assert found[355:].max() == Level.NORMAL


def test_fast_but_steady_movement_is_orange_and_has_no_failure_window():
    judgement = judge(moving(creeping(), 250, 500, 30))
    assert (levels(judgement, "velocity")[300:] == Level.ORANGE).all()
    assert levels(judgement, "acceleration")[300:].max() == Level.NORMAL
    assert np.isnan(judgement.measures["failure_latest"][300:]).all()


@pytest.mark.parametrize("seed", range(5))
def test_movement_that_hovers_at_the_threshold_does_not_flap(seed):
    readings = creeping(900, seed=seed)
    baseline = fit(readings)
    # The longest window is 128 readings, and yellow takes twice its margin.
    barely = 2 * baseline.creep.margin(np.array([128 * DAY]))[0] / 128
    judgement = judge(moving(readings, 250, 900, barely), baseline)
    assert episodes(judgement.measures["tangent_angle"] > 45) > 10
    assert 1 <= episodes(levels(judgement, "velocity") >= Level.YELLOW) <= 4


sizes = st.builds(lambda sign, power: sign * 10**power, st.sampled_from([-1, 1]), st.floats(0, 7))


@given(st.sampled_from([with_spike, with_step]), sizes, st.integers(0, 1000))
def test_a_lone_spike_or_step_is_yellow_at_most_and_is_soon_forgotten(fault, size, seed):
    found = levels(judge(fault(creeping(400, seed=seed), START + 300 * DAY, size)))
    assert found.max() <= Level.YELLOW
    assert found[305:].max() < Level.YELLOW
    assert found[300] == Level.YELLOW or abs(size) < 100


@given(sizes, st.floats(0, 1), st.integers(0, 1000))
def test_a_step_that_daily_means_spread_over_two_readings_is_yellow_at_most(size, share, seed):
    readings = with_step(creeping(400, seed=seed), START + 300 * DAY, share * size)
    assert levels(judge(with_step(readings, START + 301 * DAY, (1 - share) * size))).max() <= Level.YELLOW


@given(st.sampled_from([with_spike, with_step]), sizes, st.integers(0, 1000))
def test_a_lone_spike_or_step_does_not_turn_fast_steady_movement_red(fault, size, seed):
    readings = fault(moving(creeping(600, seed=seed), 210, 600, 30), START + 500 * DAY, size)
    assert levels(judge(readings))[480:].max() == Level.ORANGE


@pytest.mark.parametrize("fault", [with_spike, with_step])
@pytest.mark.parametrize("size", [-1000, 1000])
def test_a_spike_or_a_re_zeroing_does_not_clear_a_failing_slope(fault, size):
    found = levels(judge(fault(failing(), START + 380 * DAY, size)))
    assert found[375:].min() >= Level.ORANGE
    assert (found[-10:] == Level.RED).all()


def test_frequent_wild_spikes_neither_pass_yellow_nor_hide_a_slow_surge():
    readings = creeping(600)
    for day in [*range(210, 600, 11), 498, 500]:
        readings = with_spike(readings, START + day * DAY, 1000 * (-1) ** (day // 3))
    assert levels(judge(readings)).max() == Level.YELLOW
    assert levels(judge(moving(readings, 250, 450, 1)), "velocity")[300:450].min() >= Level.YELLOW


def test_a_constant_record_takes_a_step_of_its_resolution_calmly_but_not_a_failure():
    flat = Series(START + np.arange(400) * DAY, np.full(400, 12.0))
    stepped = judge(with_step(flat, START + 300 * DAY, 0.1))
    assert levels(stepped)[1:].max() == Level.NORMAL
    assert np.isfinite(stepped.measures["tangent_angle"][1:]).all()
    failed = with_failure(flat, START + 300 * DAY, START + 400 * DAY, 500)
    assert levels(judge(Series(failed.times, failed.values.round(1))))[-20:].min() == Level.RED


def read_faster(daily, pace, count):
    times = daily.times[-1] + pace * np.arange(1, count + 1)
    noise = np.random.default_rng(1).standard_normal(count)
    return Series(np.append(daily.times, times), np.append(daily.values, noise))


def test_reading_faster_neither_raises_a_level_nor_loses_a_slow_surge():
    readings = read_faster(creeping(300, creep=0), HOUR, 2000)
    assert levels(judge(readings), "velocity").max() == Level.NORMAL
    assert levels(judge(moving(readings, 250, 1000, 2)), "velocity")[280:].min() >= Level.YELLOW


def test_a_daily_cycle_that_daily_readings_never_showed_is_known_for_one_after_a_day():
    readings = read_faster(creeping(300, creep=0), HOUR, 500)
    days = np.maximum(readings.times - readings.times[299], 0) / DAY
    readings = Series(readings.times, readings.values + 30 * np.sin(2 * np.pi * days))
    assert levels(judge(readings), "velocity")[380:].max() == Level.NORMAL
    failed = with_failure(readings, readings.times[700], readings.times[-1] + HOUR, 500)
    assert levels(judge(failed))[-10:].min() == Level.RED


def test_a_failure_within_hours_is_caught_on_a_gauge_that_learned_from_daily_readings():
    readings = read_faster(creeping(300, creep=0), 60.0, 600)
    failure = readings.times[-1] + 30
    judgement = judge(with_failure(readings, failure - 4 * HOUR, failure, 500))
    assert levels(judgement)[-30:].min() == Level.RED
    assert judgement.measures["failure_earliest"][-30] < failure < judgement.measures["failure_latest"][-30]


def test_creep_across_an_outage_of_a_year_is_no_jump():
    readings = creeping(900, creep=0.5)
    kept = readings[(readings.times < START + 300 * DAY) | (readings.times > START + 300 * DAY + YEAR)]
    assert levels(judge(kept)).max() < Level.YELLOW


@settings(max_examples=25)
@given(st.integers(0, 1000), st.sampled_from([10.0, HOUR, DAY]), st.booleans(), st.integers(1, 1499))
def test_a_trailing_window_gives_what_the_whole_record_gives(seed, pace, coarse, index):
    readings = with_step(failing(pace, seed, 1100, 1500), START + 1400 * pace, -300)
    readings = Series(readings.times, (readings.values / 50).round()) if coarse else readings
    baseline = fit(readings)
    whole = judge(readings, baseline)
    for last in (index, 1499 - index % 120):
        window = readings[max(last - baseline.memory, 0) : last + 1]
        newest = judge(window, baseline, first=len(window) - 1)
        assert [v.levels[-1] for v in newest.verdicts] == [v.levels[last] for v in whole.verdicts]
        for name, values in whole.measures.items():
            np.testing.assert_allclose(newest.measures[name][-1], values[last], rtol=1e-12, err_msg=name)


def test_every_level_above_normal_is_explained_with_finite_facts():
    judgement = judge(with_spike(failing(), START + 250 * DAY, 500))
    texts = {}
    for verdict in judgement.verdicts:
        for index in np.flatnonzero(verdict.levels > Level.NORMAL):
            finding = verdict.explain(index)
            assert (finding.rule, finding.level) == (verdict.rule, verdict.levels[index])
            json.dumps(finding.facts, allow_nan=False)
            texts[verdict.rule, index] = finding.text
    assert "unconfirmed" in texts["velocity", 250]
    assert "above the red threshold of 85" in texts["velocity", 399]
    assert "speeding up for about" in texts["acceleration", 399]
    assert "inverse velocity reaches zero" in texts["failure", 399]


def test_the_engineer_can_set_the_usual_rate_the_noise_margin_and_the_angles():
    readings = moving(creeping(), 250, 500, 8)
    assert levels(judge(readings), "velocity")[-1] == Level.ORANGE
    assert levels(judge(readings, usual_rate=9), "velocity")[-1] == Level.NORMAL
    assert levels(judge(readings, noise_margin=900), "velocity")[-1] == Level.NORMAL
    assert levels(judge(readings, angles={"orange": 89.8, "red": 89.9}), "velocity")[-1] == Level.YELLOW


@pytest.mark.parametrize("sign", [1, -1])
def test_the_top_state_means_faster_downhill_whichever_way_the_gauge_reads(sign):
    readings = moving(creeping(creep=0.2), 300, 500, 10)
    states = StateSettings(thresholds=[{"state": 4, "readings": 5, "level": "orange"}])
    found = levels(judge(Series(readings.times, sign * readings.values), states=states), "state")
    assert found[:300].max() < Level.ORANGE
    assert (found[310:] == Level.ORANGE).all()


@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_only_a_reading_with_none_before_it_is_unknown(count):
    readings = creeping()
    found = levels(judge(readings[:count], fit(readings)))
    assert found.tolist() == [Level.UNKNOWN, Level.NORMAL, Level.NORMAL][:count]


def test_a_stored_baseline_judges_as_it_did():
    readings = failing()
    baseline = fit(readings)
    restored = storage.load(storage.save(baseline))
    assert restored.summary == baseline.summary
    assert (levels(judge(readings, restored)) == levels(judge(readings, baseline))).all()


def test_ten_readings_are_enough_to_catch_a_failure_and_the_summary_warns_of_them():
    readings = failing(30 * DAY, onset=15, failure=35)
    baseline = fit(readings, 10)
    assert levels(judge(readings, baseline))[-3:].min() == Level.RED
    assert "fit again" in baseline.summary.notes[0]
