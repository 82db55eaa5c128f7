"""Mean scores over trailing windows."""

from dataclasses import dataclass

import numpy as np

from alerts.rules.dam.residuals import Indices
from models.durations import YEAR
from models.record import Floats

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
    widths: Indices
    """Readings in each window, doubling up to a year."""
    reach: int
    """Readings that any of them can go back."""

    @classmethod
    def at(cls, pace: float) -> "Windows":
        most = np.clip(round(YEAR / pace), 2 * NARROWEST, WIDEST)
        widths = NARROWEST * 2 ** np.arange(int(np.log2(most / NARROWEST)) + 1)
        return cls(pace, widths, max(2 * int(widths[-1]), LEAST_REACH))

    def weights(self) -> Floats:
        """(windows, readings back): the means as weighted sums, at the usual pace."""
        return (np.arange(self.widths[-1]) < self.widths[:, None]) / self.widths[:, None]

    def means(self, times: Floats, sums: Floats, rows: slice) -> Means:
        """`sums` has two rows that run up from zero: weighted scores, and their weights."""
        ends = np.arange(rows.start + 1, rows.stop + 1)[:, None]
        pace, now = LEAST_SPAN * self.pace, times[rows, None]
        by_time = times.searchsorted(now - pace * (self.widths - 1))
        starts = np.maximum(np.minimum(ends - self.widths, by_time), np.maximum(ends - self.reach, 0))
        total, weight = sums[:, ends] - sums[:, starts]
        return Means(total / np.maximum(weight, 1e-9), np.minimum(weight / self.widths, 1), starts)
