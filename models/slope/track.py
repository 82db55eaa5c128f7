"""Movement over trailing windows of 1, 2, 4... readings, with the noise margin of each.

Arrays here have a row for each window length and a column for each reading. A stack's axis comes between.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.record import Bools, Floats, Indices, Series
from models.slope.creep import MARGIN_SIGMAS, Creep
from models.stacks import deeper, picked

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
    padding: Indices | int = 0
    """In a stack, the readings at the start of each row that are no part of its record."""

    @cached_property
    def settled(self) -> Floats:
        """The values less each spike that the next one contradicted. A reading may use only earlier ones."""
        settled = self.readings.values.copy()
        changes = np.diff(settled)
        across, sizes = changes[..., :-1] + changes[..., 1:], np.abs(changes)
        heights = np.minimum(sizes[..., :-1], sizes[..., 1:]) - MARGIN_SIGMAS * self.creep.least_wander
        rows, before = np.atleast_2d(heights > 2 * np.abs(across)).nonzero()
        if len(rows):
            times, values, across, heights = np.atleast_2d(self.readings.times, settled, across, heights)
            # Neither a sound reading between two spikes nor a small step back on a fast slope is a spike.
            recent = values[rows[:, None], np.maximum(before[:, None] - np.arange(SPIKE_CONTEXT), 0)]
            height = heights[rows, before]
            apart = np.abs(values[rows, before + 1] - np.median(recent, axis=1)) > height / 2
            is_spike = apart & (height > 2 * np.abs(np.diff(recent)).min(axis=1))
            rows, before = rows[is_spike], before[is_spike]
            start, peak, end = (times[rows, before + step] for step in range(3))
            values[rows, before + 1] = (
                values[rows, before] + (peak - start) / (end - start) * across[rows, before]
            )
        return settled

    def latest(self, at: Indices) -> Windows:
        return self._windows(at, self.readings.times[..., at], self.readings.values[..., at], at)

    def before(self, windows: Windows, at: Indices) -> Windows:
        """The windows of the same lengths that end where these start."""
        ends = np.maximum(windows.starts, self._oldest(at) + 1)
        reached = np.where(ends == at, self.readings.values[..., at], picked(self.settled, ends))
        return self._windows(ends, picked(self.readings.times, ends), reached, at)

    def confirmed(self, latest: Windows, signs: Floats, at: Indices) -> Floats:
        """The size of each move with its largest two neighbouring changes replaced by the mean of the others.

        That leaves nothing of a re-zeroing, even where the logger's averaging has spread it over two
        readings. A window of two changes counts the smaller one twice, and a window of one counts none.
        """
        stretch = slice(max(at[0] - LONGEST_WINDOW, 0), at[-1] + 1)
        times, values = self.readings.times[..., stretch], self.settled[..., stretch]
        # The pair that ends at each reading, as the next reading sees it.
        pairs = np.zeros(times.shape)
        moves = values[..., 2:-1] - values[..., :-3] - self.creep.rate * (times[..., 2:-1] - times[..., :-3])
        np.copyto(pairs[..., 3:], moves, where=np.arange(stretch.start, stretch.stop - 3) >= self.padding)
        most, least = (_over_windows(each, pairs[..., 1:], len(at), 2) for each in (np.maximum, np.minimum))
        usual = signs * self.creep.rate * latest.spans
        newest = latest.moves[1] - self.creep.rate * latest.spans[1]
        largest = np.maximum(np.where(signs > 0, most, -least), signs * newest)

        changes = at - latest.starts
        others = np.abs(latest.moves) - usual - largest
        # The largest pair stands out even in plain noise, and taking all of it would dull every window.
        noise = np.clip(largest - 2 * others / changes, 0, latest.margins[1] / 2)
        confirmed = (usual + noise + others * changes / np.maximum(changes - 2, 1)) * (changes > 2)
        last = signs[1] * latest.moves[0]
        confirmed[1] = 2 * np.minimum(last, np.abs(latest.moves[1]) - last)
        return np.asarray(np.maximum(confirmed, 0))

    def _oldest(self, at: Indices) -> Indices:
        return np.maximum(at - LONGEST_WINDOW, self.padding)

    def _windows(self, ends: Indices, until: Floats, reached: Floats, at: Indices) -> Windows:
        oldest, lengths = self._oldest(at), deeper(LENGTHS, self.settled.ndim - 1)
        starts = np.maximum(ends - lengths, oldest)
        spans = until - picked(self.readings.times, starts)
        margins = np.maximum(self.creep.margin(spans), self.least_margin)
        if not self.creep.least_wander.all():
            # With nothing known of its noise, allow for a random walk of half a count a reading.
            walk = MARGIN_SIGMAS / 2 * self._smallest_change(at) * np.sqrt(lengths)
            margins = np.maximum(margins, walk * (self.creep.least_wander == 0))
        return Windows(starts, spans, reached - picked(self.settled, starts), margins, starts > oldest)

    def _smallest_change(self, at: Indices) -> Floats:
        """Stands in for the resolution of a gauge that never moved in its history."""
        sizes = np.abs(np.diff(self.readings.values[..., max(at[0] - LONGEST_WINDOW, 0) : at[-1] + 1]))
        smallest = _over_windows(np.minimum, np.where(sizes > 0, sizes, np.inf), len(at))[-1]
        return np.where(np.isfinite(smallest), smallest, 1.0)


def _over_windows(
    extreme: Callable[[Floats, Floats], Floats], items: Floats, count: int, shorter_by: int = 0
) -> Floats:
    """The extreme of `items` in every window that ends at one of the last `count`, found by doubling."""
    missing = LONGEST_WINDOW + count - 1 - items.shape[-1]
    running, covered = np.concatenate([items[..., :1].repeat(missing, axis=-1), items], axis=-1), 1
    found = []
    for length in LENGTHS[:, 0].tolist():
        while (step := min(length - shorter_by - covered, covered)) > 0:
            running, covered = extreme(running[..., step:], running[..., :-step]), covered + step
        found.append(running[..., -count:])
    return np.array(found)
