from dataclasses import dataclass, field, replace

import numpy as np

from models.record import Series
from models.stacks import UNSTACKED, Stackable, in_stacks, interpolated, likeness, picked, stacked


@dataclass(frozen=True)
class Sample(Stackable):
    gain: float
    weights: np.ndarray
    curve: Series
    yearly: bool = True
    name: str = field(default="", metadata=UNSTACKED)


ONE = Sample(1.0, np.array([1.0, 2.0]), Series(np.array([0.0, 1.0]), np.array([5.0, 7.0])), name="one")
OTHER = Sample(2.0, np.array([3.0, 4.0]), Series(np.array([0.0, 2.0, 4.0]), np.zeros(3)), name="other")


def test_only_those_of_one_shape_and_one_choice_are_alike():
    assert likeness(ONE) == likeness(OTHER)
    assert likeness(ONE) != likeness(replace(ONE, weights=np.ones(3)))
    assert likeness(ONE) != likeness(replace(ONE, yearly=False))
    assert likeness(ONE.curve) != likeness(ONE.curve)


def test_a_stack_has_a_row_for_each_and_one_alone_is_itself():
    stack = stacked([ONE, OTHER])
    assert (stack.gain * stack.weights).tolist() == [[1, 2], [6, 8]]
    assert stack.curve.times.tolist() == [[0, 0, 1], [0, 2, 4]]
    assert stacked([ONE]) is ONE


def test_each_row_is_picked_from_and_interpolated_by_itself():
    stack = stacked([ONE, OTHER])
    assert picked(stack.weights, np.array([[1], [0]])).tolist() == [[2], [3]]
    places = np.array([[-1, 0, 0.5]] * 2)
    assert interpolated(places, stack.curve.times, stack.curve.values).tolist() == [[5, 5, 6], [0, 0, 0]]


def test_work_is_given_one_kind_at_a_time_and_comes_back_in_order():
    def work(alike):
        assert len({number % 3 for number in alike}) == 1 and len(alike) < 200
        return [-number for number in alike]

    assert in_stacks(range(2000), lambda number: (number % 3, 1), work) == [-n for n in range(2000)]
