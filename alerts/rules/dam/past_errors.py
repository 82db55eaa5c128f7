"""The reference's out-of-sample errors, made fit to stand for the ones it will make from now on.

Those errors come from earlier fits, which knew less than the finished one. Each is the finished fit's
residual plus a gap between the two fits, and the gap is the part that more history shrinks.
"""

import numpy as np

from alerts.rules.dam.noise import FOLD_SHARE, GROWTH_AGE
from models.durations import DAY, YEAR
from models.interface import FitError, Reference
from models.record import Floats, Loads, Record, Series

FEWEST_ERRORS = 12
BATCH = 20_000
YOUNG, MATURE = 3 * YEAR, 5 * YEAR
"""A young record has not met the reservoir's habits yet, so its errors are taken as they are."""


def past_errors(reference: Reference, record: Record) -> Series:
    errors = reference.errors
    if len(errors) < FEWEST_ERRORS:
        raise FitError(f"the reference was tested on {len(errors)} readings, and alarms need {FEWEST_ERRORS}")
    start, span = record.readings.times[0], np.ptp(record.readings.times)
    maturity = np.clip((span - YOUNG) / (MATURE - YOUNG), 0, 1)
    fitted = fitted_residuals(reference, record)
    # A model may test on a sample of a dense record, but the rules see every reading. The gap changes slowly.
    gaps = errors.values - np.interp(errors.times, fitted.times, fitted.values)
    gaps = np.interp(fitted.times, errors.times, gaps)
    # The variance that estimating a fit adds falls as one over its readings.
    known = np.clip((fitted.times - start) / span - FOLD_SHARE / 2, FOLD_SHARE, 1)
    values = fitted.values + gaps * known ** (maturity / 2)
    if "level" in reference.summary.loads:
        values = values * _unseen_level_discount(Series(fitted.times, values), record) ** maturity
    # A campaign of frequent readings must not outvote the years around it.
    return thinned(Series(fitted.times, values), 0.6 * fitted.pace)


def expected_growth(reference: Reference, record: Record) -> float:
    """The error that age adds, in today's sigmas: how the band widens when the last year comes again."""
    times = thinned(record.readings.since(record.readings.times[-1] - YEAR), 7 * DAY).times
    loads = (record.loads.level, record.loads.temperature, record.loads.rainfall)
    level, temperature, rainfall = (Series(load.times + GROWTH_AGE, load.values) for load in loads)
    now = reference.expect(record.loads, times)
    then = reference.expect(Loads(level, temperature, rainfall), times + GROWTH_AGE)
    ratios = then.sigma[now.sigma > 0] / now.sigma[now.sigma > 0]
    ratios = ratios[np.isfinite(ratios)]
    return float(np.sqrt(max(np.median(ratios) ** 2 - 1, 0))) if len(ratios) else 0.0


def thinned(series: Series, slot: float) -> Series:
    """The first value in each slot of time."""
    return series[np.diff(series.times // slot, prepend=-np.inf) > 0]


def fitted_residuals(reference: Reference, record: Record) -> Series:
    """Of the finished fit, over the period that was tested."""
    readings = record.readings.since(reference.errors.times[0]).through(reference.errors.times[-1])
    predicted = predictions(reference, record.loads, readings.times)
    return Series(readings.times, readings.values - predicted)[np.isfinite(predicted)]


def predictions(reference: Reference, loads: Loads, times: Floats) -> Floats:
    batches = np.array_split(times, len(times) // BATCH + 1)
    return np.concatenate([reference.expect(loads, batch).predicted for batch in batches])


def _unseen_level_discount(errors: Series, record: Record) -> Floats:
    """Factors that bring the errors made at water levels then unseen down to the size of the rest.

    The finished reference has seen those levels, and at the next new one the rules make their own allowance.
    """
    times = record.readings.times
    level = np.interp(times, record.loads.level.times, record.loads.level.values)
    known = np.maximum(times.searchsorted(errors.times - FOLD_SHARE * np.ptp(times)) - 1, 0)
    then = np.interp(errors.times, times, level)
    unseen = (then < np.minimum.accumulate(level)[known]) | (then > np.maximum.accumulate(level)[known])
    factors = np.ones(len(errors))
    if 0 < unseen.mean() < 0.5:
        usual, unusual = (np.sqrt(np.mean(errors.values[rows] ** 2)) for rows in (~unseen, unseen))
        factors[unseen] = usual / unusual if unusual > usual else 1
    return factors
