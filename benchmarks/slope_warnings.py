"""Lead times and false alarms of the slope rules on simulated gauges, beside the textbook rule.

    python benchmarks/slope_warnings.py [--runs 20] [--seed 0]

Movement is in units of the gauge's reading-to-reading noise, and time in readings, so each figure holds
for any unit. Every gauge learns from 365 readings.
"""

import argparse
import itertools
import time
from collections.abc import Callable, Iterator

import numpy as np
from scipy.signal import lfilter

from alerts.levels import Level
from alerts.rules.slope.baseline import SlopeBaseline, fit_slope_baseline
from alerts.rules.slope.settings import SlopeSettings
from alerts.rules.states_settings import StateSettings
from alerts.rules.verdict import Evidence, Judgement
from models.durations import DAY, HOUR
from models.record import Floats, Record, Series
from models.simulator import START

HISTORY = 365
SETTINGS = SlopeSettings(), StateSettings()
Random = np.random.Generator


def wander(rng: Random, count: int, readings: float) -> Floats:
    keep = np.exp(-1 / readings)
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.standard_normal(count))


NOISES: dict[str, Callable[[Random, int], Floats]] = {
    "white": lambda rng, n: rng.standard_normal(n),
    "heavy tails": lambda rng, n: rng.standard_t(3, n) / np.sqrt(3),
    "slow wander": lambda rng, n: rng.standard_normal(n) + 2 * wander(rng, n, 60),
    "noisy spells": lambda rng, n: wander(rng, n, 3) * np.exp(0.4 * wander(rng, n, 100)),
    "cycle of 24": lambda rng, n: rng.standard_normal(n) + 3 * np.sin(np.arange(n) * 2 * np.pi / 24),
    "stick and slip": lambda rng, n: lfilter([1], [1, -0.98], rng.laplace(0, 1.6, n) * (rng.random(n) < 0.2)),
    "coarse counts": lambda rng, n: 0.3 * rng.standard_normal(n) + wander(rng, n, 30),
}


def gauge(rng: Random, noise: str, speeds: Floats, pace: float = DAY) -> Series:
    """Creep, plus `speeds` after the history. Times are uneven and a few readings are lost."""
    count = HISTORY + len(speeds)
    ticks = np.arange(count) + 0.2 * rng.random(count) - 0.2
    ground = np.cumsum(np.append(np.zeros(HISTORY), speeds) + rng.choice([0, 0.02, 0.2]))
    values = np.interp(ticks, np.arange(count), ground) + NOISES[noise](rng, count)
    values = 2 * np.round(values / 2) if noise == "coarse counts" else values
    return Series(START + ticks * pace, rng.choice([-1, 1]) * values)[rng.random(count) > 0.02]


def judge(baseline: SlopeBaseline, readings: Series, first: int = 0) -> Judgement:
    record = Record(readings, structure="slope")
    return baseline.judge(
        Evidence(record, baseline.expect(record.loads, readings.times), "", first), *SETTINGS
    )


def assess(readings: Series, pace: float = DAY) -> tuple[Series, Floats, Floats, dict[str, Floats]]:
    """The readings after the history, with our levels, the textbook's levels and our measures."""
    history = readings.before(START + (HISTORY - 0.5) * pace)
    judgement = judge(fit_slope_baseline(Record(history, structure="slope")), readings)
    ours = np.max([verdict.levels for verdict in judgement.verdicts], axis=0)
    after = slice(len(history), None)
    measures = {name: values[after] for name, values in judgement.measures.items()}
    return readings[after], ours[after], textbook(history, readings)[after], measures


def textbook(history: Series, readings: Series) -> Floats:
    """The tangent angle read literally: the rate over five readings against the history's mean rate."""
    usual = (history.values[-1] - history.values[0]) / (history.times[-1] - history.times[0]) or 1e-12
    rates = (readings.values[5:] - readings.values[:-5]) / (readings.times[5:] - readings.times[:-5])
    angles = np.degrees(np.arctan(np.append(np.zeros(5), rates) / usual))
    return np.array([Level.NORMAL, Level.YELLOW, Level.ORANGE, Level.RED])[np.digitize(angles, [45, 80, 85])]


def episodes(alarmed: Floats) -> int:
    return int((np.diff(alarmed.astype(int), prepend=0) == 1).sum())


def cases(rng: Random, runs: int) -> Iterator[tuple[str, Floats]]:
    """Each kind of noise in turn, with the ground's own unevenness: speeds are multiplied by it."""
    for noise in itertools.islice(itertools.cycle(NOISES), runs * 3):
        yield noise, np.exp(0.15 * wander(rng, 4000, 3))


def quiet(rng: Random, runs: int) -> None:
    print("\nQuiet daily gauges, five years each: episodes in ten years (share of readings)")
    print("| noise | blue or above | yellow or above | orange or above | textbook yellow | textbook red |")
    for noise in NOISES:
        found = [assess(gauge(rng, noise, np.zeros(1826)))[1:3] for _ in range(runs)]
        cells = []
        for rule, level in [(0, 1), (0, 2), (0, 3), (1, 2), (1, 4)]:
            alarmed = [levels[rule] >= level for levels in found]
            share = np.concatenate(alarmed).mean()
            cells.append(f"{2 * np.mean([episodes(a) for a in alarmed]):.1f} ({share:.2%})")
        print(f"| {noise} | {' | '.join(cells)} |")


def failures(rng: Random, runs: int) -> None:
    print("\nFailures: median lead in readings; window scored over the last tenth, or 5 readings")
    print("| pace | readings | movement | alpha | yellow | orange | red | no red | window holds | width |")
    paces = [("30d", 30 * DAY, 24), ("1d", DAY, 100), ("10s", 10.0, 600)]
    for (name, pace, length), size, alpha in itertools.product(paces, (300, 3000), (1.7, 2.0, 2.5)):
        leads, holds, widths = [], [], []
        for noise, uneven in cases(rng, runs):
            left = length + 0.5 - np.arange(length)
            speeds = (left ** (-1 / (alpha - 1)) - left[0] ** (-1 / (alpha - 1))) * uneven[:length]
            readings, levels, _, measures = assess(
                gauge(rng, noise, size * speeds / speeds.sum(), pace), pace
            )
            failure = START + (HISTORY + length) * pace
            remaining = (failure - readings.times) / pace
            unbroken = np.minimum.accumulate(levels[::-1])[::-1]
            leads.append([remaining[unbroken >= level].max(initial=0) for level in (2, 3, 4)])
            last = remaining <= max(length / 10, 5)
            early, late = measures["failure_earliest"][last], measures["failure_latest"][last]
            holds.extend((early <= failure) & (failure <= late))
            widths.extend(((late - early) / pace / remaining[last])[np.isfinite(early)])
        yellow, orange, red = np.median(leads, axis=0)
        missed = np.mean(np.array(leads)[:, 2] == 0)
        print(
            f"| {name} | {length} | {size} | {alpha} | {yellow:.0f} | {orange:.0f} | {red:.0f} "
            f"| {missed:.0%} | {np.mean(holds):.0%} | {np.median(widths):.1f} |"
        )


def surges(rng: Random, runs: int) -> None:
    print("\nDaily surges that stop")
    print("| movement | days | noticed | moved at yellow | orange | red | episodes | days to clear |")
    for size, length in itertools.product((30, 100, 1000), (10, 100)):
        rows = []
        for noise, uneven in cases(rng, runs):
            speeds = np.append(np.sin(np.linspace(0, np.pi, length)) ** 2 * uneven[:length], np.zeros(200))
            readings, levels, _, _ = assess(gauge(rng, noise, size * speeds / speeds.sum()))
            days = (readings.times - START) / DAY - HISTORY
            warned = days[levels >= Level.YELLOW]
            gone = np.interp(
                warned.min(initial=length), np.arange(len(speeds)), speeds.cumsum() / speeds.sum()
            )
            worst, count = levels.max(), episodes(levels >= Level.YELLOW)
            rows.append([worst >= 2, worst >= 3, worst >= 4, count, gone, warned.max(initial=0) - length])
        noticed, orange, red, count = np.mean(rows, axis=0)[:4]
        gone, clear = np.median(rows, axis=0)[4:]
        print(
            f"| {size} | {length} | {noticed:.0%} | {gone:.0%} | {orange:.0%} | {red:.0%} "
            f"| {count:.1f} | {max(clear, 0):.0f} |"
        )


def speed(rng: Random) -> None:
    print("\nCPU time, and its ratio to the textbook rule in the same run")

    def cpu(work: Callable[..., object], *arguments: object, repeats: int) -> float:
        began = time.process_time()
        for _ in range(repeats):
            work(*arguments)
        return (time.process_time() - began) / repeats

    long = gauge(rng, "white", np.zeros(1_000_000), HOUR)
    baseline = fit_slope_baseline(Record(long[:HISTORY]))
    failing = gauge(rng, "white", np.append(np.zeros(2000), 300 / np.arange(100, 3, -1)), HOUR)
    for name, readings, first, repeats in [
        ("newest reading, quiet", long[: baseline.memory + 1], baseline.memory, 500),
        ("newest reading, failing", failing[-baseline.memory - 1 :], baseline.memory, 500),
        ("100,000 readings", long[:100_000], 0, 2),
        ("1,000,000 readings", long, 0, 1),
    ]:
        ours = cpu(judge, baseline, readings, first, repeats=repeats)
        peer = cpu(textbook, long[:HISTORY], readings, repeats=repeats)
        print(f"{name}: {ours * 1000:.2f} ms, {ours / peer:.0f} times")
    print(f"fit on 1,000,000 readings: {cpu(fit_slope_baseline, Record(long), repeats=1) * 1000:.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    for experiment in (quiet, failures, surges):
        experiment(random, options.runs)
    speed(random)
