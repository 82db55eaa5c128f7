"""Whether a slope is speeding up, since when, and when its inverse velocity would reach zero.

Voight's law has velocity grow as `(failure - t) ** (-1 / (alpha - 1))`. Fukuzono's straight line of
inverse velocity is the case alpha = 2.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from models.record import Floats, Indices
from models.slope.track import LENGTHS, Track
from models.slope.velocity import UNEVENNESS, Motion, uncontradicted

WINDOW_FACTOR = 2.0
"""The failure window spans this factor each way about the time left: alpha from 3 to 1.5."""
GOING_ON = 1 / 5
"""A rise counts while this share of it shows within the newer window too; a steady rise shows half."""
PAUSE = 0.3
"""A calm that lasted this share of the movement since then parts that movement from any before."""
LAW_ERROR = 0.5
"""How far off, as a share, the law is taken to be over a window as long as the time that is left."""


@dataclass(frozen=True, eq=False)
class Trend:
    """At each reading. A strength of 1 or more is beyond noise."""

    gaining: Floats
    """The strength of a rise in speed from one window to the next."""
    sustained: Floats
    """The strength of two rises in a row, which no single spike or step can make."""
    earliest: Floats
    latest: Floats
    """The failure window, as instants; NaN without two rises in a row."""


def trend(track: Track, motion: Motion, at: Indices) -> Trend:
    new, old = motion.latest, motion.earlier
    oldest = track.before(old, at)
    direction = np.sign(motion.velocity)
    speeds = [direction * windows.rates for windows in (oldest, old, new)]
    noise = [windows.errors for windows in (oldest, old, new)]
    errors = [(noise[i] + noise[i + 1]) / 2 + UNEVENNESS * np.abs(speeds[i + 1]) for i in (0, 1)]
    rises = np.diff(speeds, axis=0)
    between = (new.spans + old.spans) / 2

    # A rise between long windows is history once shorter ones show that the speed has levelled off.
    gains = np.maximum(rises[1], 0) / between
    current = uncontradicted(gains, gains, errors[1] / between) & new.preceded & motion.in_reach
    once = rises[1] / errors[1] * current
    # On the way to failure the earlier rise is the smaller, so less is asked of it. If it is much the
    # larger, the slope is settling to a new speed.
    steepening = old.preceded & (speeds[1] > 0) & (2 * rises[1] > rises[0])
    twice = np.minimum(once, 2 * rises[0] / errors[0]) * steepening

    # To raise a level, a rise must also stand without its largest changes, and go on in the newer half.
    confirmed = np.where(LENGTHS > 1, np.minimum(speeds[2], motion.confirmed_speeds), speeds[2]) - speeds[1]
    flat = (confirmed + (noise[1] + noise[2]) / 2)[:-1] <= GOING_ON * rises[1][1:]
    going_on = np.ones_like(current)
    going_on[1:] = ~flat
    going_on[2:] &= ~(flat & (rises[1] > errors[1])[1:])[:-1]
    gaining = (once * going_on).max(axis=0)
    sustained = (np.minimum(twice, 2 * confirmed / errors[1]) * going_on)[1:].max(axis=0)

    usable = twice >= 1
    growth = np.where(usable, speeds[2], 2.0) / np.where(usable, speeds[1], 1.0)
    left = _time_left(growth, between, once * usable)
    now = track.readings.times[at]
    return Trend(gaining, sustained, now + left / WINDOW_FACTOR, now + left * WINDOW_FACTOR + new.spans[0])


def onset(track: Track, motion: Motion, index: int, column: int) -> float:
    """When the movement at one reading rose above the usual rate, looking back no further than a pause."""
    windows, reach = motion.latest, int(motion.in_reach[:, column].sum()) - 1
    stretch = slice(windows.starts[reach, column], index)
    times, values = track.readings.times[stretch][::-1], track.settled[stretch][::-1]
    ago = track.readings.times[index] - times
    slowest = abs(track.creep.rate) + windows.errors[reach, column]
    surplus = np.sign(motion.velocity[column]) * (track.readings.values[index] - values) - slowest * ago
    most = np.maximum.accumulate(surplus)
    since = np.maximum.accumulate(ago * (surplus == most))
    paused = (ago > (1 + PAUSE) * since + 2 * ago[0]) & (most > 2 * track.creep.margin(since))
    return float(track.readings.times[index] - since[paused.argmax() if paused.any() else -1])


def _time_left(growth: Floats, spans: Floats, strengths: Floats) -> Floats:
    """One estimate, from the growth in speed over each length of window that has any strength."""
    left = np.exp(np.interp(np.log(growth), *_growth_curve())) * spans
    rough = _mean_of_logs(left, np.sign(strengths))
    # Short windows are noisy, and long ones reach back to when the slope followed another law.
    variances = (0.5 / np.maximum(strengths, 1)) ** 2 + (LAW_ERROR * spans / rough) ** 2
    return _mean_of_logs(left, np.sign(strengths) / variances)


def _mean_of_logs(values: Floats, weights: Floats) -> Floats:
    """The weighted geometric mean of each column; NaN where nothing has any weight."""
    total = weights.sum(axis=0)
    return np.asarray(np.exp((weights * np.log(values)).sum(axis=0) / np.where(total > 0, total, np.nan)))


@cache
def _growth_curve() -> tuple[Floats, Floats]:
    """Log ratio of the mean speeds in two neighbouring windows, against log time left in window lengths.

    This is the law integrated over the windows. A mean speed put at a window's middle forecasts too soon.
    """
    left = np.geomspace(1e3, 1e-2, 200)
    newer, older = np.diff(np.log(left + np.arange(3)[:, None]), axis=0)
    return np.log(newer / older), np.log(left)
