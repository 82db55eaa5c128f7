"""Times the settings search against what a user would write: mealpy's grey wolves over scikit-learn.

    pip install --no-deps --target /tmp/peer mealpy==3.0.3    # its pins would downgrade NumPy
    PYTHONPATH=/tmp/peer python benchmarks/tuning.py [--readings 200 1000] [--seeds 3]
    python benchmarks/tuning.py --presets                     # whole fits of every model; needs no peer

Both sides get one core, and the same scaled rows, three forward folds and bounds on a logarithmic scale.
The peer runs 20 wolves for 100 iterations. Errors are the worst seed's, as a ratio to the peer's: once
with our settings in the peer's regressor, and once in ours. An LS-SVM has a bias term that KernelRidge lacks.
"""

import argparse
import time
from functools import partial

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from models import simulator
from models.catalogue import model_for
from models.durations import DAY, YEAR
from models.published.inputs import RECENT, Inputs, embedding
from models.published.learner import Scale, tune
from models.published.regressors import REGRESSORS
from models.published.regressors.kernels import EPSILON
from models.published.regressors.validation import tuning_folds
from models.recipe import MODEL_NAMES, PRESETS
from models.record import LOAD_NAMES, Record

PEERS = {
    "igwo-svm": lambda c, gamma: SVR(C=c, gamma=gamma, epsilon=EPSILON),
    "appso-svm": lambda c, sigma: KernelRidge(alpha=1 / c, kernel="rbf", gamma=0.5 / sigma**2),
}


def dam(count, pace=3 * DAY):
    loads = simulator.weather(1.1 * count * pace / YEAR + 0.1, pace=min(pace, DAY))
    return Record(simulator.dam_gauge(loads, pace=pace).record.readings[-count:], loads)


def rows_of(record):
    """The scaled rows from which these presets learn the next reading."""
    inputs = Inputs(embedding(np.ones(1), RECENT, 1, creeping=False), (*LOAD_NAMES, "season"), 0.0)
    table = inputs.for_next(record, np.arange(len(record.readings) - 1), record.readings.times[1:])
    target = np.diff(record.readings.values)
    return Scale.of_inputs(table).apply(table), Scale.of_targets(target).apply(target)


def fold_error(fit, table, target):
    errors = [
        target[start:stop] - fit(table[:start], target[:start]).predict(table[start:stop]).ravel()
        for start, stop in tuning_folds(len(target))
    ]
    return float(np.mean(np.concatenate(errors) ** 2))


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def peer(name, table, target):
    from mealpy import GWO, FloatVar

    low, high = np.log10(list(REGRESSORS[PRESETS[name].regressor].lattice.bounds.values())).T
    problem = {
        "obj_func": lambda point: fold_error(PEERS[name](*10**point).fit, table, target),
        "bounds": FloatVar(lb=low, ub=high),
        "minmax": "min",
        "log_to": None,
    }
    best, seconds = timed(lambda: GWO.OriginalGWO(epoch=100, pop_size=20).solve(problem, seed=0))
    return best.target.fitness, seconds


def ours(name, table, target, seed):
    recipe, rng = PRESETS[name], np.random.default_rng(seed)
    choice, seconds = timed(lambda: tune(recipe.regressor, recipe.search, table, target, rng))
    regressor = REGRESSORS[recipe.regressor]
    own = fold_error(lambda x, y: regressor.fit(x, y[:, None], choice), table, target)
    in_peer = fold_error(PEERS[name](*(choice[key] for key in regressor.lattice.bounds)).fit, table, target)
    return own, in_peer, seconds


def against_the_peer(sizes, seeds):
    print("| preset | readings | peer, s | ours, s (mean) | times faster | settings' error | model's error |")
    print("|---|---|---|---|---|---|---|")
    for count in sizes:
        table, target = rows_of(dam(count))
        for name in PEERS:
            peer_error, peer_seconds = peer(name, table, target)
            own, in_peer, seconds = np.transpose([ours(name, table, target, seed) for seed in range(seeds)])
            cells = f"{peer_seconds:.1f} | {seconds.mean():.3f} | {peer_seconds / seconds.mean():.0f}"
            errors = f"{in_peer.max() / peer_error:.3f} | {own.max() / peer_error:.3f}"
            print(f"| {name} | {count} | {cells} | {errors} |", flush=True)


def every_preset():
    print("| model | fit on 200, s | on 1,000, s | on 87,660, s | refit on 1,000, s | eight leads, ms |")
    print("|---|---|---|---|---|---|")
    records = [dam(200), dam(1000), dam(87_660, pace=DAY / 24)]
    for name in MODEL_NAMES:
        fit = partial(model_for(name).fit_forecaster, horizon=28 * DAY)
        fits = [timed(partial(fit, record)) for record in records]
        record, fitted = records[1], fits[1][0]
        _, refit = timed(partial(fit, record, settings=fitted.summary.settings))
        window = Record(record.readings[-fitted.memory :], record.loads)
        origins = np.full(8, window.readings.times[-1])
        forecast = partial(fitted.ahead, window, origins, origins + np.linspace(3, 28, 8) * DAY)
        applying = np.median([timed(forecast)[1] for _ in range(50)])
        cells = [f"{seconds:.2f}" for _, seconds in fits] + [f"{refit:.2f}", f"{1000 * applying:.2f}"]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--readings", type=int, nargs="+", default=[200, 1000])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--presets", action="store_true")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        every_preset() if arguments.presets else against_the_peer(arguments.readings, arguments.seeds)
