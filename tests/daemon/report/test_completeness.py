import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from daemon.report.completeness import completeness_of
from models.durations import DAY
from models.record import Series


def of_days(days, start=100, end=130):
    times = DAY * (np.array(days, dtype=float) + 0.25)
    return completeness_of("P1", Series(times, np.zeros(len(times))), start * DAY, end * DAY)


@given(st.sets(st.integers(95, 129)))
def test_exactly_the_days_lost_within_the_period_are_missing(lost):
    found = of_days([day for day in range(130) if day not in lost])
    assert found.missing == sum(day >= 100 for day in lost)
    assert found.received + found.missing == 30


def test_a_gauge_that_died_before_the_period_missed_all_of_it():
    found = of_days(range(50))
    assert (found.received, found.missing, found.longest_gap, found.silent) == (0, 30, 30 * DAY, True)


def test_nothing_was_due_before_a_new_gauge_began():
    found = of_days(range(120, 130))
    assert (found.share, found.silent) == (1, False)


def test_a_gauge_with_no_reading_is_silent():
    assert (of_days([]).share, of_days([]).silent) == (0, True)
