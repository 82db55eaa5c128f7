"""What all the searches share: the cost, the best point so far, and the clock of their schedules."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from models.record import Floats

_REAL_GAIN = 1e-3


@dataclass
class Course:
    cost: Callable[[Floats], Floats]
    """From points, shape (population, axes), to costs that are zero or more."""
    axes: int
    population: int = 20
    iterations: int = 100
    haste: int = 1
    """An iteration that gains less than 0.1% counts as this many.

    Simply stopping would cut a search off in its wide early phase. This way it still runs through its
    whole schedule, but spends little time where there is nothing to gain.
    """
    best: Floats = field(default_factory=lambda: np.empty(0))
    least: float = np.inf
    history: list[float] = field(default_factory=list)
    """The least cost at the start and after each iteration."""

    def scatter(self, rng: np.random.Generator) -> Floats:
        return rng.uniform(-1, 1, (self.population, self.axes))

    def score(self, points: Floats) -> Floats:
        costs = self.cost(points)
        winner = costs.argmin()
        if costs[winner] < self.least:
            self.best, self.least = points[winner].copy(), float(costs[winner])
        return costs

    def progress(self) -> Iterator[float]:
        """One value for each iteration, rising from 0 towards 1."""
        self.history.append(self.least)
        done = 0
        while done < self.iterations:
            yield done / self.iterations
            done += 1 if self.least < self.history[-1] * (1 - _REAL_GAIN) else self.haste
            self.history.append(self.least)


def fitness_shares(costs: Floats) -> Floats:
    """Each point's share of the fitness 1 / cost."""
    fitness = 1 / np.maximum(costs, 1e-200)
    return np.asarray(fitness / fitness.sum())
