"""Loads as a structure feels them. What is said of a time uses only the rows up to and including it.

Every function gives NaN before its load begins. The work that depends on the whole series is done once
for each `Loads`, so pass the same tuple of time constants each time.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from models.durations import DAY, YEAR
from models.record import Floats, Loads, Series

LAG_WINDOW = 1.5 * YEAR
"""Lags forget older rows outright, so a record cut to `LOAD_MEMORY` gives the same answers."""
_CLIMATE_WINDOW = YEAR
_PACE_ROWS = 9
_SILENT_PACES = 3.5
"""A rain row later than this many usual intervals follows an outage. A weekend off is not one."""


def last_known(series: Series, times: Floats) -> Floats:
    """The newest value at or before each time."""
    if not len(series):
        return np.full(times.shape, np.nan)
    known = series.times.searchsorted(times, "right")
    return np.where(known > 0, series.values[known - 1], np.nan)


def lagged(loads: Loads, name: str, constants: tuple[float, ...], times: Floats) -> Floats:
    """The `level` or `temperature` through first-order lags: shape (times, constants).

    Each is a mean weighted by exp(-age / constant), in which a row stands for the time since the row
    before. A constant of 0 gives the last known value.
    """
    series: Series = getattr(loads, name)
    table = loads.shared(("lagged", name, constants), lambda: _lag_table(series, constants))
    return table.take(series.times.searchsorted(times, "right"), axis=0)


def antecedent_rain(loads: Loads, constants: tuple[float, ...], times: Floats) -> Floats:
    """Recent rain in units a day, through first-order lags: shape (times, constants).

    A dead gauge is not dry weather: an outage counts as the mean rain of the year before it. The first
    row covers an unknown span, so the answers begin with the second.
    """
    rain = loads.rainfall
    if len(rain) < 2:
        return np.full((*times.shape, len(constants)), np.nan)
    rates, usual, overdue = loads.shared("rain rates", lambda: _rain_rates(rain))
    table = loads.shared(("rain", constants), lambda: _lag_table(rates, constants))
    known = rates.times.searchsorted(times, "right")
    wetness = table.take(known, axis=0)
    silence = times - overdue[known - 1]
    if (silence > 0).any():
        mean = usual[known - 1, None]
        wetness += (mean - wetness) * (1 - _decay(np.maximum(silence, 0), constants))
    return wetness


def season(times: Floats, harmonics: int = 2, period: float = YEAR) -> Floats:
    """The sines and then the cosines of the time of year: shape (times, 2 * harmonics)."""
    angles = times[..., None] * (np.arange(1, harmonics + 1) * (2 * np.pi / period))
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=-1)


def rounded_hinge(values: Floats) -> Floats:
    """log(1 + exp(values)): flat well below zero and straight well above it."""
    return np.asarray(np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values))))


def _rain_rates(rain: Series) -> tuple[Series, Floats, Floats]:
    """From the second row on: rain a day, its mean over the past year, and when the next row is overdue."""
    times, amounts, spans = rain.times[1:], rain.values[1:], np.diff(rain.times)
    recent = sliding_window_view(np.pad(spans, (_PACE_ROWS - 1, 0), mode="edge"), _PACE_ROWS)
    pace = np.median(recent, axis=1)
    watched = np.where(spans > _SILENT_PACES * pace, pace, spans)
    first = times.searchsorted(times - _CLIMATE_WINDOW, "right")
    fallen, elapsed = np.append(0, amounts.cumsum()), np.append(0, watched.cumsum())
    usual = (fallen[1:] - fallen[first]) / (elapsed[1:] - elapsed[first])
    rates = (amounts + usual * (spans - watched)) / spans
    return Series(times, rates * DAY), usual * DAY, times + _SILENT_PACES * pace


def _lag_table(series: Series, constants: tuple[float, ...]) -> Floats:
    """The lags at each row, under a row of NaN that stands for the time before the first."""
    table = np.full((len(series) + 1, len(constants)), np.nan)
    if not len(series):
        return table
    times, values = series.times, series.values[:, None]
    keep = _decay(np.diff(times, prepend=times[0]), constants)
    sums = _accumulate(keep, (1 - keep) * values)
    oldest = times.searchsorted(times - LAG_WINDOW)
    forgotten = _decay(times - times[oldest], constants)
    table[1:] = values
    np.divide(sums - forgotten * sums[oldest], 1 - forgotten, out=table[1:], where=forgotten < 1)
    return table


def _decay(spans: Floats, constants: tuple[float, ...]) -> Floats:
    return np.exp(-spans[..., None] / np.maximum(constants, 1e-9))


def _accumulate(keep: Floats, added: Floats) -> Floats:
    """Solve s[i] = keep[i] * s[i - 1] + added[i] by doubling the reach, with no loop over rows."""
    keep, sums, reach = keep.copy(), added.copy(), 1
    while reach < len(sums):
        sums[reach:] += keep[reach:] * sums[:-reach]
        keep[reach:] *= keep[:-reach]
        reach *= 2
    return sums
