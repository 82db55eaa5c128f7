"""Particle swarms and grey wolves. docs/methods.md gives the formulas and their sources."""

import numpy as np

from models.published.searches.course import Course, fitness_shares

_FASTEST = 1.0
# The paper's thresholds for C and for sigma as shares of their ranges, times the box's width of 2.
_NEAR = (0.1, 0.02)
_SLOW = (0.001, 0.0002)
_STEEPNESS = np.log(19999)

_Ramp = tuple[float, float]


def pso(course: Course, rng: np.random.Generator) -> None:
    _fly(course, rng, ((0.9, 0.4), (1.5, 1.5), (1.5, 1.5)), redraw=False)


def appso(course: Course, rng: np.random.Generator) -> None:
    """Adaptive-position PSO: a coordinate that has come to rest by the swarm's best is drawn afresh."""
    _fly(course, rng, ((0.9, 0.3), (2.5, 1.0), (1.5, 2.75)), redraw=True)


def gwo(course: Course, rng: np.random.Generator) -> None:
    _hunt(course, rng, improved=False)


def igwo(course: Course, rng: np.random.Generator) -> None:
    """The reach falls along a sigmoid, and the leaders count by their fitness."""
    _hunt(course, rng, improved=True)


def _fly(course: Course, rng: np.random.Generator, ramps: tuple[_Ramp, _Ramp, _Ramp], redraw: bool) -> None:
    """`ramps` are the first and last inertia, pull to a particle's own best, and pull to the swarm's."""
    points = course.scatter(rng)
    speeds = 0.1 * course.scatter(rng)
    own_best, own_least = points.copy(), course.score(points)
    near, slow = np.resize(_NEAR, course.axes), np.resize(_SLOW, course.axes)
    for progress in course.progress():
        inertia, own, swarm = (first + (last - first) * progress for first, last in ramps)
        if redraw:
            resting = (np.abs(points - course.best) < near) & (np.abs(speeds) < slow)
            points = np.where(resting, course.scatter(rng), points)
        chance = rng.random((2, *points.shape))
        pull = own * chance[0] * (own_best - points) + swarm * chance[1] * (course.best - points)
        speeds = np.clip(inertia * speeds + pull, -_FASTEST, _FASTEST)
        points = np.clip(points + speeds, -1, 1)
        costs = course.score(points)
        better = costs < own_least
        own_best[better], own_least[better] = points[better], costs[better]


def _hunt(course: Course, rng: np.random.Generator, improved: bool) -> None:
    wolves = seen = course.scatter(rng)
    costs = course.score(wolves)
    for progress in course.progress():
        best_three = np.argsort(costs, kind="stable")[:3]
        leaders, costs = seen[best_three], costs[best_three]
        reach = 2 / (1 + np.exp(_STEEPNESS * (2 * progress - 1))) if improved else 2 * (1 - progress)
        shares = fitness_shares(costs) if improved else np.full(3, 1 / 3)
        stride, emphasis = 2 * rng.random((2, 3, *wolves.shape))
        moves = leaders[:, None] - reach * (stride - 1) * np.abs(emphasis * leaders[:, None] - wolves)
        wolves = np.clip(np.tensordot(shares, moves, 1), -1, 1)
        seen, costs = np.vstack([leaders, wolves]), np.append(costs, course.score(wolves))
