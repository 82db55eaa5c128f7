"""Keeping a level up until its cause has clearly gone, with no state and a bounded look back."""

from collections.abc import Callable

import numpy as np

from alerts.rules.dam.residuals import Residuals
from alerts.rules.verdict import held
from models.record import Bools

RELEASE = 0.6
"""A level comes down when its statistic falls below this share of the threshold."""
BATCH = 20_000

Test = Callable[[slice], tuple[Bools, Bools]]
"""For some rows, by column: where the threshold is crossed, and where the cause is gone."""


def raised(test: Test, residuals: Residuals, first: int) -> Bools:
    """(readings from `first` on, columns)."""

    def run(start: int, stop: int) -> tuple[Bools, Bools]:
        rows = slice(start, stop)
        on, off = test(rows)
        return on & (residuals.trust[rows, None] > 0), off & residuals.can_clear[rows, None]

    starts = range(first, len(residuals), BATCH) or [first]
    batches = [run(start, min(start + BATCH, len(residuals))) for start in starts]
    on, off = batches[0]
    if len(on) == 1 and np.count_nonzero(on | off) == on.size:
        return on  # the usual poll: the newest reading settles it
    start = max(first - residuals.hold, 0)
    on, off = (np.concatenate(side) for side in zip(run(start, first), *batches, strict=True))
    rows = np.arange(1, len(on) + 1)[:, None]
    fresh = rows - np.maximum.accumulate(rows * on) <= residuals.hold
    up = np.column_stack([held(*column) for column in zip(on.T, off.T, strict=True)]) & fresh
    return np.asarray(up[first - start :])
