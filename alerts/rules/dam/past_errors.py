"""The reference's out-of-sample errors, made fit to stand for the ones it will make from now on."""

import numpy as np

from models.interface import FitError, Reference
from models.record import Floats, Record, Series

FEWEST_ERRORS = 12
BATCH = 20_000
FOLD_SHARE = 0.15
"""Of the record: about how far ahead of its own data a fit was tested."""


def past_errors(reference: Reference, record: Record) -> Series:
    errors = reference.errors
    if len(errors) < FEWEST_ERRORS:
        raise FitError(f"the reference was tested on {len(errors)} readings, and alarms need {FEWEST_ERRORS}")
    errors = _filled(errors, reference, record)
    if "level" in reference.summary.loads:
        errors = _tamed(errors, record)
    # A campaign of frequent readings must not outvote the years around it.
    return thinned(errors, 0.6 * errors.pace)


def thinned(series: Series, slot: float) -> Series:
    """The first value in each slot of time."""
    return series[np.diff(series.times // slot, prepend=-np.inf) > 0]


def _filled(errors: Series, reference: Reference, record: Record) -> Series:
    """A model may test on a sample of a dense record, but the rules see every reading.

    An error is the finished fit's residual plus the gap between that fit and an earlier one. The gap
    changes slowly, so it can be interpolated.
    """
    readings = record.readings.since(errors.times[0]).through(errors.times[-1])
    if errors.pace < 1.5 * readings.pace:
        return errors
    batches = np.array_split(readings.times, len(readings) // BATCH + 1)
    predicted = np.concatenate([reference.expect(record.loads, times).predicted for times in batches])
    fitted = Series(readings.times, readings.values - predicted)[np.isfinite(predicted)]
    gaps = errors.values - np.interp(errors.times, fitted.times, fitted.values)
    return Series(fitted.times, fitted.values + np.interp(fitted.times, errors.times, gaps))


def _tamed(errors: Series, record: Record) -> Series:
    """Scale the errors made at water levels then unseen down to the size of the rest.

    The finished reference has seen those levels, and at the next new one the rules make their own allowance.
    """
    times = record.readings.times
    level = np.interp(times, record.loads.level.times, record.loads.level.values)
    known = np.maximum(times.searchsorted(errors.times - FOLD_SHARE * (times[-1] - times[0])) - 1, 0)
    then = np.interp(errors.times, times, level)
    unseen = (then < np.minimum.accumulate(level)[known]) | (then > np.maximum.accumulate(level)[known])
    if not 0 < unseen.mean() < 0.5 or _size(errors.values[unseen]) <= _size(errors.values[~unseen]):
        return errors
    shrink = _size(errors.values[~unseen]) / _size(errors.values[unseen])
    return Series(errors.times, np.where(unseen, shrink, 1) * errors.values)


def _size(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
