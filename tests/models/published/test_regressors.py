import numpy as np
import pytest
from sklearn.svm import SVR

from models.published.learner import Scale, tune
from models.published.regressors import REGRESSORS
from models.published.regressors.kernels import EPSILON
from models.published.regressors.networks import Network
from models.published.regressors.validation import tuning_folds

RNG = np.random.default_rng(0)
INPUTS, NEW = RNG.standard_normal((120, 3)), RNG.standard_normal((9, 3))
TARGETS = np.sin(2 * INPUTS[:, :2]) + 0.2 * RNG.standard_normal((120, 2)) + 1


def test_the_lssvm_agrees_with_a_direct_solve_of_its_system():
    def gram(rows):
        return np.exp(-((rows[:, None] - INPUTS) ** 2).sum(axis=2) / (2 * 1.5**2))

    ones = np.ones((120, 1))
    system = np.block([[np.zeros((1, 1)), ones.T], [ones, gram(INPUTS) + np.eye(120) / 7]])
    solution = np.linalg.solve(system, np.vstack([[0, 0], TARGETS]))
    fitted = REGRESSORS["lssvm"].fit(INPUTS, TARGETS, {"C": 7, "sigma": 1.5})
    np.testing.assert_allclose(fitted.predict(NEW), solution[0] + gram(NEW) @ solution[1:], atol=1e-9)


def test_the_svr_agrees_with_scikit_learns_own_kernel():
    fitted = REGRESSORS["svr"].fit(INPUTS, TARGETS, {"C": 3, "gamma": 0.4})
    expected = [SVR(C=3, gamma=0.4, epsilon=EPSILON).fit(INPUTS, y).predict(NEW) for y in TARGETS.T]
    np.testing.assert_allclose(fitted.predict(NEW).T, expected, atol=5e-3)


@pytest.mark.parametrize("wavelet", [True, False])
def test_a_networks_gradients_agree_with_finite_differences(wavelet):
    rng = np.random.default_rng(1)
    network = Network(wavelet, rng.uniform(-1, 1, (2, 4, 5)), rng.uniform(-1, 1, (2, 2, 5)))
    gradients = network.gradients(INPUTS, TARGETS)
    for weights, gradient in zip((network.genes, network.output), gradients, strict=True):
        for at in np.ndindex(weights.shape):
            weights[at] += 1e-6
            above = network.losses(INPUTS, TARGETS).sum()
            weights[at] -= 2e-6
            below = network.losses(INPUTS, TARGETS).sum()
            weights[at] += 1e-6
            assert gradient[at] == pytest.approx((above - below) / 2e-6, abs=1e-6)


@pytest.mark.parametrize("search", ["pso", "appso", "gwo", "igwo", "cs", "de"])
def test_a_search_with_its_short_cuts_comes_close_to_an_exhaustive_one(search):
    inputs = Scale.of_inputs(INPUTS).apply(INPUTS)
    target = Scale.of_targets(TARGETS[:, 0]).apply(TARGETS[:, 0])

    def error(choice):
        fit = REGRESSORS["lssvm"].fit
        errors = [
            target[a:b] - fit(inputs[:a], target[:a, None], choice).predict(inputs[a:b])[:, 0]
            for a, b in tuning_folds(120)
        ]
        return np.mean(np.concatenate(errors) ** 2)

    grid = [{"C": c, "sigma": s} for c in np.geomspace(0.1, 100, 13) for s in np.geomspace(0.01, 10, 25)]
    choice = tune("lssvm", search, INPUTS, TARGETS[:, 0], np.random.default_rng(0))
    assert choice["convergence"][-1] == pytest.approx(error(choice))
    assert error(choice) < 1.02 * min(map(error, grid))
