"""Fit a tracker: each group of shapes and each wander earns its variance by marginal likelihood."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular

from models.auto.basis import Basis
from models.auto.inputs import choose_inputs
from models.auto.problem import Problem, sampled
from models.auto.regression import design_of, improved
from models.durations import YEAR
from models.record import Floats, Record, Series
from models.tracker.terms import Terms
from models.tracker.tracker import Tracker, remainders

FEWEST_ROWS = 24
_MOST_ROWS, _NEWEST_ROWS = 400, 130
_ROUNDS_TO_SCREEN, _ROUNDS = 8, 14
_FIRST_VARIANCES = {"level": 1.0, "level curve": 0.1, "level delay": 0.1, "core": 0.1, "skin": 0.03}
_OTHER_VARIANCES, _FREE_VARIANCE, _MOST_VARIANCE, _LEAST_WHITE = 0.003, 10.0, 30.0, 1e-6
"""All relative to the readings' own."""
_FREE = ("constant", "steps")
_NEW_LOADS_ROOM = 2.0
"""Multiplies the shapes' variances in the end, since loads to come will differ from those seen."""
_UNSEEN_WANDER, _YOUNG, _MATURING = 2.0, 1.4 * YEAR, 3.5
"""The least variance of the slowest wander over that of all the noise, in a young record; and the power of
its length by which that falls. Set so that short simulated records keep to their budget."""
_DOUBTS = 48
"""How many patterns of error in the weights are kept."""


def fit_tracker(record: Record, rows: Series, spacing: float) -> Tracker | None:
    """Learn from `rows`, which sum up the record's readings about `spacing` apart. None if they are few."""
    inputs, usable, _ = choose_inputs(record)
    rows = sampled(rows[np.isin(rows.times, usable.times)], _MOST_ROWS, _NEWEST_ROWS)
    if len(rows) < FEWEST_ROWS:
        return None
    terms = Terms(Basis.for_readings(inputs, usable, record.loads))
    _, friction, gains = terms.at(record.loads, rows.times)
    problem = Problem.pose(terms.basis, rows, record.loads).with_shapes(friction=friction)
    spans = np.geomspace(1.3 * spacing, YEAR, 3)
    rough = _Process(problem, gains, spans)
    variances = rough.learn(_FIRST_VARIANCES, _ROUNDS_TO_SCREEN)
    process = _Process(problem.screened(rough.posterior(variances)[0], uneven=False), gains, spans)
    return _tracker(terms, process, _with_room(process, process.learn(variances, _ROUNDS)))


@dataclass(frozen=True, eq=False)
class _Process:
    """The covariance of the problem's rows, as a sum of parts that each have a variance of their own."""

    problem: Problem
    gains: Floats
    spans: Floats

    @cached_property
    def wanders(self) -> dict[str, tuple[float, Floats]]:
        pairs = product(self.spans, self.gains[self.problem.kept].T)
        return {f"wander {number}": pair for number, pair in enumerate(pairs)}

    @cached_property
    def columns(self) -> dict[str, Floats]:
        """The wanders do the work of the random walk."""
        return {name: columns for name, columns in self.problem.columns.items() if name != "walk"}

    @cached_property
    def _parts(self) -> tuple[list[str], Floats]:
        times = self.problem.times
        names = [*self.columns, *self.wanders, "white"]
        parts = np.empty((len(names), len(times), len(times)))
        for part, columns in zip(parts, self.columns.values(), strict=False):
            np.matmul(columns, columns.T, out=part)
        fadings = {span: np.exp(np.abs(times[:, None] - times) / -span) for span in self.spans}
        for part, (span, gain) in zip(parts[len(self.columns) :], self.wanders.values(), strict=False):
            np.multiply(fadings[span] * gain, gain[:, None], out=part)
        parts[-1] = np.eye(len(times))
        return names, parts.reshape(len(names), -1)

    def _factor(self, variances: Floats) -> Floats:
        covariance = (variances @ self._parts[1]).reshape(len(self.problem.times), -1)
        return np.asarray(cholesky(covariance, lower=True, overwrite_a=True, check_finite=False))

    def learn(self, start: dict[str, float], rounds: int) -> dict[str, float]:
        names, parts = self._parts
        free = np.isin(names, _FREE)
        least = np.where(free, _FREE_VARIANCE, 1e-9)
        least[-1] = max(_LEAST_WHITE, (self.problem.floor / self.problem.scale) ** 2)
        most = np.where(free, _FREE_VARIANCE, _MOST_VARIANCE)
        variances = np.clip([start.get(name, _OTHER_VARIANCES) for name in names], least, most)
        for _ in range(rounds):
            precision = lapack.dpotri(self._factor(variances), lower=1)[0]
            precision += np.tril(precision, -1).T
            pulls = precision @ self.problem.targets
            size, settled = (parts @ each.ravel("K") for each in (np.outer(pulls, pulls), precision))
            size, settled = np.maximum(variances * [size, settled], 0)
            variances = np.clip(improved(variances, size, settled), least, most)
        return dict(zip(names, variances.tolist(), strict=True))

    def posterior(self, variances: dict[str, float]) -> tuple[Floats, Floats]:
        """The mean and covariance of the columns' weights, and then of where each wander ends."""
        problem = self.problem
        design, groups = design_of(self.columns)
        left = remainders(problem.times[-1] - problem.times, self.spans, self.gains[problem.kept])
        each = np.array(list(variances.values()))
        priors = np.concatenate((each[groups], each[len(self.columns) : -1]))
        rows = np.column_stack((np.hstack((design, left)) * priors, problem.targets))
        white = solve_triangular(self._factor(each), rows, lower=True, check_finite=False)
        known = white[:, :-1].T @ white
        return known[:, -1], np.diag(priors) - known[:, :-1]


def _with_room(process: _Process, variances: dict[str, float]) -> dict[str, float]:
    """Allow for what the history could not show. A short one passes a slow wander off as season or trend."""
    noise = variances["white"] + sum(
        variances[n] * np.mean(gain**2) for n, (_, gain) in process.wanders.items()
    )
    slowest = list(process.wanders)[-process.gains.shape[1]]
    least = _UNSEEN_WANDER * noise / max(process.problem.terms.span / _YOUNG, 1) ** _MATURING
    shapes = {name: _NEW_LOADS_ROOM * variances[name] for name in process.problem.shapes}
    return variances | shapes | {slowest: max(variances[slowest], float(least))}


def _tracker(terms: Terms, process: _Process, variances: dict[str, float]) -> Tracker:
    problem, spans = process.problem, process.spans
    weights, covariance = process.posterior(variances)
    fold = _folding(process, len(weights))
    sizes, patterns = np.linalg.eigh(fold @ covariance @ fold.T)
    doubts = patterns * np.sqrt(np.maximum(sizes, 0))
    # Keep the patterns that would matter most if the loads of history came again, at ages of up to two years.
    ages = 2 * YEAR * np.random.default_rng(0).random(len(problem.times)) ** 2
    left = remainders(ages, spans, process.gains[problem.kept])
    design = np.column_stack((design_of(problem.shapes)[0][problem.kept], ages / problem.terms.span, left))
    doubts = doubts @ np.linalg.svd(design @ doubts, full_matrices=False)[2][:_DOUBTS].T
    weights = problem.scale * (fold @ weights)
    weights[0] += problem.centre
    return Tracker(
        terms=terms,
        end=float(problem.terms.end),
        learned_span=float(problem.terms.span),
        spans=spans,
        wanders=problem.scale**2
        * np.reshape([variances[name] for name in process.wanders], (len(spans), -1)),
        white=problem.scale**2 * variances["white"],
        weights=weights,
        doubts=(problem.scale * doubts).astype(np.float32),
    )


def _folding(process: _Process, count: int) -> Floats:
    """Reduces the time terms to their sum at the end, in the constant, and their gain in a learned span."""
    problem = process.problem
    timed = [name for name in process.columns if name not in problem.shapes]
    first, last = design_of(problem.shapes)[0].shape[1], count - len(process.wanders)
    onward, fold = problem.terms.onward(), np.eye(count)
    fold[0, first:last] = np.concatenate([process.columns[name][-1] for name in timed])
    fold[first, first:last] = problem.terms.span * np.concatenate([onward[name][0] for name in timed])
    return np.delete(fold, slice(first + 1, last), axis=0)
