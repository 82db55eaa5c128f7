"""Fit a response with given settings: the mean of a few structures, each a Bayesian regression."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from models.auto.noise import Noise
from models.auto.problem import Problem
from models.auto.regression import Posterior, design_of, solve
from models.auto.response import Response
from models.auto.tuning import tune
from models.durations import YEAR
from models.record import Floats, Series

_DRAWS = 24
_FREE_TREND = 300.0


@dataclass(frozen=True, eq=False)
class Fit:
    problem: Problem
    settings: dict[str, Any]

    @cached_property
    def noise(self) -> Noise:
        return Noise(**self.settings["noise"])

    @cached_property
    def _whitened(self) -> Floats:
        return self.problem.whitened(self.noise)[0]

    @cached_property
    def posterior(self) -> tuple[Floats, Posterior]:
        return self._solve(self._whitened)

    def _solve(self, rows: Floats) -> tuple[Floats, Posterior]:
        """The mean of the structures' weights, and the posterior of the first and fullest one."""
        gram = rows.T @ rows
        each = [solve(gram, self.problem.priors(own), len(rows)) for own in self.settings["variances"]]
        return np.mean([found.weights for found in each], axis=0), each[0]

    def forward_errors(self) -> Iterator[tuple[slice, Floats, Floats]]:
        """Blocks of rows, each with its errors and their expected size under a fit on the rows before."""
        problem, noise, count = self.problem, self.noise, len(self.problem.times)
        steps = np.flatnonzero(problem.groups == problem.names.index("steps"))

        def without_steps(rows: Floats) -> Floats:
            """No fit could foresee a step, and a reference is not meant to."""
            rows = rows.copy()
            rows[:, -1] -= rows[:, steps] @ self.posterior[0][steps]
            rows[:, steps] = 0
            return rows

        plain, whitened = without_steps(problem.rows), without_steps(self._whitened)
        cuts = np.linspace(max(0.4 * count, min(24, count - 8)), count, 5).astype(int).tolist()
        for first, last in pairwise(cuts):
            weights, posterior = self._solve(whitened[:first])
            design, targets = plain[first:last, :-1], plain[first:last, -1]
            variance = ((design @ posterior.root) ** 2).sum(axis=1) + noise.white + noise.wander
            sigma = max(problem.scale * np.sqrt(posterior.noise), problem.floor)
            yield slice(first, last), problem.scale * (targets - design @ weights), sigma * np.sqrt(variance)

    def response(self) -> tuple[Response, tuple[float, float]]:
        """The response, and its irreversible rate a year with a standard error."""
        problem, terms = self.problem, self.problem.terms
        weights, posterior = self.posterior
        sigma = max(problem.scale * float(np.sqrt(posterior.noise)), problem.floor)
        knots = terms.knots()
        history, onward = design_of(terms.groups(knots))[0], design_of(terms.onward())[0][0]
        split = len(weights) - len(onward)

        def fold(full: Floats) -> Floats:
            """Reduce the time terms to their sum at the end, in the constant, and their gain a span."""
            folded = np.concatenate([full[:split], [terms.span * onward @ full[split:]]])
            folded[0] += history[-1] @ full[split:]
            return folded

        weights = weights * problem.scale
        folded = fold(weights)
        folded[0] += problem.centre
        draws = np.random.default_rng(0).standard_normal((len(weights), _DRAWS)) / np.sqrt(_DRAWS)
        response = Response(
            problem.basis,
            folded[:-1],
            Series(knots, (history - history[-1]) @ weights[split:]),
            float(folded[-1] / terms.span),
            fold(posterior.root @ draws).astype(np.float32),
            sigma,
            self.noise,
            float(self.settings["variances"][0]["walk"] / terms.stride),
        )
        lately = min(YEAR, terms.span / 2)
        ends = terms.groups(np.array([terms.end - lately, terms.end]))
        ends["steps"] *= 0
        change = np.diff(design_of(ends)[0], axis=0)[0] * YEAR / lately
        # A search that finds no trend switches the term off, which would claim to know that it is zero.
        priors = problem.priors(self.settings["variances"][0] | {"trend": _FREE_TREND})
        free = solve(self._whitened.T @ self._whitened, priors, len(self._whitened))
        error = sigma * max(float(np.linalg.norm(change @ each.root[split:])) for each in (posterior, free))
        return response, (float(change @ weights[split:]), error)


def learn(problem: Problem, settings: Mapping[str, Any], *, uneven: bool) -> Fit:
    """Searches first if there are no settings. The same settings and record give the same fit."""
    chosen = dict(settings) if "noise" in settings else tune(problem, uneven=uneven)
    return Fit(problem.screened(Fit(problem, chosen).posterior[0], uneven=uneven), chosen)
