"""Mean scores over trailing windows, and over the stretch before each."""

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

    recent: Floats
    recent_support: Floats
    earlier: Floats
    earlier_support: Floats
    starts: Indices


@dataclass(frozen=True, eq=False)
class Windows:
    pace: float
    widths: Indices
    """Readings in each window, doubling up to a year."""
    before: int
    """Readings in the stretch before a window."""
    reach: int
    """Readings that any of them can go back."""

    @classmethod
    def at(cls, pace: float) -> "Windows":
        before = int(np.clip(round(YEAR / pace), 2 * NARROWEST, WIDEST))
        widths = NARROWEST * 2 ** np.arange(int(np.log2(before / NARROWEST)) + 1)
        return cls(pace, widths, before, max(int(widths[-1]) + before, LEAST_REACH))

    def weights(self) -> tuple[Floats, Floats]:
        """(windows, readings back): the recent and the earlier means as weighted sums, at the usual pace."""
        back, widths = np.arange(self.widths[-1] + self.before), self.widths[:, None]
        return (back < widths) / widths, ((back >= widths) & (back < widths + self.before)) / self.before

    def means(self, times: Floats, sums: Floats, rows: slice) -> Means:
        """`sums` has two rows that run up from zero: weighted scores, and their weights."""
        ends = np.arange(rows.start + 1, rows.stop + 1)[:, None]
        oldest = np.maximum(ends - self.reach, 0)
        pace, now = LEAST_SPAN * self.pace, times[rows, None]

        def back(stops: Indices, latest: Floats, count: Indices | int) -> Indices:
            by_time = times.searchsorted(latest - pace * (count - 1))
            return np.asarray(np.maximum(np.minimum(stops - count, by_time), oldest))

        starts = back(ends, now, self.widths)
        opened = times[starts]
        origins = back(starts, opened, self.before)
        at_starts = sums[:, starts]
        total, weight = sums[:, ends] - at_starts
        earlier_total, earlier_weight = at_starts - sums[:, origins]
        filled = weight / np.maximum(ends - starts, self.widths)
        covered = ((now - opened) / pace + 1) / self.widths
        return Means(
            recent=total / np.maximum(weight, 1e-9),
            recent_support=np.minimum(filled, covered),
            earlier=earlier_total / np.maximum(earlier_weight, 1e-9),
            earlier_support=np.minimum(earlier_weight, (opened - times[origins]) / pace) / self.before,
            starts=starts,
        )
