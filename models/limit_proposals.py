"""Limits proposed from an instrument's history. They are only a start for an engineer's own."""

from dataclasses import dataclass

import numpy as np

from models.durations import YEAR
from models.interface import FEWEST_READINGS, FitError
from models.record import Floats, Series

YELLOW_TAIL, ORANGE_TAIL = 0.05, 0.01
FEWEST_YEARS = 5
"""With fewer annual extremes than this, their spread says too little about a tail."""
LONGEST_GAP = YEAR / 4
"""A year with a longer gap may have missed its extreme."""

Range = tuple[float, float]


@dataclass(frozen=True)
class Ranges:
    yellow: Range
    orange: Range


def require_enough(readings: Series) -> None:
    if len(readings) < FEWEST_READINGS:
        raise FitError(f"it has {len(readings)} readings, and a proposal needs at least {FEWEST_READINGS}")


def despiked(readings: Series) -> Series:
    """Replace each reading that both its neighbours contradict, so that no misreading sets a limit."""
    if len(readings) < 3:
        return readings
    values = readings.values.copy()
    usual = np.median(np.lib.stride_tricks.sliding_window_view(values, 3), axis=1)
    lone = np.abs(values[1:-1] - usual) > 3 * np.quantile(np.abs(np.diff(values)), 0.9)
    values[1:-1][lone] = usual[lone]
    return Series(readings.times, values)


def standard_error_ranges(readings: Series, predicted: Floats, standard_error: float) -> Ranges:
    """Two and three standard errors beyond the least and greatest that the reference expected.

    Where the reference misses the extremes, it is taken to have come within one standard error of them.
    """
    low = min(float(np.nanmin(predicted)), float(readings.values.min()) + standard_error)
    high = max(float(np.nanmax(predicted)), float(readings.values.max()) - standard_error)
    return Ranges(
        (low - 2 * standard_error, high + 2 * standard_error),
        (low - 3 * standard_error, high + 3 * standard_error),
    )


def small_probability_ranges(readings: Series) -> Ranges:
    """The 5% and 1% tails of the annual least and greatest readings."""
    years = _whole_years(readings)
    lows = -_tails(np.array([-year.values.min() for year in years]))
    highs = _tails(np.array([year.values.max() for year in years]))
    return Ranges((float(lows[0]), float(highs[0])), (float(lows[1]), float(highs[1])))


def rate_limits(rates: Series) -> Range:
    """Yellow and orange speeds, from a history of rates in units a day.

    They are the 5% and 1% tails of the annual greatest speed, and at least 1.25 and 1.5 times the greatest
    speed so far. A record too short for tails gets 1.5 and 2 times that speed.
    """
    speeds = Series(rates.times, np.abs(rates.values))
    fastest = float(speeds.values.max())
    if not fastest:
        raise FitError("its readings never change")
    try:
        yellow, orange = _tails(np.array([year.values.max() for year in _whole_years(speeds)])).tolist()
    except FitError:
        return 1.5 * fastest, 2 * fastest
    return max(yellow, 1.25 * fastest), max(orange, 1.5 * fastest)


def _whole_years(readings: Series) -> list[Series]:
    """Counted back from the newest reading."""
    years = []
    if len(readings):
        for end in np.arange(readings.times[-1], readings.times[0], -YEAR):
            year = readings.through(end).since(end - YEAR + 1)
            if np.diff(year.times, prepend=end - YEAR, append=end).max() <= LONGEST_GAP:
                years.append(year)
    if len(years) < FEWEST_YEARS:
        raise FitError(f"it needs {FEWEST_YEARS} whole years of readings, and there are {len(years)}")
    return years


def _tails(maxima: Floats) -> Floats:
    """Quantiles of a Gumbel distribution with the same mean and variance as the maxima."""
    scale = maxima.std(ddof=1) * np.sqrt(6) / np.pi
    reduced = -np.log(-np.log1p(-np.array([YELLOW_TAIL, ORANGE_TAIL])))
    return np.asarray(maxima.mean() + scale * (reduced - np.euler_gamma))
