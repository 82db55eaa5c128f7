import numpy as np
import pytest

from models.published.searches import SEARCHES
from models.published.searches.course import Course

# Off centre, because grey wolves are drawn to the origin whatever the cost.
OPTIMUM = np.array([0.31, -0.42])


def sphere(points):
    return (25 * (points - OPTIMUM) ** 2).sum(axis=1)


def rosenbrock(points):
    x, y = (2 * (points - OPTIMUM) + 1).T
    return 100 * (y - x**2) ** 2 + (1 - x) ** 2


def rastrigin(points):
    x = 5.12 * (points - OPTIMUM)
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)


def searched(name, cost, seed=0, haste=1):
    course = Course(cost, axes=2, haste=haste)
    SEARCHES[name](course, np.random.default_rng(seed))
    return course


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize(("cost", "good"), [(sphere, 1e-3), (rosenbrock, 0.1), (rastrigin, 0.5)])
def test_each_search_solves_the_standard_functions(name, cost, good):
    # The GA has no small steps: its job is to find a start for gradient descent.
    slack = 0.1 if name == "ga" else 0
    assert np.median([searched(name, cost, seed).least for seed in range(5)]) < good + slack


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_stays_in_its_box_and_never_loses_its_best(name):
    def downhill_out_of_the_box(points):
        assert np.abs(points).max() <= 1
        return 3 + points.sum(axis=1)

    course = searched(name, downhill_out_of_the_box)
    assert len(course.history) == 101 and (np.diff(course.history) <= 0).all()
    assert course.least == downhill_out_of_the_box(course.best[None])[0]


def test_with_nothing_to_gain_a_hasty_search_runs_through_its_schedule_in_few_iterations():
    assert len(searched("igwo", lambda points: np.ones(len(points)), haste=10).history) == 11


def test_appso_keeps_exploring_after_plain_pso_has_settled():
    def strays(name):
        seen = []
        searched(name, lambda points: seen.append(points) or sphere(points))
        return (np.abs(np.array(seen[-15:]) - OPTIMUM) > 0.1).sum()

    assert strays("pso") == 0 < strays("appso")
