"""A column of times, however it is typed."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from daemon.errors import UserError
from daemon.sources.cells.local_time import to_utc
from daemon.sources.cells.spellings import epoch_seconds, read_spellings
from daemon.sources.cells.values import as_texts, parse_values
from daemon.sources.settings import DateOrder
from models.durations import DAY
from models.record import Floats

_YEAR_1000, _YEAR_10000 = -30_610_224_000, 253_402_300_800
_EXCEL_DAYS_TO_1970 = 25569

Read = tuple[Floats, NDArray[np.bool_]]
"""Seconds since 1970, and which of them are UTC rather than on a local clock."""


def parse_times(
    cells: pd.Series,
    *,
    timezone: str,
    instruments: pd.Series | None = None,
    date_order: DateOrder | None = None,
    time_format: str | None = None,
) -> Floats:
    """Seconds since 1970 UTC, rounded to milliseconds; NaN where a cell is unreadable.

    Times with no zone are in `timezone`. In the hour that autumn repeats, each instrument's rows are told
    apart by their order, so pass all the rows of that hour together. `time_format` is a strptime pattern,
    "epoch" (seconds, however small) or "excel" (day numbers).
    """
    if cells.empty:
        return np.empty(0)
    seconds, zoned = _read(cells, date_order, time_format)
    seconds = np.where((seconds >= _YEAR_1000) & (seconds < _YEAR_10000), seconds, np.nan)
    local = ~zoned & np.isfinite(seconds)
    if timezone != "UTC" and local.any():
        owners = None if instruments is None else instruments.to_numpy()[local]
        seconds[local] = to_utc(seconds[local], timezone, owners)
    return np.round(seconds, 3)


def _read(cells: pd.Series, date_order: DateOrder | None, time_format: str | None) -> Read:
    if cells.dtype.kind == "M":
        return _native(cells), np.full(len(cells), cells.dt.tz is not None)
    if time_format == "epoch":
        return parse_values(cells)[0], np.ones(len(cells), bool)
    if time_format == "excel":
        return np.round((parse_values(cells)[0] - _EXCEL_DAYS_TO_1970) * DAY), np.zeros(len(cells), bool)
    if cells.dtype.kind in "iuf" and not time_format:
        numbers = parse_values(cells)[0]
        # Eight, twelve or fourteen digits may be a date written without separators.
        if not np.isin(np.floor(np.log10(numbers[numbers >= 1])) + 1, (8, 12, 14)).any():
            return epoch_seconds(numbers), np.ones(len(cells), bool)
    texts = as_texts(cells)
    if not time_format:
        codes, distinct = pd.factorize(np.array(texts, dtype=object))
        seconds, zoned = read_spellings(distinct.tolist(), date_order)
        return seconds[codes], zoned[codes]
    try:
        moments = pd.to_datetime(pd.Series(texts).str.strip(), format=time_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise UserError(f"the time format {time_format!r} cannot be used: {error}") from None
    # pandas takes these two words for the present moment under any format.
    seconds = np.where(pd.Series(texts).str.strip().isin(["now", "today"]), np.nan, _native(moments))
    return seconds, np.full(len(cells), "%z" in time_format.lower())


def _native(moments: pd.Series) -> Floats:
    micros = moments.to_numpy("datetime64[us]")
    return np.where(np.isnat(micros), np.nan, micros.astype(np.int64) / 1e6)
