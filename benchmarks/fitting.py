"""Times the default model beside statsforecast's AutoARIMA with the same loads, on one core.

statsforecast pins libraries of its own, so give it an environment apart and run from the project's root:

    python3 -m venv /tmp/peer && /tmp/peer/bin/pip install statsforecast threadpoolctl
    PYTHONPATH=. /tmp/peer/bin/python benchmarks/fitting.py

AutoARIMA's regressors are the default model's own inputs (the lags of each load) and the season. Times are
CPU seconds, the least of a few runs.
"""

import time
import tracemalloc
import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from statsforecast.models import AutoARIMA
from threadpoolctl import threadpool_limits

from models import simulator, storage
from models.auto import Auto
from models.durations import DAY, HOUR
from models.features import season
from models.record import Record

HORIZON = 28 * DAY


def seconds(work: Callable[[], object], runs: int = 3, calls: int = 1) -> float:
    spent = []
    for _ in range(runs):
        start = time.process_time()
        for _ in range(calls):
            work()
        spent.append((time.process_time() - start) / calls)
    return min(spent)


def cold(record: Record) -> Record:
    """Without the lags that an earlier fit left cached on the loads."""
    return replace(record, loads=replace(record.loads))


def against_peer(name: str, record: Record) -> None:
    fitted, times = Auto().fit_forecaster(record, HORIZON), record.readings.times
    retune = seconds(lambda: Auto().fit_forecaster(cold(record), HORIZON))
    refit = seconds(lambda: Auto().fit_forecaster(cold(record), HORIZON, settings=fitted.summary.settings))
    regressors = np.column_stack([fitted.inputs.at(record.loads, times), season(times)])
    known = np.isfinite(regressors).all(axis=1)
    with warnings.catch_warnings(action="ignore"):
        peer = seconds(lambda: AutoARIMA().fit(record.readings.values[known], regressors[known]), runs=1)
    print(
        f"{name:14} {len(times):6} readings: AutoARIMA {peer:6.2f} s, refit {refit:.3f} s "
        f"({peer / refit:.0f} times as fast), retune {retune:.3f} s ({retune / peer:.2f} of its fit)"
    )


def growth(years: float, pace: float) -> None:
    record = simulator.dam_gauge(simulator.weather(years, pace=pace), pace=pace).record
    fit = seconds(lambda: Auto().fit_forecaster(cold(record), HORIZON), runs=1)
    tracemalloc.start()
    forecaster = Auto().fit_forecaster(cold(record), HORIZON)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    reference, now = Auto().fit_reference(record), record.readings.times[-1:]
    origins, times = np.repeat(now, 8), now + np.linspace(1, 28, 8) * DAY
    expect = seconds(lambda: reference.expect(record.loads, now), calls=200)
    ahead = seconds(lambda: forecaster.ahead(record, origins, times), calls=200)
    stored = len(storage.save(reference)) + len(storage.save(forecaster))
    print(
        f"{len(record.readings):6} readings: retune {fit:.2f} s in {peak / 1e6:3.0f} MB; one expected value "
        f"{expect * 1e3:.2f} ms, eight leads {ahead * 1e3:.2f} ms; both models {stored / 1e3:.0f} kB"
    )


def main() -> None:
    loads = simulator.weather(5)
    against_peer("dam, weekly", simulator.dam_gauge(loads, pace=7 * DAY).record)
    against_peer("dam, daily", simulator.dam_gauge(loads).record)
    against_peer("slope, monthly", simulator.slope_gauge(loads, pace=30 * DAY).record)
    against_peer("slope, daily", simulator.slope_gauge(loads).record)
    for years, pace in ((1, DAY), (10, DAY), (1, HOUR), (10, HOUR)):
        growth(years, pace)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
