"""The two support-vector regressors, both on the kernel exp(-gamma |x - x'|^2)."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from models.published.regressors.interface import Choice
from models.published.regressors.validation import CrossValidation, Lattice
from models.published.searches.course import Course
from models.record import Floats
from models.storage import storable

EPSILON = 0.1
_MOST_SVR_STEPS = 200_000
_NEGLIGIBLE = -50.0
"""Smaller exponents give numbers that change nothing, and whose products are slow to compute."""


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
        return {"C": 10.0, "sigma": 2.0}

    def choice_at(self, point: Floats) -> Choice:
        return self.lattice.choice_at(point)

    def course(self, inputs: Floats, target: Floats) -> Course:
        distances = squared_distances(inputs, inputs)

        @lru_cache(maxsize=48)
        def solver(sigma: float, start: int, stop: int) -> Callable[[float], Floats]:
            return _solver_for_any_c(kernel(distances[:stop, :start], 0.5 / sigma**2), target[:start])

        return CrossValidation(self.lattice, target, lambda c, sigma, *fold: solver(sigma, *fold)(c)).course()

    def fit(self, inputs: Floats, targets: Floats, choice: Choice) -> KernelMachine:
        from scipy.linalg import cho_factor, cho_solve

        gamma = 0.5 / choice["sigma"] ** 2
        system = kernel(squared_distances(inputs, inputs), gamma)
        system.flat[:: len(system) + 1] += 1 / choice["C"]
        factor = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        solved = cho_solve(factor, np.column_stack([np.ones(len(inputs)), targets]), check_finite=False)
        return KernelMachine(inputs, gamma, *_weights_and_bias(solved))


class Svr:
    """Epsilon-insensitive regression, solved by scikit-learn's libsvm on a kernel computed here."""

    lattice = Lattice({"C": (0.01, 100), "gamma": (0.01, 100)}, per_decade=(6, 6))

    def untuned(self, width: int, rng: np.random.Generator) -> Choice:
        return {"C": 200.0, "gamma": 0.02}

    def choice_at(self, point: Floats) -> Choice:
        return self.lattice.choice_at(point)

    def course(self, inputs: Floats, target: Floats) -> Course:
        distances = squared_distances(inputs, inputs)

        def predict(c: float, gamma: float, start: int, stop: int) -> Floats:
            gram = kernel(distances[:stop, :start], gamma)
            weights, bias = _solve_svr(gram[:start], target[:start], c)
            return gram[start:] @ weights + bias

        return CrossValidation(self.lattice, target, predict).course()

    def fit(self, inputs: Floats, targets: Floats, choice: Choice) -> KernelMachine:
        gram = kernel(squared_distances(inputs, inputs), choice["gamma"])
        columns, biases = zip(*(_solve_svr(gram, target, choice["C"]) for target in targets.T), strict=True)
        weights = np.column_stack(columns)
        used = weights.any(axis=1)
        return KernelMachine(inputs[used], choice["gamma"], weights[used], np.array(biases))


def squared_distances(these: Floats, those: Floats) -> Floats:
    distances = (-2 * these) @ those.T
    distances += np.einsum("ij,ij->i", these, these)[:, None]
    distances += np.einsum("ij,ij->i", those, those)
    return distances


def kernel(distances: Floats, gamma: float) -> Floats:
    exponents = distances * -gamma
    return np.exp(np.maximum(exponents, _NEGLIGIBLE, out=exponents), out=exponents)


def _weights_and_bias(solved: Floats) -> tuple[Floats, Floats]:
    """From (K + I/C)^-1 [1, y]: the bias is what makes the weights sum to zero."""
    sums = solved.sum(axis=0)
    bias = sums[1:] / sums[0]
    return solved[:, 1:] - solved[:, :1] * bias, bias


def _solver_for_any_c(gram: Floats, target: Floats) -> Callable[[float], Floats]:
    """`gram` has the training rows and then the test rows. Gives the test predictions as a function of C."""
    from scipy.linalg.lapack import dposv

    count = len(target)
    sides = np.column_stack([np.ones(count), target])

    def predict(c: float) -> Floats:
        system = gram[:count].copy()
        system.flat[:: count + 1] += 1 / c
        weights, bias = _weights_and_bias(dposv(system.T, sides, lower=1, overwrite_a=1)[1])
        return gram[count:] @ weights[:, 0] + bias

    return predict


def _solve_svr(gram: Floats, target: Floats, c: float) -> tuple[Floats, float]:
    import sklearn
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVR

    machine = SVR(kernel="precomputed", C=c, epsilon=EPSILON, max_iter=_MOST_SVR_STEPS)
    with (
        sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
        warnings.catch_warnings(),
    ):
        # A solution cut short is still judged by its errors on later readings.
        warnings.simplefilter("ignore", ConvergenceWarning)
        machine.fit(gram, target)
    weights = np.zeros(len(target))
    weights[machine.support_] = machine.dual_coef_[0]
    return weights, float(machine.intercept_[0])
