"""Velocity and tangent angle, from whichever trailing windows still describe the present.

A long window sees slow movement through noise, and a short one sees a change soon. A window counts only
until a shorter one contradicts it (the idea of Lepski's method), so no smoothing length has to be chosen.
"""

from dataclasses import dataclass

import numpy as np

from models.durations import DAY
from models.record import Bools, Floats, Indices
from models.slope.creep import MARGIN_SIGMAS
from models.slope.track import LONGEST_WINDOW, Track, Windows

REACH_PACES, SHORTEST_REACH = 160, 45 * DAY
"""No window spans more than the longer of these. The spare lengths serve when a site reads faster."""
UNEVENNESS = 0.1
"""Ground moves in fits and starts, so rates that differ by this share are not told apart."""
NEWER_HALF = 1 / 3
"""A window counts only as much movement as has this share in its newer half: the rest has stopped."""


@dataclass(frozen=True, eq=False)
class Motion:
    """All but `velocity` and `acceleration` have a row for each of their window lengths."""

    latest: Windows
    earlier: Windows
    in_reach: Bools
    confirmed_speeds: Floats
    stepped: Bools
    """Whether most of the window's movement is one step."""
    ratios: Floats
    """The tangent of the tangent angle in windows of four or more; 0 in one that does not count."""
    jumps: Floats
    """The same for the newest change and for the newest two, which nothing confirms yet."""
    velocity: Floats
    acceleration: Floats


def measure_motion(track: Track, at: Indices) -> Motion:
    latest = track.latest(at)
    earlier = track.before(latest, at)
    spans, margins, rates = latest.spans, latest.margins, latest.rates
    in_reach = spans <= np.maximum(REACH_PACES * track.creep.spans[..., :1], SHORTEST_REACH)
    in_reach[:3] = True

    signs, sizes = np.sign(latest.moves), np.abs(latest.moves)
    confirmed = track.confirmed(latest, signs, at)
    speeds = confirmed / spans
    stepped = sizes > 2 * confirmed + 4 * margins
    stepped[:2] = False
    counts = in_reach & uncontradicted(signs * speeds, rates, latest.errors + UNEVENNESS * np.abs(rates))

    usual = abs(track.creep.rate) * spans
    # After a gap or a change of pace, the newer half of the readings may cover too little time to tell.
    covered = np.minimum(2 * spans[:-1] / spans[1:], 1)
    newer = signs[1:] * latest.moves[:-1] - usual[:-1] + (1 - covered) * margins[:-1]
    confirmed[1:] = np.minimum(confirmed[1:], usual[1:] + newer / (NEWER_HALF * covered))
    # The margin comes off the movement, and it is also the floor under the usual rate of a slope at rest.
    proven, steady = np.maximum(confirmed - margins, 0) * counts, usual + margins
    ratios = proven / steady
    # One or two changes may be a step, so the two shortest windows show jumps and no more.
    newest = ((signs[0] * latest.moves[:2]).min(axis=0) - margins[0]) / steady[0]
    jumps = np.array([newest, ratios[1]])

    longest = np.logical_and.accumulate(counts & ~stepped).sum(axis=0) - 1
    velocity = _of_best(np.where(stepped, signs * speeds, rates), proven / spans, otherwise=longest)
    acceleration = _acceleration(latest, earlier, longest)
    return Motion(latest, earlier, in_reach, speeds, stepped, ratios[2:], jumps, velocity, acceleration)


def undiminished(motion: Motion) -> Bools:
    """The windows of four or more whose speed every shorter one bears out, to within one standard deviation.

    The others may be the tail of a surge that has stopped.
    """
    windows = motion.latest
    errors = windows.errors / MARGIN_SIGMAS + UNEVENNESS * np.abs(windows.rates)
    return uncontradicted(np.sign(windows.moves) * motion.confirmed_speeds, windows.rates, errors)[2:]


def beyond_daily_cycle(track: Track, motion: Motion, at: Indices) -> Floats:
    """Each window's ratio over whole days, in which a daily cycle comes to nothing; infinite if unknown.

    A history that was read once a day, or that lasted only hours, has not shown that cycle as noise.
    """
    times, spans, starts = track.readings.times, motion.latest.spans, motion.latest.starts
    # A window of under a day starts earlier; a longer one ends earlier, at the hour at which it starts.
    yesterday = times[at] - DAY
    last_day = track.readings.values[at] - np.interp(yesterday, times, track.settled)
    days = np.floor((times[at - 1] - times[starts]) / DAY)
    ends = times[starts] + days * DAY
    whole, opposite = np.interp([ends, ends - DAY / 2], times, track.settled) - track.settled[starts]
    # A daily value may be a mean, which belongs to no hour, so both halves of the cycle must bear it out.
    daily = times[starts + 1] - times[starts] >= DAY / 3
    whole = np.where(daily, np.clip(whole, np.minimum(opposite, 0), np.maximum(opposite, 0)), whole)
    moves = np.abs(np.where(days > 0, whole, last_day))
    known = (yesterday >= times[np.maximum(at - LONGEST_WINDOW, 0)]) & (times[at] - times[at - 1] < DAY / 3)
    margins = motion.latest.margins
    return np.where(known, (moves - margins) / (abs(track.creep.rate) * spans + margins), np.inf)


def uncontradicted(claims: Floats, estimates: Floats, errors: Floats) -> Bools:
    """True up to the first window that claims more, in its own direction, than a shorter one allows."""
    above = (claims > 0) & (claims - errors > np.minimum.accumulate(estimates + errors))
    below = (claims < 0) & (claims + errors < np.maximum.accumulate(estimates - errors))
    return ~np.logical_or.accumulate(above | below)


def _acceleration(latest: Windows, earlier: Windows, longest: Indices) -> Floats:
    """From the pair of windows that shows the most beyond noise, or else from the longest pair."""
    rises, between = latest.rates - earlier.rates, (latest.spans + earlier.spans) / 2
    proven = np.maximum(np.abs(rises) - 2 * (latest.errors + earlier.errors), 0) / between * latest.preceded
    otherwise = np.minimum(longest, latest.preceded.sum(axis=0) - 1)
    return np.where(latest.preceded[0], _of_best(rises / between, proven, otherwise), np.nan)


def _of_best(figures: Floats, merits: Floats, otherwise: Indices) -> Floats:
    """Each reading's figure in the window that has the most merit."""
    chosen = np.where(merits.any(axis=0), merits.argmax(axis=0), otherwise)
    return np.asarray(np.take_along_axis(figures, chosen[None], axis=0)[0])
