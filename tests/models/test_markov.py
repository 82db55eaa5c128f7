import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.markov import MarkovChain

# Over the range 0 to 8 these are in states 0 1 1 2 3 2 1 0 1.
WORKED = MarkovChain.fit(np.array([0.0, 3, 3, 5, 8, 5, 3, 1, 3]))


def test_transitions_match_a_count_by_hand():
    one_step = [[0, 1, 0, 0], [1 / 3, 1 / 3, 1 / 3, 0], [0, 1 / 2, 0, 1 / 2], [0, 0, 1, 0]]
    np.testing.assert_allclose(WORKED.transitions[0], one_step)


def test_the_correction_matches_a_worked_example():
    # From state 1 in one step: 1/3 each to 0, 1, 2. From 0 in two: to 1. From 1 in three: to 3 and 2.
    # From 2 in four: to 0. The sum is 4/3, 4/3, 5/6, 1/2 and the midpoints are 1, 3, 5, 7.
    recent = np.array([5.0, 3, 1, 3])
    np.testing.assert_allclose(WORKED.next_probabilities(recent), [1 / 3, 1 / 3, 5 / 24, 1 / 8])
    assert WORKED.expected_residual(recent) == pytest.approx(3.25)


def test_residuals_outside_the_range_go_to_the_end_states():
    assert WORKED.states(np.array([-100.0, 100.0])).tolist() == [0, 3]


def test_a_missing_residual_has_no_say():
    np.testing.assert_allclose(WORKED.next_probabilities(np.array([np.nan, np.nan, np.nan, 8])), [0, 0, 1, 0])


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=40))
def test_the_next_states_probabilities_add_up_to_one(residuals):
    residuals = np.array(residuals)
    assert MarkovChain.fit(residuals).next_probabilities(residuals).sum() == pytest.approx(1)
