"""Velocity over trailing windows of 1, 2, 4... readings at once, and which of them still describe today.

A long window sees slow movement through noise, and a short one sees a change soon. A window counts only
until a shorter one contradicts it (the idea of Lepski's method), so no smoothing length has to be chosen.
Arrays here have a row for each window length and a column for each reading.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from models.record import Bools, Floats, Series
from models.slope.creep import MARGIN_SIGMAS, Creep, Indices

UNEVENNESS = 0.1
"""Ground moves in fits and starts, so rates that differ by this share are not told apart."""
NEWER_HALF = 1 / 3
"""A window counts only as much movement as has this share in its newer half: the rest has stopped."""


@dataclass(frozen=True, eq=False)
class Windows:
    """The same windows at each reading. One that would start before the record starts with it."""

    starts: Indices
    ends: Indices
    spans: Floats
    moves: Floats
    margins: Floats

    @property
    def rates(self) -> Floats:
        return self.moves / self.spans

    @property
    def errors(self) -> Floats:
        """How far noise may put each rate out."""
        return self.margins / self.spans


@dataclass(frozen=True, eq=False)
class Motion:
    latest: Windows
    earlier: Windows
    """The windows of the same lengths that end where `latest` start."""
    ratios: Floats
    """The tangent of the tangent angle in each window; 0 in those that do not count."""
    jumps: Floats
    """The same for the newest change alone, which nothing confirms yet."""
    velocity: Floats
    acceleration: Floats


@dataclass(frozen=True, eq=False)
class Track:
    """Readings, with what is usual for them."""

    readings: Series
    creep: Creep
    longest: int
    """Readings in the longest window: a power of two."""
    least_margin: float = 0.0

    @property
    def lengths(self) -> Indices:
        return (1 << np.arange(self.longest.bit_length()))[:, None]

    def windows(self, ends: Indices, lengths: Indices, at: Indices) -> Windows:
        """`at` holds the readings on whose behalf the windows are taken."""
        times, values = self.readings.times, self.readings.values
        ends = np.maximum(ends, 1)
        starts = np.maximum(ends - lengths, 0)
        spans = times[ends] - times[starts]
        margins = np.maximum(self.creep.margin(spans), self.least_margin)
        if not self.creep.wander[0]:
            margins = np.maximum(margins, MARGIN_SIGMAS / 2 * self._smallest_change(at))
        return Windows(starts, ends, spans, values[ends] - values[starts], margins)

    def motion(self, at: Indices) -> Motion:
        """`at` is a run of consecutive readings, none of them the first."""
        latest = self.windows(at, self.lengths, at)
        earlier = self.windows(latest.starts, self.lengths, at)
        signs = np.sign(latest.moves)
        usual = abs(self.creep.rate) * latest.spans
        # The margin comes off the movement, and it is also the floor under the usual rate of a slope at rest.
        steady = usual + latest.margins

        rates, errors = latest.rates, latest.errors
        counts = uncontradicted(rates, errors + UNEVENNESS * np.abs(rates))
        confirmed = self._confirmed(latest, signs, at)
        newer = signs[1:] * latest.moves[:-1] - usual[:-1]
        # Across a gap in the readings, the newer half of them covers less than half of the time.
        share = NEWER_HALF * np.minimum(2 * latest.spans[:-1] / latest.spans[1:], 1)
        confirmed[1:] = np.minimum(confirmed[1:], usual[1:] + newer / share)
        proven = np.maximum(confirmed - latest.margins, 0) * counts
        # A return from a spike is no movement: over two readings it comes to nothing.
        jumps = ((signs[0] * latest.moves[:2]).min(axis=0) - latest.margins[0]) / steady[0]

        fastest = proven / latest.spans
        chosen = np.where(fastest.any(axis=0), fastest.argmax(axis=0), counts.sum(axis=0) - 1)
        pick = chosen, np.arange(len(at))
        gains = (rates - earlier.rates) * 2 / (latest.spans + earlier.spans)
        gains[latest.starts == 0] = np.nan
        return Motion(latest, earlier, proven / steady, jumps, rates[pick], gains[pick])

    def _confirmed(self, windows: Windows, signs: Floats, at: Indices) -> Floats:
        """The size of each move with its largest change replaced by the mean of the others.

        A spike or a re-zeroing is one change in any one direction, so it leaves nothing.
        """
        stretch = self.readings[max(at[0] - self.longest, 0) : at[-1] + 1]
        surplus = np.diff(stretch.values) - self.creep.rate * np.diff(stretch.times)
        extremes = self._over_windows(np.maximum, np.stack([surplus, -surplus], axis=1), len(at))
        largest = np.where(signs > 0, extremes[..., 0], extremes[..., 1])
        usual = signs * self.creep.rate * windows.spans
        changes = windows.ends - windows.starts
        others = np.abs(windows.moves) - usual - largest
        return np.asarray((usual + others * changes / np.maximum(changes - 1, 1)) * (changes > 1))

    def _smallest_change(self, at: Indices) -> Floats:
        """Stands in for the resolution of a gauge that never moved in its history."""
        sizes = np.abs(np.diff(self.readings.values[max(at[0] - self.longest, 0) : at[-1] + 1]))
        smallest = self._over_windows(np.minimum, np.where(sizes > 0, sizes, np.inf), len(at))[-1]
        return np.where(np.isfinite(smallest), smallest, 1.0)

    def _over_windows(
        self, extreme: Callable[[Floats, Floats], Floats], changes: Floats, count: int
    ) -> Floats:
        """The extreme of `changes` in every window that ends at one of the last `count`, by doubling."""
        missing = self.longest + count - 1 - len(changes)
        running = np.concatenate([changes[:1].repeat(missing, axis=0), changes])
        found = [running[-count:]]
        for length in self.lengths[:-1, 0].tolist():
            running = extreme(running[length:], running[:-length])
            found.append(running[-count:])
        return np.array(found)


def uncontradicted(estimates: Floats, errors: Floats) -> Bools:
    """True up to the first window that claims more, in its own direction, than a shorter one allows."""
    low, high = estimates - errors, estimates + errors
    too_much = np.where(estimates > 0, low > np.minimum.accumulate(high), high < np.maximum.accumulate(low))
    return ~np.logical_or.accumulate(too_much)
