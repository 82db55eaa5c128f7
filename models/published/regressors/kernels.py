"""The two support-vector regressors, both on the kernel exp(-gamma |x - x'|^2)."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from models.published.regressors.interface import Choice
from models.published.regressors.validation import CrossValidation, Lattice
from models.published.searches.course import Course
from models.record import Floats
from models.storage import storable

EPSILON = 0.1
UNTUNED_LSSVM = {"C": 10.0, "sigma": 2.0}
_MOST_SVR_STEPS = 200_000
_NEGLIGIBLE = -50.0
"""Smaller exponents give numbers that change nothing, and whose products are slow to compute."""

_Solver = Callable[[Floats, Floats, float], tuple[Floats, Floats]]
"""From a kernel matrix, targets and C, to weights and biases."""


@storable("kernel-machine")
@dataclass(frozen=True, eq=False)
class KernelMachine:
    support: Floats
    gamma: float
    weights: Floats
    bias: Floats

    def predict(self, inputs: Floats) -> Floats:
        return kernel(squared_distances(inputs, self.support), self.gamma) @ self.weights + self.bias


class LeastSquaresSvm:
    """Solves [[0, 1'], [1, K + I/C]] [b; a] = [0; y], with gamma = 1 / (2 sigma^2)."""

    lattice = Lattice({"C": (0.1, 100), "sigma": (0.01, 10)}, per_decade=(12, 8))

    def untuned(self, width: int, rng: np.random.Generator) -> Choice:
        return dict(UNTUNED_LSSVM)

    def choice_at(self, point: Floats) -> Choice:
        return self.lattice.choice_at(point)

    def course(self, inputs: Floats, target: Floats) -> Course:
        return _course(self.lattice, inputs, target, _solve_least_squares, _gamma_of, haste=12)

    def fit(self, inputs: Floats, targets: Floats, choice: Choice) -> KernelMachine:
        gamma = _gamma_of(choice["sigma"])
        gram = kernel(squared_distances(inputs, inputs), gamma)
        return KernelMachine(inputs, gamma, *_solve_least_squares(gram, targets, choice["C"]))


class Svr:
    """Epsilon-insensitive regression, solved by scikit-learn's libsvm on a kernel computed here."""

    lattice = Lattice({"C": (0.01, 100), "gamma": (0.01, 100)}, per_decade=(12, 12))

    def untuned(self, width: int, rng: np.random.Generator) -> Choice:
        return {"C": 200.0, "gamma": 0.02}

    def choice_at(self, point: Floats) -> Choice:
        return self.lattice.choice_at(point)

    def course(self, inputs: Floats, target: Floats) -> Course:
        return _course(self.lattice, inputs, target, _solve_svr, float, haste=8)

    def fit(self, inputs: Floats, targets: Floats, choice: Choice) -> KernelMachine:
        gram = kernel(squared_distances(inputs, inputs), choice["gamma"])
        weights, bias = _solve_svr(gram, targets, choice["C"])
        used = weights.any(axis=1)
        return KernelMachine(inputs[used], choice["gamma"], weights[used], bias)


def squared_distances(these: Floats, those: Floats) -> Floats:
    distances = (-2 * these) @ those.T
    distances += np.einsum("ij,ij->i", these, these)[:, None]
    distances += np.einsum("ij,ij->i", those, those)
    return distances


def kernel(distances: Floats, gamma: float) -> Floats:
    exponents = distances * -gamma
    return np.exp(np.maximum(exponents, _NEGLIGIBLE, out=exponents), out=exponents)


def _gamma_of(sigma: float) -> float:
    return 0.5 / sigma**2


def _course(
    lattice: Lattice,
    inputs: Floats,
    target: Floats,
    solve: _Solver,
    gamma_of: Callable[[float], float],
    haste: int,
) -> Course:
    distances = squared_distances(inputs, inputs)

    def predict(c: float, width: float, start: int, stop: int) -> Floats:
        gram = kernel(distances[:stop, :start], gamma_of(width))
        weights, bias = solve(gram[:start], target[:start, None], c)
        return gram[start:] @ weights[:, 0] + bias

    return Course(CrossValidation(lattice, target, predict).costs, axes=2, haste=haste)


def _solve_least_squares(gram: Floats, targets: Floats, c: float) -> tuple[Floats, Floats]:
    """One Cholesky solve for [1, y], in place. The bias is then what makes the weights sum to zero."""
    from scipy.linalg.lapack import dposv

    gram.flat[:: len(gram) + 1] += 1 / c
    solved = dposv(gram.T, np.column_stack([np.ones(len(gram)), targets]), lower=1, overwrite_a=1)[1]
    sums = solved.sum(axis=0)
    bias = sums[1:] / sums[0]
    return solved[:, 1:] - solved[:, :1] * bias, bias


def _solve_svr(gram: Floats, targets: Floats, c: float) -> tuple[Floats, Floats]:
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVR

    weights, bias = np.zeros(targets.shape), np.zeros(targets.shape[1])
    with config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings():
        # A solution cut short is still judged by its errors on later readings.
        warnings.simplefilter("ignore", ConvergenceWarning)
        for column, target in enumerate(targets.T):
            fit = SVR(kernel="precomputed", C=c, epsilon=EPSILON, max_iter=_MOST_SVR_STEPS).fit(gram, target)
            weights[fit.support_, column], bias[column] = fit.dual_coef_[0], fit.intercept_[0]
    return weights, bias
