import json
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from alerts.levels import Level
from alerts.rules.dam.baseline import fit_dam_baseline
from alerts.rules.dam.settings import DamSettings
from alerts.rules.states_settings import StateSettings
from alerts.rules.verdict import Evidence
from models import storage
from models.catalogue import model_for
from models.durations import DAY, HOUR, YEAR
from models.interface import Band, FitError
from models.record import Record, Series
from models.simulator import START, dam_gauge, weather, with_step
from tests.support.dams import Flat, QuietGauge, by_rule, episodes, worst

PACES = [30 * DAY, 7 * DAY, DAY, HOUR]


@cache
def gauge_at(pace):
    return QuietGauge(pace, learned=2, watched=1) if pace < DAY else QuietGauge(pace, watched=6)


@pytest.mark.parametrize("pace", PACES)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_gross_step_is_orange_by_its_third_reading_and_stays_so(pace, sign):
    gauge = gauge_at(pace)
    judgement = gauge.judge(15 * sign * gauge.since(gauge.new))
    assert (worst(judgement)[gauge.new + 2 :] == Level.ORANGE).all()
    finding = by_rule(judgement)["residual"].explain(gauge.new + 2)
    assert finding.facts["direction"] == sign
    assert finding.facts["residual"] == pytest.approx(15 * sign, abs=4)
    assert f"mm {'above' if sign > 0 else 'below'} the reference" in finding.text


@pytest.mark.parametrize("pace", PACES)
def test_a_lone_spike_is_never_yellow(pace):
    gauge = gauge_at(pace)
    quiet = gauge.levels() < Level.YELLOW
    for at in (0, gauge.new, gauge.new + 17, len(gauge.times) - 1):
        assert (gauge.levels(1e6 * (np.arange(len(quiet)) == at))[quiet] < Level.YELLOW).all()


@pytest.mark.parametrize(("pace", "instruments"), [(7 * DAY, 30), (DAY, 20), (HOUR, 4)])
def test_sound_instruments_keep_to_the_budget(pace, instruments):
    gauges = [QuietGauge(pace, watched=10, seed=seed) for seed in range(instruments)]
    false = sum(episodes(gauge.levels(first=gauge.new) >= Level.YELLOW) for gauge in gauges)
    assert false <= instruments + 2 * np.sqrt(instruments)


def test_a_looser_budget_alarms_more_and_notices_less_with_no_refit():
    gauge = QuietGauge(watched=20)
    loose, strict = (episodes(gauge.levels(every=every) >= Level.YELLOW) for every in ("90d", "100y"))
    assert loose > strict + 5
    loose, strict = (gauge.sensitivity(e) for e in ("90d", "100y"))
    assert all(loose[key] < strict[key] for key in ("sudden_step", "step", "drift_per_year"))


def test_a_budget_under_a_month_is_refused():
    with pytest.raises(ValidationError, match="at least"):
        DamSettings(false_alarm_every="10m")


@pytest.mark.parametrize("pace", [7 * DAY, DAY])
@pytest.mark.parametrize("change", ["sudden_step", "step", "drift", "fast_drift"])
def test_the_stated_sensitivity_is_noticed_about_half_the_time_or_more(pace, change):
    noticed = {1.2: 0, 0.3: 0}
    for seed in range(12):
        gauge = QuietGauge(pace, watched=1.2, seed=seed)
        stated = gauge.sensitivity()
        age = np.maximum(gauge.times - gauge.times[gauge.new], 0)
        shape = (
            stated[change] * gauge.since(gauge.new)
            if change in stated
            else stated[f"{change}_per_year"] * age / YEAR
        )
        in_time = gauge.since(gauge.new) & (age <= stated[f"{change}_days"] * DAY)
        for size in noticed:
            noticed[size] += gauge.levels(size * shape, first=gauge.new)[in_time].max() >= Level.YELLOW
    assert noticed[1.2] >= 6
    assert noticed[0.3] <= 5


def test_a_drift_is_noticed_while_still_inside_three_sigmas_and_does_not_flap():
    gauge = gauge_at(DAY)
    added = 2 * np.maximum(gauge.times - gauge.times[gauge.new], 0) / YEAR
    judgement = gauge.judge(added, first=gauge.new)
    drift = by_rule(judgement)["drift"]
    at = int((drift.levels == Level.YELLOW).argmax())
    assert 0 < added[at] < 2
    assert episodes(worst(judgement) >= Level.YELLOW) == 1
    first, later = drift.explain(at), drift.explain(gauge.new + 800)
    assert "drifted up" in first.text
    assert first.facts["moved"] == pytest.approx(added[at], abs=0.8)
    assert later.facts["mean"] > later.facts["mean_before"]
    assert worst(judgement).max() == Level.ORANGE


@pytest.mark.parametrize("pace", [7 * DAY, DAY])
def test_a_modest_step_is_still_yellow_after_thirty_years(pace):
    gauge = QuietGauge(pace, watched=30)
    size = 1.1 * gauge.sensitivity()["lasting_step"]
    assert size < 4
    assert (gauge.levels(size * gauge.since(gauge.new))[gauge.new + 20 :] >= Level.YELLOW).all()


def test_an_excursion_that_ends_clears_once_and_its_return_is_no_alarm():
    gauge = gauge_at(DAY)
    end = gauge.new + 30
    alarmed = gauge.levels(50 * (gauge.since(gauge.new) & ~gauge.since(end)), first=gauge.new) >= Level.YELLOW
    assert episodes(alarmed[: end + 700]) == 1
    assert not alarmed[end + 60 : end + 700].any()


def test_growing_scatter_is_noticed_and_a_step_is_not_taken_for_it():
    gauge = gauge_at(DAY)
    extra = 3 * np.random.default_rng(1).standard_normal(len(gauge.times)) * gauge.since(gauge.new)
    scatter = by_rule(gauge.judge(extra))["scatter"]
    assert (scatter.levels[gauge.new + 30 :] == Level.YELLOW).all()
    assert scatter.explain(gauge.new + 300).facts["growth"] == pytest.approx(3.3, abs=0.7)
    assert by_rule(gauge.judge(100 * gauge.since(gauge.new)))["scatter"].levels.max() == Level.NORMAL


def test_missing_loads_are_unknown_and_an_alarm_stands_when_they_return():
    gauge = gauge_at(DAY)
    missing = gauge.since(gauge.new + 50) & ~gauge.since(gauge.new + 150)
    judgement = gauge.judge(15 * gauge.since(gauge.new), missing=missing)
    assert all(((verdict.levels == Level.UNKNOWN) == missing).all() for verdict in judgement.verdicts)
    assert (worst(judgement)[gauge.new + 150 :] == Level.ORANGE).all()


def test_three_readings_in_a_row_need_not_be_neighbours_when_loads_are_patchy():
    gauge = gauge_at(DAY)
    missing = gauge.since(gauge.new) & ((np.arange(len(gauge.times)) - gauge.new) % 4 > 0)
    assert gauge.levels(15 * gauge.since(gauge.new), missing=missing)[gauge.new + 8] == Level.ORANGE


def test_loads_outside_experience_neither_invent_nor_hide_a_change():
    gauge = gauge_at(DAY)
    flood = gauge.since(gauge.new + 100) & ~gauge.since(gauge.new + 130)
    watched = slice(gauge.new, gauge.new + 400)
    assert gauge.levels(3.5 * flood)[watched].max() == Level.YELLOW
    assert gauge.levels(3.5 * flood, outside=flood)[watched].max() < Level.YELLOW
    assert gauge.levels(20 * flood, outside=flood)[gauge.new + 102] >= Level.YELLOW
    masked = 5 * (gauge.since(gauge.new) & ~flood)
    assert (gauge.levels(masked, outside=flood)[flood] >= Level.YELLOW).all()


def test_a_weekly_gauge_that_comes_to_be_read_daily_is_no_noisier_for_it():
    false = 0
    for seed in range(10):
        gauge = QuietGauge(watched=5, seed=seed)
        gauge.baseline = fit_dam_baseline(Record(Series(gauge.times, gauge.values)[: gauge.new : 7]), Flat())
        false += episodes(gauge.levels(first=gauge.new) >= Level.YELLOW)
        assert gauge.levels(2.5 * gauge.since(gauge.new))[gauge.new + 365] >= Level.YELLOW
    assert false <= 9


@pytest.mark.parametrize(
    ("value", "resolution"), [(12.3, 0.1), (0.0, 1.0), (12.25, 0.25), (4512345.678, 0.001)]
)
def test_a_constant_record_then_one_step_of_its_resolution_is_no_alarm(value, resolution):
    times = START + DAY * np.arange(1500)
    readings = Series(times, value + resolution * (times >= times[800]))
    baseline = fit_dam_baseline(Record(readings[:800]), Flat(value))
    evidence = Evidence(Record(readings), baseline.expect(None, times))
    judgement = baseline.judge(evidence, DamSettings(), StateSettings())
    assert (worst(judgement) == Level.NORMAL).all()
    assert all(np.isfinite(measure).all() for measure in judgement.measures.values())


@settings(max_examples=40)
@given(st.sampled_from([7 * DAY, DAY]), st.integers(0, 10_000), st.sampled_from([0, 0.3, 0.97]))
def test_a_trailing_window_with_no_future_gives_the_same_answer_as_the_whole_record(pace, seed, patchy):
    gauge, rng = long_gauge(pace), np.random.default_rng(seed)
    count, memory = len(gauge.times), gauge.baseline.memory
    added = np.repeat(rng.normal(0, 2, count), rng.integers(1, 300, count))[:count]
    added += rng.normal(0, 1, count) * np.repeat(rng.integers(0, 3, count), 200)[:count]
    loads = {"missing": rng.random(count) < patchy, "outside": np.repeat(rng.random(count) < 0.2, 40)[:count]}
    whole = gauge.judge(added, **loads)
    for at in rng.choice(np.flatnonzero(~loads["missing"]), 8):
        start = max(at - memory, 0)
        window = gauge.judge(added, **loads, rows=slice(start, at + 1), first=at - start)
        for ours, theirs in zip(window.verdicts, whole.verdicts, strict=True):
            assert ours.levels[-1] == theirs.levels[at] <= Level.ORANGE
            if ours.levels[-1] > Level.NORMAL:
                finding = ours.explain(at - start)
                assert finding.text == theirs.explain(at).text
                assert {"residual", "direction"} <= json.loads(
                    json.dumps(finding.facts, allow_nan=False)
                ).keys()
        for name, measure in window.measures.items():
            assert measure[-1] == pytest.approx(whole.measures[name][at])


@cache
def long_gauge(pace):
    return QuietGauge(pace, watched=3000 * pace / YEAR)


def test_memory_is_bounded_at_any_pace():
    assert QuietGauge(10.0, learned=0.002, watched=0).baseline.memory < 4000


@pytest.mark.parametrize("count", [0, 1, 2])
def test_the_first_few_readings_can_be_judged(count):
    assert gauge_at(DAY).levels(50.0, rows=slice(count)).tolist() == [Level.NORMAL] * count


def test_too_few_errors_to_learn_from_is_said_plainly():
    with pytest.raises(FitError, match="tested on 5 readings"):
        fit_dam_baseline(Record(Series(DAY * np.arange(5), np.arange(5.0))), Flat())


def test_a_stored_baseline_of_a_real_model_judges_as_before():
    record, split = dam_gauge(weather(5), creep=2).record, START + 4 * YEAR
    baseline = fit_dam_baseline(record.before(split), model_for("hstt"))
    restored = storage.load(storage.save(baseline))
    readings = with_step(record.readings, split + 100 * DAY, 8)
    expected: Band = restored.expect(record.loads, readings.times)
    before, after = (
        worst(each.judge(Evidence(Record(readings), expected), DamSettings(), StateSettings()))
        for each in (baseline, restored)
    )
    assert before.tolist() == after.tolist()
    assert after[-1] == Level.ORANGE
    assert restored.first_day_finding == baseline.first_day_finding is not None


def test_a_stay_that_the_references_wider_band_accounts_for_is_not_unlikely_but_meets_a_users_threshold():
    gauge = gauge_at(DAY)
    times = gauge.times[: gauge.new + 60]
    record = Record(Series(times, gauge.values[: len(times)] + 2.5 * (times >= times[gauge.new])))

    def level(half_width, **states):
        evidence = Evidence(record, Band.around(np.zeros(len(times)), half_width), first=gauge.new)
        judgement = gauge.baseline.judge(evidence, DamSettings(), StateSettings(**states))
        return by_rule(judgement)["state"].levels.max()

    assert (level(2.0), level(4.0)) == (Level.BLUE, Level.NORMAL)
    assert level(4.0, thresholds=[{"state": 4, "readings": 5}]) == Level.BLUE
