"""The search: how the noise is correlated, and how large each group of shapes may be."""

from dataclasses import asdict
from typing import Any

import numpy as np

from models.auto.noise import Noise
from models.auto.problem import Problem
from models.auto.regression import learn_variances, solve
from models.durations import DAY
from models.record import Floats

_FREE = ("constant", "steps")
"""Groups that are not shrunk."""
_STRUCTURES = (
    (),
    ("season", "half year", "level by season"),
    ("level by season", "rain", "wetness", "turns"),
)
"""The groups that each member of the average goes without. The season and the slow lags of temperature
explain much the same, and which of them lasts cannot be told from a few years."""
_LONGEST_WANDER = 600 * DAY
_FIRST_VARIANCES = {"trend": 300.0, "ageing": 30.0, "cold start": 100.0, "walk": 0.1, "level delay": 100.0}
"""The rest start at 1. A walk can mimic a trend, and would keep it if the trend did not get first try."""
_ROUNDS = 12


def tune(problem: Problem, *, uneven: bool) -> dict[str, Any]:
    """The noise, and the groups' variances in each structure, as plain JSON values."""
    pace = problem.readings.pace
    longest = max(min(_LONGEST_WANDER, problem.terms.span / 2), pace)
    noise, variances = Noise(pace, min(4 * pace, longest), 0.5), _FIRST_VARIANCES
    for _ in range(2):
        variances = _learn_priors(problem, problem.gram(noise), variances, ())
        priors = problem.priors(variances)
        noise = _learn_noise(problem, noise, priors, longest)
        problem = problem.screened(
            solve(problem.gram(noise), priors, len(problem.times)).weights, uneven=uneven
        )
    gram = problem.gram(noise)
    structures = [_learn_priors(problem, gram, variances, without) for without in _STRUCTURES]
    return {"noise": asdict(noise), "variances": structures}


def _learn_priors(
    problem: Problem, gram: Floats, start: dict[str, float], without: tuple[str, ...]
) -> dict[str, float]:
    absent, free = np.isin(problem.names, without), np.isin(problem.names, _FREE)

    def held(variances: Floats) -> Floats:
        return np.where(absent, 1e-12, np.where(free, 1e7, variances))

    variances = held(np.array([start.get(name, 1.0) for name in problem.names]))
    for _ in range(_ROUNDS):
        variances = held(learn_variances(gram, problem.groups, variances, len(problem.times), 1))
    return dict(zip(problem.names, variances.tolist(), strict=True))


def _learn_noise(problem: Problem, noise: Noise, priors: Floats, longest: float) -> Noise:
    def cost(trial: Noise) -> float:
        rows, determinant = problem.whitened(trial)
        return solve(rows.T @ rows, priors, len(rows)).cost + determinant

    return noise.improved(cost, longest)
