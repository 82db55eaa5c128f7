"""Check the dam rules' false-alarm budget on long simulated records, and how soon they notice a change.

    python benchmarks/false_alarms.py [--model hstt] [--instruments 30] [--every 10y]

Each instrument learns from five years, and its frozen reference then watches ten. The standard rule, three
readings in a row beyond three in-sample standard deviations, is given the same reference.
"""

import argparse
from collections.abc import Callable

import numpy as np

from alerts.levels import Level
from alerts.rules.dam.baseline import DamBaseline, fit_dam_baseline
from alerts.rules.dam.settings import DamSettings
from alerts.rules.states_settings import StateSettings
from alerts.rules.verdict import Evidence
from models.catalogue import model_for
from models.durations import DAY, HOUR, YEAR
from models.interface import Band
from models.record import Bools, Loads, Record, Series
from models.simulator import START, dam_gauge, weather, with_drift, with_step

LEARNED, WATCHED = 5, 10
PACES = {"weekly": 7 * DAY, "daily": DAY, "hourly": HOUR}
SPLIT = START + LEARNED * YEAR
ONSET = SPLIT + YEAR / 2
LONGEST_WAIT = YEAR
STEP, DRIFT = 2.0, 3.0
"""In the gauge's true noise, and in that a year."""

Rule = Callable[[Series, Band], Bools]


def our_rule(baseline: DamBaseline, settings: DamSettings, loads: Loads) -> Rule:
    def alarmed(readings: Series, expected: Band) -> Bools:
        evidence = Evidence(Record(readings, loads), expected, first=len(readings.before(SPLIT)))
        verdicts = baseline.judge(evidence, settings, StateSettings()).verdicts
        return np.asarray(np.max([verdict.levels for verdict in verdicts], axis=0) >= Level.YELLOW)

    return alarmed


def standard_rule(readings: Series, expected: Band) -> Bools:
    residuals, learned = readings.values - expected.predicted, readings.times < SPLIT
    beyond = (np.abs(residuals) > 3 * np.nanstd(residuals[learned])) & ~learned
    return np.asarray(np.convolve(beyond, np.ones(3))[: len(beyond)] == 3)


def score(rule: Rule, readings: Series, expected: Band, noise: float) -> list[float]:
    """False episodes, the share of readings in them, and the days to notice a step and a drift."""
    untouched = rule(readings, expected)
    figures = [float(np.sum(untouched[1:] & ~untouched[:-1])), untouched[readings.times >= SPLIT].mean()]
    early = readings.before(ONSET + LONGEST_WAIT)
    for changed in (with_step(early, ONSET, STEP * noise), with_drift(early, ONSET, DRIFT * noise)):
        noticed = rule(changed, expected[: len(early)]) & ~untouched[: len(early)]
        figures.append((early.times[noticed.argmax()] - ONSET if noticed.any() else LONGEST_WAIT) / DAY)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--instruments", type=int, default=30)
    parser.add_argument("--every", default="10y")
    args = parser.parse_args()
    settings = DamSettings(false_alarm_every=args.every)
    print("pace     rule        false in 10 years   time in them   step (days)   drift (days)")
    for name, pace in PACES.items():
        scores: dict[str, list[list[float]]] = {"crestwatch": [], "standard": []}
        for seed in range(args.instruments):
            loads = weather(LEARNED + WATCHED, seed=seed, pace=min(pace, DAY))
            gauge = dam_gauge(loads, seed=seed, pace=pace)
            baseline = fit_dam_baseline(gauge.record.before(SPLIT), model_for(args.model))
            readings = gauge.record.readings
            expected = baseline.expect(loads, readings.times)
            for rows, rule in zip(
                scores.values(), (our_rule(baseline, settings, loads), standard_rule), strict=True
            ):
                rows.append(score(rule, readings, expected, gauge.noise))
        for rule_name, rows in scores.items():
            false, share, step, drift = np.mean(rows, axis=0)
            print(f"{name:8} {rule_name:11} {false:17.2f} {share:14.1%} {step:13.0f} {drift:14.0f}")


if __name__ == "__main__":
    main()
