"""A slope's usual rate, and how far its gauge wanders over any span, learned from an unlabelled history."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from models.interface import FitError
from models.record import Floats, Indices, Series
from models.stacks import interpolated
from models.storage import storable

SHORTEST_HISTORY = 10
MARGIN_SIGMAS = 3.0
JUMP_SIGMAS = 10.0
"""A change between two readings of history that is larger than this is a spike, a step or a surge."""
SURGE_RATIO = 2.0
"""History that moved at this multiple of its median rate, and beyond noise, is not usual."""
LOPSIDEDNESS = 1.5
"""Noise may be this much wider than its quieter side; any more is taken for what is left of a surge."""
FEWEST_CHANGES = 5
"""A gauge that changed less often than this has not shown its resolution: those may be re-zeroings."""
MOST_PAIRS = 20_000


@storable("creep")
@dataclass(frozen=True, eq=False)
class Creep:
    rate: float
    """Units a second, signed."""
    direction: float
    """1 if readings rise as the slope moves, else -1."""
    spans: Floats
    wander: Floats
    """The standard deviation of movement about the usual rate over each of `spans`; 0 if it never moved."""

    @property
    def least_wander(self) -> Floats:
        return self.wander[..., :1]

    def margin(self, spans: Floats) -> Floats:
        """The movement over each span that noise could account for.

        Past the length of the history it grows in proportion, because a short history says nothing of
        slower wander, such as a day's or a season's.
        """
        measured = interpolated(spans, self.spans, MARGIN_SIGMAS * self.wander)
        return np.asarray(measured * np.maximum(spans / self.spans[..., -1:], 1))


def fit_creep(readings: Series) -> Creep:
    if len(readings) < SHORTEST_HISTORY:
        raise FitError(
            f"a slope's usual rate needs {SHORTEST_HISTORY} readings, and there are {len(readings)}"
        )
    changes = np.diff(readings.values)
    resolution = _count_size(changes)
    direction = _direction(readings, resolution)
    calm = _without_surges(_without_jumps(readings, resolution), resolution, direction)
    spans = _spans(calm)
    pairs = [_moves(calm, *_pairs(calm, span)) for span in spans]
    # The median over a middling span: short enough to give many samples, long enough to see creep.
    moves, durations = pairs[max(len(pairs) - 3, 0)]
    rate = float(np.median(moves / durations))

    wander = np.array([_spread(moves - rate * durations) for moves, durations in pairs])
    # A daily cycle vanishes over exactly one day, but not over the spans on either side.
    wander = np.maximum.accumulate(wander)
    # Few long spans fit into the history, so what each adds to the shortest may be well short of the truth.
    doubt = 1 + 2 * np.sqrt(spans / calm.pace / len(calm))
    wander = np.sqrt((doubt[0] * wander[0]) ** 2 + doubt**2 * (wander**2 - wander[0] ** 2))
    wander = np.maximum(wander, resolution / 2)
    # From the longest span measured up to about the length of the history, allow for a random walk.
    further = np.array([2.0, 4.0])
    spans, wander = np.append(spans, spans[-1] * further), np.append(wander, wander[-1] * np.sqrt(further))
    return Creep(rate, direction, spans, wander)


def _direction(readings: Series, resolution: float) -> float:
    """The way most of the movement went, leaving out any change that stands alone."""
    changes = np.diff(readings.values)
    sizes = np.abs(changes)
    most = JUMP_SIGMAS * (np.maximum(sizes[:-2], sizes[2:]) + np.median(sizes) + resolution)
    return -1.0 if np.where(sizes[1:-1] > most, 0, changes[1:-1]).sum() < 0 else 1.0


def _spans(readings: Series) -> Floats:
    return readings.pace * 2.0 ** np.arange(int(np.log2(len(readings) / 4)) + 1)


def _count_size(changes: Floats) -> float:
    """The step in which the gauge moves; 0 if it has not shown one."""
    sizes = np.abs(changes[changes != 0])
    if len(sizes) < FEWEST_CHANGES:
        return 0.0
    # A gauge that often repeats itself moves in counts, and rounding can make a few of them look smaller.
    return float(np.quantile(sizes, 0.25) if len(sizes) < 0.75 * len(changes) else sizes.min())


def _without_jumps(readings: Series, resolution: float) -> Series:
    intervals, values = np.diff(readings.times), readings.values.copy()
    usual = np.median(np.diff(values) / intervals) * intervals
    surplus = np.diff(values) - usual
    # A gauge that often slips both ways is noisy. In a short history one spike must not pass for that.
    sigma = max(_two_way(surplus, max(min(0.97, 1 - 3 / len(surplus)), 0.7)), resolution / 2)
    middle = np.median([values[:-2], values[1:-1], values[2:]], axis=0)
    values[1:-1] = np.where(np.abs(values[1:-1] - middle) > JUMP_SIGMAS / 2 * sigma, middle, values[1:-1])
    changes = np.diff(values)
    jumps = np.abs(changes - usual) > JUMP_SIGMAS * sigma * np.maximum(intervals / readings.pace, 1)
    return Series(readings.times, np.cumsum(np.concatenate([[0.0], np.where(jumps, usual, changes)])))


def _without_surges(readings: Series, resolution: float, direction: float) -> Series:
    """Cut out the stretches that moved far faster than the rest, the briefest first, and close the gaps."""
    fewest = max(len(readings) / 3, SHORTEST_HISTORY)
    for span in _spans(readings)[1:]:
        starts, ends = _pairs(readings, span)
        moves, durations = _moves(readings, starts, ends)
        usual = np.median(moves / durations) * durations
        margin = MARGIN_SIGMAS * _two_way(moves - usual, 0.995) + resolution
        fast = direction * moves > SURGE_RATIO * np.abs(usual) + margin * np.maximum(durations / span, 1)
        opened, closed = (np.bincount(edge[fast], minlength=len(readings)) for edge in (starts, ends))
        # Cut a reading wider: those at the edges were picked for their noise, and would leave a step.
        kept = np.convolve(np.cumsum(opened - closed)[:-1], np.ones(3), "same") == 0
        if kept.sum() < fewest or len(readings) < 4 * span / readings.pace:
            break
        times, values = (
            np.cumsum(np.append(0.0, np.diff(a)[kept])) for a in (readings.times, readings.values)
        )
        readings = Series(times, values)
    return readings


def _moves(readings: Series, starts: Indices, ends: Indices) -> tuple[Floats, Floats]:
    return readings.values[ends] - readings.values[starts], readings.times[ends] - readings.times[starts]


def _pairs(readings: Series, span: float) -> tuple[Indices, Indices]:
    """The first and second of pairs of readings that are about `span` apart."""
    times = readings.times
    ends = np.arange(1, len(times), len(times) // MOST_PAIRS + 1)
    starts = np.rint(np.interp(times[ends] - span, times, np.arange(len(times)))).astype(np.intp)
    starts = np.minimum(starts, ends - 1)
    durations = times[ends] - times[starts]
    misfit = np.abs(np.log(durations / span))
    near = misfit <= max(np.log(1.5), np.quantile(misfit, 0.25))
    return starts[near], ends[near]


def _spread(moves: Floats) -> float:
    """A standard deviation, raised to cover heavy tails, and capped by the quieter side of the median."""
    deviations = moves - np.median(moves)
    sides = [2 * np.mean(side(deviations, 0) ** 2) for side in (np.minimum, np.maximum)]
    return max(float(np.sqrt(min(np.mean(sides), LOPSIDEDNESS**2 * min(sides)))), _two_way(deviations, 0.995))


def _two_way(deviations: Floats, share: float) -> float:
    """The standard deviation of normal noise with the same quantile. Noise goes both ways; surges go one."""
    low, high = np.quantile(deviations, [1 - share, share])
    return max(float(min(-low, high)), 0.0) / NormalDist().inv_cdf(share)
