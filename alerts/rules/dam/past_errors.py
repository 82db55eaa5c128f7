"""The reference's out-of-sample errors, made fit to stand for the ones it will make from now on."""

import numpy as np

from models.interface import FitError, Reference
from models.record import Floats, Record, Series

FEWEST_ERRORS = 12
FOLD_SHARE = 0.15
"""Of the record: about how far ahead of its own data a fit was tested."""


def past_errors(reference: Reference, record: Record) -> Series:
    errors = reference.errors
    if len(errors) < FEWEST_ERRORS:
        raise FitError(f"the reference was tested on {len(errors)} readings, and alarms need {FEWEST_ERRORS}")
    if "level" in reference.summary.loads:
        errors = _tamed(errors, record)
    return _thinned(errors)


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


def _thinned(errors: Series) -> Series:
    """A campaign of frequent readings must not outvote the years around it."""
    slots = (errors.times - errors.times[0]) // (0.6 * errors.pace)
    return errors[np.diff(slots, prepend=-1) > 0]


def _size(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
