"""Cuckoo search, differential evolution and a genetic algorithm."""

import numpy as np

from models.published.searches.course import Course, fitness_shares
from models.record import Floats

_DISCOVERY = 0.25
_LEVY_EXPONENT = 1.5
_LEVY_SIGMA = 0.6966  # Mantegna's scale for that exponent
_LEVY_STEP = 0.1
_DE_CROSSOVER = 0.8
_DE_WEIGHT = 0.5
_GA_CROSSOVER = 0.3
_GA_MUTATION = 0.1


def cuckoo(course: Course, rng: np.random.Generator) -> None:
    """Each nest takes a Levy flight, and then a quarter of the coordinates are discovered and moved."""
    nests = course.scatter(rng)
    costs = course.score(nests)
    for _ in course.progress():
        above, below = rng.standard_normal((2, *nests.shape))
        flight = _LEVY_SIGMA * above / np.abs(below) ** (1 / _LEVY_EXPONENT)
        _keep_better(course, nests, costs, nests + _LEVY_STEP * flight * (nests - course.best))
        found = rng.random(nests.shape) < _DISCOVERY
        walk = rng.random((len(nests), 1)) * (rng.permutation(nests) - rng.permutation(nests))
        _keep_better(course, nests, costs, nests + found * walk)


def differential_evolution(course: Course, rng: np.random.Generator) -> None:
    """DE/rand/1/bin."""
    points = course.scatter(rng)
    costs = course.score(points)
    count = len(points)
    for _ in course.progress():
        others = (rng.random((count, count)) + np.eye(count)).argsort(axis=1)[:, :3]
        base, one, another = points[others.T]
        crossed = rng.random(points.shape) < _DE_CROSSOVER
        crossed[np.arange(count), rng.integers(course.axes, size=count)] = True
        _keep_better(course, points, costs, np.where(crossed, base + _DE_WEIGHT * (one - another), points))


def genetic(course: Course, rng: np.random.Generator) -> None:
    """Roulette selection, adaptive blending crossover and mutation. The best individual always survives."""
    people = course.scatter(rng)
    costs = course.score(people)
    for _ in course.progress():
        fitness = fitness_shares(costs)
        pairs = rng.choice(len(people), (2, len(people)), p=fitness)
        # A pair that is fitter than the mean is crossed less often, and the fittest never.
        lead = fitness.max() - fitness.mean()
        odds = _GA_CROSSOVER * np.minimum((fitness.max() - fitness[pairs].max(axis=0)) / (lead or 1), 1)
        blend = (rng.random(len(people)) * (rng.random(len(people)) < odds))[:, None]
        people = (1 - blend) * people[pairs[0]] + blend * people[pairs[1]]
        people = np.where(rng.random(people.shape) < _GA_MUTATION, course.scatter(rng), people)
        people[0] = course.best
        costs = course.score(people)


def _keep_better(course: Course, points: Floats, costs: Floats, trials: Floats) -> None:
    trials = np.clip(trials, -1, 1)
    trial_costs = course.score(trials)
    better = trial_costs < costs
    points[better], costs[better] = trials[better], trial_costs[better]
