"""Keeping a level up until its cause has clearly gone, with no state and a bounded look back."""

from collections.abc import Callable

import numpy as np

from alerts.rules.dam.residuals import Residuals
from alerts.rules.verdict import held, latest
from models.record import Bools

RELEASE = 0.6
"""A level comes down when its statistic falls below this share of the threshold."""
BATCH = 20_000

Test = Callable[[slice], tuple[Bools, Bools]]
"""For some rows, by column: where the threshold is crossed, and where the cause is gone."""


def raised(test: Test, residuals: Residuals) -> Bools:
    """(readings from `first` on, columns)."""

    def run(start: int, stop: int) -> tuple[Bools, Bools]:
        rows = slice(start, stop)
        on, off = test(rows)
        return on & (residuals.trust[..., rows, None] > 0), off & residuals.can_clear[..., rows, None]

    first, earliest = residuals.first, residuals.earliest
    starts = range(first, len(residuals), BATCH) or [first]
    batches = [run(start, min(start + BATCH, len(residuals))) for start in starts]
    on, off = batches[0]
    if on.shape[-2] == 1 and (earliest == first or (on | off).all()):
        return on  # the usual poll: the newest reading settles it
    on, off = (np.concatenate(side, axis=-2).mT for side in zip(run(earliest, first), *batches, strict=True))
    fresh = np.arange(on.shape[-1]) - latest(on) <= residuals.hold
    return np.asarray((held(on, off) & fresh).mT[..., first - earliest :, :])
