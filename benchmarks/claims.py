"""Tests each paper's claim: does the part that it adds make the next reading's forecast better?

    python benchmarks/claims.py                   # simulated dams and slopes, a new site for each seed
    python benchmarks/claims.py FILE.csv --target A B --from 2008-01-01 [--structure slope]

A file has times in its first column, and may have level, temperature and rainfall columns. Each cell is the
geometric mean of the ratio over all runs, and the runs in which it was below 1. A claim holds when the
mean is at most 0.98 and at least three runs in four are below 1.
"""

import argparse
import time
from collections import defaultdict

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from models import simulator
from models.backtest import backtest
from models.catalogue import model_for
from models.durations import DAY, YEAR
from models.recipe import Recipe
from models.record import LOAD_NAMES, Loads, Record, Series

UNSPLIT = Recipe(inputs="embedding", regressor="svr", search="pso")
PSO_LSSVM = Recipe(regressor="lssvm", search="pso")
CLAIMS = [
    ("wa-svm", "svm", "RMSE"),
    ("wa-svm", UNSPLIT, "RMSE"),
    ("wa-svm", "wa-bp", "RMSE"),
    ("appso-svm", "lssvm", "RMSE"),
    ("appso-svm", PSO_LSSVM, "RMSE"),
    ("svm-mc", "lssvm", "RMSE"),
    ("appso-svm-mc", "appso-svm", "RMSE"),
    ("igwo-svm", "gwo-svm", "RMSE"),
    *(("igwo-svm", other, "time") for other in ("gwo-svm", "pso-svm", "cs-svm", "de-svm")),
    ("ga-wnn", "wnn", "RMSE"),
    ("ga-wnn", "bp", "RMSE"),
]


def simulated(structure, seeds):
    for seed in range(seeds):
        loads = simulator.weather(6, seed=seed)
        if structure == "dam":
            yield simulator.dam_gauge(loads, seed=seed, pace=7 * DAY).record, simulator.START + 4 * YEAR, seed
        else:
            record = simulator.slope_gauge(loads, seed=seed, pace=2 * DAY).record
            yield record.before(simulator.START + 2 * YEAR), simulator.START + 1.2 * YEAR, seed


def from_file(arguments):
    table = pd.read_csv(arguments.file, index_col=0, parse_dates=True)

    def series(name):
        column = table[name].dropna()
        return Series(np.array([moment.timestamp() for moment in column.index]), column.to_numpy(float))

    loads = Loads(**{name: series(name) for name in LOAD_NAMES if name in table})
    for target in arguments.target:
        for seed in range(arguments.seeds):
            start = pd.Timestamp(arguments.start).timestamp()
            yield Record(series(target), loads, arguments.structure), start, seed


def verdicts(runs):
    figures = defaultdict(list)
    for record, start, seed in runs:
        for choice in dict.fromkeys(choice for claim in CLAIMS for choice in claim[:2]):
            began = time.process_time()
            figures[choice, "RMSE"].append(backtest(model_for(choice), record, start, seed=seed).rmse)
            figures[choice, "time"].append(time.process_time() - began)
    for one, other, measure in CLAIMS:
        ratios = np.divide(figures[one, measure], figures[other, measure])
        mean, wins = np.exp(np.log(ratios).mean()), (ratios < 1).sum()
        holds = mean <= 0.98 and wins >= 0.75 * len(ratios)
        yield f"{mean:.2f}, {wins}/{len(ratios)}{', **holds**' if holds else ''}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?")
    parser.add_argument("--target", nargs="+")
    parser.add_argument("--from", dest="start")
    parser.add_argument("--structure", choices=["dam", "slope"], default="dam")
    parser.add_argument("--seeds", type=int, default=8)
    arguments = parser.parse_args()
    if arguments.file and not (arguments.target and arguments.start):
        parser.error("a file needs --target and --from")
    groups = {f"simulated {kind}s": simulated(kind, arguments.seeds) for kind in ("dam", "slope")}
    with threadpool_limits(1):
        groups = {arguments.file: from_file(arguments)} if arguments.file else groups
        columns = [list(verdicts(runs)) for runs in groups.values()]
    print(f"| ratio | of | {' | '.join(groups)} |\n|---|---|{'---|' * len(groups)}")
    for (one, other, measure), *cells in zip(CLAIMS, *columns, strict=True):
        print(f"| {one} / {getattr(other, 'name', other)} | {measure} | {' | '.join(cells)} |")
