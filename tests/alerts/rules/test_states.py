import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from alerts.levels import Level
from alerts.rules.states import fit_states
from alerts.rules.states_settings import StateSettings
from models.durations import DAY
from models.record import Series
from tests.support.dams import episodes

HISTORY = Series(DAY * np.arange(2000), np.random.default_rng(0).standard_normal(2000))
STATES = fit_states(HISTORY)
CALM = [0.3, -0.3] * 10


def verdict_on(scores, states=STATES, **keys):
    return states.judge(np.array(scores, dtype=float), StateSettings(**keys)).verdicts[0]


def test_states_count_from_one_and_the_next_probabilities_add_up():
    measures = STATES.judge(np.array([-9, -0.5, np.nan, 0.5, 9]), StateSettings()).measures
    np.testing.assert_array_equal(measures["state"], [1, 2, np.nan, 3, 4])
    np.testing.assert_allclose(sum(measures[f"state_next_{n}"] for n in range(1, 5)), [1, 1, np.nan, 1, 1])


def test_a_visit_to_an_end_state_is_normal_and_a_long_stay_is_blue():
    verdict = verdict_on(CALM + [3] * 10)
    assert verdict.levels[len(CALM) + 1] == Level.NORMAL
    assert verdict.levels[-1] == Level.BLUE
    assert verdict.explain(len(CALM) + 9).text.startswith("The last 10 readings were in state 4 of 4")


def test_swinging_between_the_end_states_is_an_unlikely_run_and_one_spike_is_not():
    assert "unlikely run" in verdict_on(CALM + [3, -3] * 4).explain(len(CALM) + 7).text
    assert verdict_on([*CALM, 1e6, *CALM]).levels.max() == Level.NORMAL


def test_a_sound_series_is_unlikely_once_in_ten_years_at_most():
    century = np.random.default_rng(1).standard_normal(36525)
    assert episodes(verdict_on(century).levels > Level.NORMAL) <= 10


def test_one_stray_reading_does_not_clear_an_unlikely_stay_but_a_calm_month_does():
    verdict = verdict_on(CALM + [3] * 10 + CALM * 2)
    assert "(as of 2 readings ago)" in verdict.explain(len(CALM) + 11).text
    assert verdict.levels[-1] == Level.NORMAL


def test_a_missing_score_is_unknown_and_ends_no_stay():
    assert verdict_on(CALM + [3] * 10 + [np.nan, 3]).levels[-2:].tolist() == [Level.UNKNOWN, Level.BLUE]


def test_a_slope_that_slows_down_is_no_alarm():
    upper = fit_states(HISTORY, upper_only=True)
    assert verdict_on(CALM + [-3] * 30, upper).levels.max() == Level.NORMAL
    assert verdict_on(CALM + [3] * 30, upper).levels[-1] == Level.BLUE


def test_the_unlikely_rule_can_be_raised_or_turned_off():
    assert verdict_on([3] * 20, unlikely="yellow").levels[-1] == Level.YELLOW
    assert verdict_on([3] * 20, unlikely="off").levels[-1] == Level.NORMAL


def test_the_highest_of_a_users_thresholds_on_a_stay_wins():
    thresholds = [{"state": 1, "readings": 3, "level": "orange"}, {"state": 1, "readings": 2}]
    verdict = verdict_on([0.1, -3, -3, -3, 3], unlikely="off", thresholds=thresholds)
    assert verdict.levels.tolist() == [0, 0, Level.BLUE, Level.ORANGE, 0]
    assert "the orange threshold is 3" in verdict.explain(3).text


def test_a_threshold_on_the_next_states_probability():
    sticky = fit_states(Series(HISTORY.times, 2.5 * np.sin(np.arange(2000) / 30)))
    verdict = verdict_on(
        [0.1] * 4 + [2.4] * 4, sticky, thresholds=[{"state": 4, "probability": 0.9, "level": "yellow"}]
    )
    assert verdict.levels.tolist() == [Level.NORMAL] * 7 + [Level.YELLOW]
    assert verdict.explain(7).facts["next_probabilities"][3] > 0.9


@pytest.mark.parametrize(
    "threshold",
    [
        {"state": 4},
        {"state": 4, "readings": 2, "probability": 0.5},
        {"state": 5, "readings": 2},
        {"state": 4, "readings": 2, "level": "red"},
    ],
)
def test_a_threshold_that_makes_no_sense_is_refused(threshold):
    with pytest.raises(ValidationError):
        StateSettings(thresholds=[threshold])


@given(
    st.lists(
        st.tuples(st.sampled_from([-3, -0.5, 3, np.nan]), st.sampled_from([1, 2, 7, 499])),
        min_size=1,
        max_size=9,
    )
)
def test_the_newest_level_needs_no_more_than_its_memory(runs):
    scores = np.concatenate([np.full(count, score) for score, count in runs] + [[3.0]])
    window = scores[-STATES.memory - 1 :]
    whole, recent = (
        STATES.judge(scores, StateSettings()),
        STATES.judge(window, StateSettings(), first=len(window) - 1),
    )
    assert whole.verdicts[0].levels[-1] == recent.verdicts[0].levels[-1]
    assert whole.measures["state_next_4"][-1] == recent.measures["state_next_4"][-1]
