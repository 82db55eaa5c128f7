"""Movement over trailing windows of 1, 2, 4... readings, with the noise margin of each.

Arrays here have a row for each window length and a column for each reading.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.record import Bools, Floats, Series
from models.slope.creep import MARGIN_SIGMAS, Creep, Indices

LONGEST_WINDOW = 1024
SPIKE_CONTEXT = 7
"""Readings before a spike that help to tell it for one."""
LENGTHS = (1 << np.arange(LONGEST_WINDOW.bit_length()))[:, None]


@dataclass(frozen=True, eq=False)
class Windows:
    """None starts before the record, or before the longest window of the reading that it serves."""

    starts: Indices
    spans: Floats
    moves: Floats
    margins: Floats
    preceded: Bools
    """Whether any reading before the window may be used."""

    @cached_property
    def rates(self) -> Floats:
        return self.moves / self.spans

    @cached_property
    def errors(self) -> Floats:
        """How far noise may put each rate out."""
        return self.margins / self.spans


@dataclass(frozen=True, eq=False)
class Track:
    """Readings, with what is usual for them. `at` is always a run of consecutive readings after the first."""

    readings: Series
    creep: Creep
    least_margin: float = 0.0

    @cached_property
    def settled(self) -> Floats:
        """The values less each spike that the next one contradicted. A reading may use only earlier ones."""
        times, values = self.readings.times, self.readings.values.copy()
        changes = values[1:] - values[:-1]
        across, sizes = changes[:-1] + changes[1:], np.abs(changes)
        heights = np.minimum(sizes[:-1], sizes[1:]) - MARGIN_SIGMAS * self.creep.wander[0]
        peaks = (heights > 2 * np.abs(across)).nonzero()[0] + 1
        if len(peaks):
            # Neither a sound reading between two spikes nor a small step back on a fast slope is a spike.
            recent = values[np.maximum(peaks[:, None] - np.arange(1, SPIKE_CONTEXT + 1), 0)]
            height = heights[peaks - 1]
            apart = np.abs(values[peaks] - np.median(recent, axis=1)) > height / 2
            spikes = peaks[apart & (height > 2 * np.abs(np.diff(recent)).min(axis=1))]
            share = (times[spikes] - times[spikes - 1]) / (times[spikes + 1] - times[spikes - 1])
            values[spikes] = values[spikes - 1] + share * across[spikes - 1]
        return values

    def latest(self, at: Indices) -> Windows:
        return self._windows(at, self.readings.values[at], at)

    def before(self, windows: Windows, at: Indices) -> Windows:
        """The windows of the same lengths that end where these start."""
        ends = np.maximum(windows.starts, np.maximum(at - LONGEST_WINDOW, 0) + 1)
        return self._windows(ends, np.where(ends == at, self.readings.values[at], self.settled[ends]), at)

    def confirmed(self, latest: Windows, signs: Floats, at: Indices) -> Floats:
        """The size of each move with its largest two neighbouring changes replaced by the mean of the others.

        That leaves nothing of a re-zeroing, even where the logger's averaging has spread it over two
        readings. A window of two changes counts the smaller one twice, and a window of one counts none.
        """
        stretch = slice(max(at[0] - LONGEST_WINDOW, 0), at[-1] + 1)
        times, values = self.readings.times[stretch], self.settled[stretch]
        # The pair that ends at each reading, as the next reading sees it.
        pairs = np.zeros((len(times), 2))
        pairs[3:, 0] = values[2:-1] - values[:-3] - self.creep.rate * (times[2:-1] - times[:-3])
        pairs[:, 1] = -pairs[:, 0]
        extremes = _over_windows(np.maximum, pairs[1:], len(at), shorter_by=2)
        usual = signs * self.creep.rate * latest.spans
        newest = latest.moves[1] - self.creep.rate * latest.spans[1]
        largest = np.maximum(np.where(signs > 0, extremes[..., 0], extremes[..., 1]), signs * newest)

        changes = at - latest.starts
        others = np.abs(latest.moves) - usual - largest
        # The largest pair stands out even in plain noise, and taking all of it would dull every window.
        noise = np.clip(largest - 2 * others / changes, 0, latest.margins[1] / 2)
        confirmed = (usual + noise + others * changes / np.maximum(changes - 2, 1)) * (changes > 2)
        last = signs[1] * latest.moves[0]
        confirmed[1] = 2 * np.minimum(last, np.abs(latest.moves[1]) - last)
        return np.asarray(np.maximum(confirmed, 0))

    def _windows(self, ends: Indices, reached: Floats, at: Indices) -> Windows:
        oldest = np.maximum(at - LONGEST_WINDOW, 0)
        starts = np.maximum(ends - LENGTHS, oldest)
        spans = self.readings.times[ends] - self.readings.times[starts]
        margins = np.maximum(self.creep.margin(spans), self.least_margin)
        if not self.creep.wander[0]:
            # With nothing known of its noise, allow for a random walk of half a count a reading.
            margins = np.maximum(margins, MARGIN_SIGMAS / 2 * self._smallest_change(at) * np.sqrt(LENGTHS))
        return Windows(starts, spans, reached - self.settled[starts], margins, starts > oldest)

    def _smallest_change(self, at: Indices) -> Floats:
        """Stands in for the resolution of a gauge that never moved in its history."""
        sizes = np.abs(np.diff(self.readings.values[max(at[0] - LONGEST_WINDOW, 0) : at[-1] + 1]))
        smallest = _over_windows(np.minimum, np.where(sizes > 0, sizes, np.inf), len(at))[-1]
        return np.where(np.isfinite(smallest), smallest, 1.0)


def _over_windows(
    extreme: Callable[[Floats, Floats], Floats], items: Floats, count: int, shorter_by: int = 0
) -> Floats:
    """The extreme of `items` in every window that ends at one of the last `count`, found by doubling."""
    missing = LONGEST_WINDOW + count - 1 - len(items)
    running, covered = np.concatenate([items[:1].repeat(missing, axis=0), items]), 1
    found = []
    for length in LENGTHS[:, 0].tolist():
        while (step := min(length - shorter_by - covered, covered)) > 0:
            running, covered = extreme(running[step:], running[:-step]), covered + step
        found.append(running[-count:])
    return np.array(found)
