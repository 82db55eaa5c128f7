"""From raw rows to readings. Nothing is changed in the store, so a mended config mends the past too."""

from collections.abc import Sequence

import numpy as np

from daemon.config.instruments import Gauge, Load
from daemon.declarations import Declaration
from daemon.store.readings import Rows
from models.record import Bools, Floats, Series

_JITTER = 0.02  # of a rain total: a smaller fall is evaporation or rounding, and no reset


def screen(raw: Floats, gauge: Gauge) -> tuple[Floats, Bools, Bools]:
    """Scaled values, which of them are no number or a missing code, and which are out of range."""
    values = raw * gauge.scale + gauge.offset
    invalid = ~np.isfinite(values)
    for code in gauge.missing:
        invalid |= raw == code
    if not gauge.range:
        return values, invalid, np.zeros(len(raw), dtype=bool)
    low, high = gauge.range
    return values, invalid, ~invalid & ((values < low) | (values > high))


def readings_of(rows: Rows, gauge: Gauge, declarations: Sequence[Declaration] = ()) -> Series:
    values, invalid, out_of_range = screen(rows.values, gauge)
    kept = ~(invalid | out_of_range)
    for declared in declarations:
        covered = (declared.start <= rows.times) & (rows.times < declared.until)
        if declared.kind == "exclude":
            kept &= ~covered
        elif declared.step:
            values[covered] -= declared.step
    readings = Series(rows.times, values)
    if np.count_nonzero(kept) < len(kept):
        readings = readings[kept]
    return _rain_from_totals(readings) if isinstance(gauge, Load) and gauge.total else readings


def _rain_from_totals(totals: Series) -> Series:
    """After a reset, the new total is what fell since."""
    values = totals.values
    resets = np.flatnonzero(values[1:] < (1 - _JITTER) * values[:-1] - 0.1) + 1
    peaks = [np.maximum.accumulate(stretch) for stretch in np.split(values, resets)]
    rain = np.concatenate([np.diff(stretch, prepend=0.0) for stretch in peaks])
    return Series(totals.times[1:], np.maximum(rain[1:], 0.0))
