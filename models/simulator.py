"""A seeded site with known truth: weather, a reservoir, dam gauges, slope gauges and faults to inject."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from models.durations import DAY, YEAR
from models.record import Floats, Loads, Record, Series

START = 1420070400.0  # 2015-01-01


@dataclass(frozen=True, eq=False)
class Gauge:
    """A simulated instrument, and the true parts that its readings are made of."""

    record: Record
    parts: dict[str, Floats]
    noise: float


def weather(years: float, *, seed: int = 0, start: float = START, pace: float = DAY) -> Loads:
    """Seasonal air temperature, storms, and a reservoir that follows a yearly cycle and the rain."""
    rng = np.random.default_rng([seed, 0])
    times = start + np.arange(int(years * YEAR / pace) + 1) * pace
    season = 2 * np.pi * times / YEAR
    temperature = 11 - 9 * np.cos(season - 0.35) + 3 * _wander(rng, len(times), pace, 5 * DAY)
    if pace < DAY:
        temperature -= 4 * np.cos(2 * np.pi * times / DAY - 0.8)
    storminess = _wander(rng, len(times), pace, DAY) + 0.45 * np.cos(season - 1.0)
    rainfall = 14 * np.maximum(storminess - 0.5, 0) ** 1.5 * pace / DAY
    inflow = _lag(rainfall * DAY / pace, pace, 25 * DAY)
    operation = _lag(_wander(rng, len(times), pace, 70 * DAY), pace, 6 * DAY)
    level = 220 + 8 * np.sin(season - 1.2) + 4.5 * operation + 0.8 * inflow
    return Loads(Series(times, level), Series(times, temperature), Series(times, rainfall))


def dam_gauge(
    loads: Loads,
    *,
    seed: int = 0,
    pace: float = DAY,
    noise: float = 0.3,
    creep: float = 0.0,
    gaps: float = 0.02,
    jitter: float = 0.2,
) -> Gauge:
    """A pendulum in mm: water pushes it downstream, and warm concrete leans it back weeks later.

    `creep` is the irreversible rate in mm a year. A third of the noise's variance is correlated.
    """
    rng = np.random.default_rng([seed, 1])
    times = _reading_times(rng, loads, pace, gaps, jitter)
    grid, step = loads.level.times, loads.level.pace
    head = (loads.level.values - 195) / 40
    warmth = loads.temperature.values - 11
    core, skin = _lag(warmth, step, rng.uniform(20, 60) * DAY), _lag(warmth, step, rng.uniform(2, 6) * DAY)
    on_grid = {
        "level": rng.uniform(12, 24) * (0.3 * head + 0.7 * head**3),
        "thermal": -rng.uniform(0.4, 0.9) * core - rng.uniform(0.05, 0.2) * skin,
        "rain": rng.uniform(0, 0.06) * _lag(loads.rainfall.values * DAY / step, step, 10 * DAY),
        "irreversible": creep * (grid - grid[0]) / YEAR - 8,
    }
    parts = {name: np.interp(times, grid, values) for name, values in on_grid.items()}
    slow = np.interp(times, grid, _wander(rng, len(grid), step, 12 * DAY))
    error = noise * (np.sqrt(2 / 3) * rng.standard_normal(len(times)) + np.sqrt(1 / 3) * slow)
    return Gauge(Record(Series(times, sum(parts.values(), error)), loads, "dam"), parts, noise)


def slope_gauge(
    loads: Loads,
    *,
    seed: int = 0,
    pace: float = DAY,
    noise: float = 0.5,
    creep: float = 20.0,
    gaps: float = 0.02,
    jitter: float = 0.2,
) -> Gauge:
    """A point on a slope in mm: `creep` a year, faster after weeks of rain and while the reservoir falls."""
    rng = np.random.default_rng([seed, 2])
    times = _reading_times(rng, loads, pace, gaps, jitter)
    grid, step = loads.level.times, loads.level.pace
    wetness = _lag(loads.rainfall.values * DAY / step, step, rng.uniform(8, 20) * DAY)
    drawdown = _lag(-np.diff(loads.level.values, prepend=loads.level.values[0]) * DAY / step, step, 10 * DAY)
    speeds = {
        "irreversible": np.ones(len(grid)),
        "rain": rng.uniform(0.2, 0.5) * np.maximum(wetness - 3, 0),
        "level": rng.uniform(2, 5) * np.maximum(drawdown - 0.05, 0),
    }
    parts = {name: np.interp(times, grid, np.cumsum(v) * creep * step / YEAR) for name, v in speeds.items()}
    values = sum(parts.values(), noise * rng.standard_normal(len(times)))
    return Gauge(Record(Series(times, values), loads, "slope"), parts, noise)


def with_step(readings: Series, at: float, size: float) -> Series:
    return Series(readings.times, readings.values + size * (readings.times >= at))


def with_drift(readings: Series, at: float, per_year: float) -> Series:
    return Series(readings.times, readings.values + per_year * np.maximum(readings.times - at, 0) / YEAR)


def with_spike(readings: Series, at: float, size: float) -> Series:
    """Throw off the first reading from `at` on."""
    values = readings.values.copy()
    values[readings.times.searchsorted(at)] += size
    return Series(readings.times, values)


def with_stuck_gauge(readings: Series, at: float) -> Series:
    return Series(
        readings.times, np.where(readings.times < at, readings.values, readings.since(at).values[0])
    )


def with_failure(readings: Series, onset: float, failure: float, scale: float = 50.0) -> Series:
    """Accelerate from `onset` so that inverse velocity nears zero at `failure`, where the record ends.

    The added velocity is `scale * (1 / (failure - t) - 1 / (failure - onset))`.
    """
    standing = readings.before(failure)
    gone = np.maximum(standing.times - onset, 0) / (failure - onset)
    return Series(standing.times, standing.values - scale * (np.log1p(-gone) + gone))


def _reading_times(rng: np.random.Generator, loads: Loads, pace: float, gaps: float, jitter: float) -> Floats:
    """Uneven times with outages of a few readings each, `gaps` being the share that is lost."""
    times = np.arange(loads.level.times[0], loads.level.times[-1] - jitter * pace + 1, pace)
    times = np.round(times + jitter * pace * rng.random(len(times)))
    lost = np.convolve(rng.random(len(times)) < gaps / 3, np.ones(3))[: len(times)] > 0
    return np.asarray(times[~lost], dtype=np.float64)


def _lag(values: Floats, step: float, constant: float) -> Floats:
    keep = np.exp(-step / constant)
    return np.asarray(lfilter([1 - keep], [1, -keep], values - values[0]) + values[0], dtype=np.float64)


def _wander(rng: np.random.Generator, count: int, step: float, constant: float) -> Floats:
    """Noise of unit variance that forgets itself over `constant`."""
    keep = np.exp(-step / constant)
    shocks = rng.standard_normal(count)
    shocks[1:] *= np.sqrt(1 - keep**2)
    return np.asarray(lfilter([1.0], [1, -keep], shocks), dtype=np.float64)
