"""Mean scores over trailing windows."""

from dataclasses import dataclass

import numpy as np

from models.durations import YEAR
from models.record import Bools, Floats, Indices
from models.stacks import counted_before, deeper, picked

NARROWEST, WIDEST = 3, 1536
"""Readings in a window."""
LEAST_REACH = 730
"""Readings kept in view, so that the windows keep their spans when a weekly gauge comes to be read daily."""
LEAST_SPAN = 0.75
"""A window grows until it covers this share of the time that it would at the usual pace."""


@dataclass(frozen=True, eq=False)
class Means:
    """(readings, windows). A support, from 0 to 1, is how much of a full window's evidence is at hand."""

    values: Floats
    support: Floats
    starts: Indices


@dataclass(frozen=True, eq=False)
class Windows:
    pace: float
    count: int
    """They double in width, up to a year."""
    reach: int
    """Readings that any of them can go back."""

    @classmethod
    def at(cls, pace: float) -> "Windows":
        most = np.clip(round(YEAR / pace), 2 * NARROWEST, WIDEST)
        count = int(np.log2(most / NARROWEST)) + 1
        return cls(pace, count, max(NARROWEST * 2**count, LEAST_REACH))

    @property
    def widths(self) -> Indices:
        """Readings in each window."""
        return NARROWEST << np.arange(self.count)

    def weights(self) -> Floats:
        """(windows, readings back): the means as weighted sums, at the usual pace."""
        return (np.arange(self.widths[-1]) < self.widths[:, None]) / self.widths[:, None]

    def starts(self, times: Floats, rows: slice) -> Indices:
        """(readings, windows)."""
        ends, widths = np.arange(rows.start + 1, rows.stop + 1)[:, None], self.widths
        by_time = counted_before(
            times, times[..., rows, None] - deeper(LEAST_SPAN * self.pace) * (widths - 1)
        )
        return np.asarray(np.maximum(np.minimum(ends - widths, by_time), np.maximum(ends - self.reach, 0)))

    def means(self, times: Floats, sums: Floats, rows: slice) -> Means:
        """`sums` are the running totals of weighted scores and of their weights, as far back as is needed."""
        starts, skipped = self.starts(times, rows), times.shape[-1] + 1 - sums.shape[-1]
        before = [np.moveaxis(picked(each, np.moveaxis(starts - skipped, -1, 0)), 0, -1) for each in sums]
        total, weight = sums[..., rows.start + 1 - skipped : rows.stop + 1 - skipped, None] - before
        return Means(total / np.maximum(weight, 1e-9), np.minimum(weight / self.widths, 1), starts)


def running_totals(figures: Floats, weights: Floats | Bools) -> Floats:
    """Of both, each running up from zero along the last axis."""
    sums = np.zeros((2, *figures.shape[:-1], figures.shape[-1] + 1))
    sums[0, ..., 1:], sums[1, ..., 1:] = figures, weights
    return sums.cumsum(axis=-1, out=sums)
