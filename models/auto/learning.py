"""Fit a response: screen the history, search the noise and the priors, and average several structures."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.auto import screening
from models.auto.basis import Basis
from models.auto.irreversible import TimeTerms
from models.auto.noise import Noise
from models.auto.regression import Posterior, learn_variances, solve, stack
from models.auto.response import Response
from models.durations import YEAR
from models.record import Floats, Loads, Series

_MOST_ROWS, _NEWEST_ROWS = 3000, 600
_DRAWS = 24
_FREE = ("constant", "steps")
"""Groups that are not shrunk."""
_STRUCTURES = ((), ("season", "half year", "level by season"), ("level by season", "turns"))
"""The groups that each member of the average goes without. The season and the slow lags of temperature
explain much the same, and which of them lasts cannot be told from a few years."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Screened readings on a unit scale, and their design: the basis first, then the time terms."""

    basis: Basis
    terms: TimeTerms
    times: Floats
    rows: Floats
    """The design, with the readings as its last column."""
    groups: NDArray[np.intp]
    names: list[str]
    centre: float
    scale: float
    unevenness: Floats
    """The size of each row's noise, relative to the usual."""

    def whitened(self, noise: Noise) -> tuple[Floats, float]:
        return noise.whiten(self.times, self.rows / self.unevenness[:, None])

    def gram(self, noise: Noise) -> Floats:
        rows = self.whitened(noise)[0]
        return rows.T @ rows


@dataclass(frozen=True, eq=False)
class Fit:
    problem: Problem
    noise: Noise
    members: list[Floats]
    """The groups' variances in each structure."""
    floor: float
    """The least noise that the record's resolution allows, in the reading's units."""
    unevenness: Series
    """Relative noise as a function of the predicted reading."""
    notes: tuple[str, ...]

    @property
    def settings(self) -> dict[str, Any]:
        variances = [dict(zip(self.problem.names, own.tolist(), strict=True)) for own in self.members]
        return {"constant": self.noise.constant, "wander": self.noise.wander, "variances": variances}

    def posterior(self, gram: Floats, count: int) -> tuple[Floats, Posterior]:
        """The mean of the structures' weights, and the posterior of the fullest one."""
        each = [solve(gram, variances[self.problem.groups], count) for variances in self.members]
        return np.mean([member.weights for member in each], axis=0), each[0]

    def forward_errors(self) -> Iterator[tuple[slice, Floats, Floats]]:
        """Blocks of rows, each with its errors and their expected size under a fit on the rows before."""
        problem = self.problem
        whitened, count = problem.whitened(self.noise)[0], len(problem.times)
        design, targets = problem.rows[:, :-1], problem.rows[:, -1]
        # No fit could foresee a step, and the reference is not meant to: take them out as known.
        known = np.isin(problem.groups, problem.names.index("steps"))
        sizes = self.posterior(whitened.T @ whitened, count)[0][known]
        targets = targets - design[:, known] @ sizes
        whitened[:, -1] -= whitened[:, :-1][:, known] @ sizes
        whitened[:, :-1][:, known] = 0
        design = design * ~known
        cuts = np.linspace(max(0.4 * count, min(24, count - 8)), count, 5).astype(int).tolist()
        for first, last in pairwise(cuts):
            weights, posterior = self.posterior(whitened[:first].T @ whitened[:first], first)
            rows = slice(first, last)
            variance = ((design[rows] @ posterior.root) ** 2).sum(axis=1) + 1 + self.noise.wander
            sigma = max(problem.scale * np.sqrt(posterior.noise), self.floor)
            yield rows, problem.scale * (targets[rows] - design[rows] @ weights), sigma * np.sqrt(variance)

    def response(self, seed: int) -> tuple[Response, tuple[float, float]]:
        """The response, and its irreversible rate a year with a standard error."""
        problem, terms = self.problem, self.problem.terms
        weights, posterior = self.posterior(problem.gram(self.noise), len(problem.times))
        sigma = max(problem.scale * float(np.sqrt(posterior.noise)), self.floor)
        knots = terms.knots()
        history, onward = stack(terms.groups(knots))[0], stack(terms.onward())[0][0]
        split = len(weights) - len(onward)

        def fold(full: Floats) -> Floats:
            """Reduce the time terms to their sum at the end, in the constant, and their gain a span."""
            folded = np.concatenate([full[:split], [terms.span * onward @ full[split:]]])
            folded[0] += history[-1] @ full[split:]
            return folded

        weights = weights * problem.scale
        folded = fold(weights)
        folded[0] += problem.centre
        draws = np.random.default_rng(seed).standard_normal((len(weights), _DRAWS)) / np.sqrt(_DRAWS)
        response = Response(
            problem.basis,
            folded[:-1],
            Series(knots, (history - history[-1]) @ weights[split:]),
            float(folded[-1] / terms.span),
            fold(posterior.root @ draws).astype(np.float32),
            sigma,
            self.noise,
            float(self.members[0][problem.names.index("walk")] / terms.stride),
        )
        lately = min(YEAR, terms.span / 2)
        ends = terms.groups(np.array([terms.end - lately, terms.end]))
        ends["steps"] *= 0
        change = np.diff(stack(ends)[0], axis=0)[0] * YEAR / lately
        error = sigma * float(np.linalg.norm(change @ posterior.root[split:]))
        return response, (float(change @ weights[split:]), error)


def learn(basis: Basis, readings: Series, loads: Loads, settings: Mapping[str, Any], *, uneven: bool) -> Fit:
    """With `uneven`, rows count for less where the instrument is noisier, as an open crack is."""
    readings = _thinned(readings)
    floor = screening.resolution(readings.values) / np.sqrt(12)
    times = readings.times
    groups = basis.groups(basis.inputs.at(loads, times), times)
    begin = max((getattr(loads, name).times[0] for name in basis.inputs.constants), default=-np.inf)
    span = times[-1] - times[0]
    shortest, longest = readings.pace / 2, min(600 * 86400.0, span / 2)
    noise = Noise(settings.get("constant", min(4 * readings.pace, longest)), settings.get("wander", 2.0))

    def pose(kept: NDArray[np.bool_], steps: Floats, unevenness: Floats) -> Problem:
        terms = TimeTerms(times[kept][0], times[kept][-1], steps, begin)
        named = {**groups, **terms.groups(times.clip(terms.start))}
        design, numbers = stack(named)
        values = readings.values[kept]
        centre, scale = float(values.mean()), max(float(values.std()), floor)
        rows = np.column_stack([design[kept], (values - centre) / scale])
        return Problem(basis, terms, times[kept], rows, numbers, list(named), centre, scale, unevenness[kept])

    # Only wild values go at first: until the loads are taken out, a real response can look like a spike.
    kept = ~screening.spikes(readings.values, 12, floor)
    steps = times[kept][
        screening.steps(readings.values[kept], 3 * screening.roughness(readings.values) + floor)
    ]
    sizes, curve = np.ones(len(times)), Series(np.zeros(1), np.ones(1))
    problem = pose(kept, steps, sizes)
    stored = settings.get("variances", [{}] * len(_STRUCTURES))
    variances = np.array([stored[0].get(name, 1.0) for name in problem.names])
    for _ in range(1 if settings else 2):
        variances = _learn_priors(problem, problem.gram(noise), variances, (), 1 if settings else 8)
        if not settings:
            noise = _learn_noise(problem, noise, variances, shortest, longest)
        weights = solve(problem.gram(noise), variances[problem.groups], len(problem.times)).weights
        loaded = problem.groups < len(groups)
        predicted = problem.centre + problem.scale * (stack(groups)[0] @ weights[loaded])
        left = readings.values - predicted
        kept = ~screening.spikes(left, 5, floor)
        steps = times[kept][screening.steps(left[kept], floor)]
        if uneven:
            fitted = predicted[kept]
            curve = _unevenness(fitted, left[kept], floor)
            sizes = np.interp(predicted, curve.times, curve.values)
        problem = pose(kept, steps, sizes)
    gram = problem.gram(noise)
    members = []
    for without, own in zip(_STRUCTURES, stored, strict=True):
        start = np.array([own.get(name, usual) for name, usual in zip(problem.names, variances, strict=True)])
        members.append(_learn_priors(problem, gram, start, without, 0 if settings else 8))
    found = {"spike": int((~kept).sum()), "step": len(steps)}
    notes = tuple(f"{n} {what}{'s' * (n > 1)} in the history set apart" for what, n in found.items() if n)
    return Fit(problem, noise, members, float(floor), curve, notes)


def _learn_priors(
    problem: Problem, gram: Floats, variances: Floats, without: tuple[str, ...], rounds: int
) -> Floats:
    absent, free = np.isin(problem.names, without), np.isin(problem.names, _FREE)
    for done in range(rounds + 1):
        variances = np.where(absent, 1e-12, np.where(free, 1e7, variances))
        if done < rounds:
            variances = learn_variances(gram, problem.groups, variances, len(problem.times), 1)
    return variances


def _learn_noise(problem: Problem, noise: Noise, variances: Floats, shortest: float, longest: float) -> Noise:
    def cost(trial: Noise) -> float:
        rows, determinant = problem.whitened(trial)
        return solve(rows.T @ rows, variances[problem.groups], len(rows)).cost + determinant

    return noise.improved(cost, shortest, longest)


def _unevenness(predicted: Floats, left: Floats, floor: float) -> Series:
    knots = np.linspace(predicted.min(), predicted.max() + floor, 5)
    near = np.exp(-0.5 * ((predicted[1:, None] - knots) / (knots[1] - knots[0])) ** 2)
    near /= near.sum(axis=1, keepdims=True)
    changes = np.minimum(np.abs(np.diff(left)), 4 * screening.roughness(left)) + floor
    return Series(knots, (near.T @ (changes / changes.mean()) + 3) / (near.sum(axis=0) + 3))


def _thinned(readings: Series) -> Series:
    """The newest readings and a sample of the rest, drawn at random so as not to beat with the day."""
    if len(readings) <= _MOST_ROWS:
        return readings
    older = len(readings) - _NEWEST_ROWS
    sample = np.random.default_rng(0).choice(older, _MOST_ROWS - _NEWEST_ROWS, replace=False)
    return readings[np.concatenate([np.sort(sample), np.arange(older, len(readings))])]
