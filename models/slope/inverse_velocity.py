"""Whether a slope is speeding up, since when, and when its inverse velocity would reach zero.

Voight's law has velocity grow as `(failure - t) ** (-1 / (alpha - 1))`. Fukuzono's straight line of
inverse velocity is the case alpha = 2.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from models.record import Floats
from models.slope.creep import Indices
from models.slope.velocity import UNEVENNESS, Motion, Track, uncontradicted

WINDOW_FACTOR = 2.0
"""The window runs from the time left divided by this to the time left times this: alpha from 3 to 1.5."""
LAW_ERROR = 0.25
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
    """The failure window, as instants; NaN without a sustained rise."""


def trend(track: Track, motion: Motion, at: Indices) -> Trend:
    new, old = motion.latest, motion.earlier
    oldest = track.windows(old.starts, track.lengths, at)
    direction = np.sign(motion.velocity)
    speeds = [direction * windows.rates for windows in (oldest, old, new)]
    noise = [windows.errors for windows in (oldest, old, new)]
    errors = [(noise[i] + noise[i + 1]) / 2 + UNEVENNESS * np.abs(speeds[i + 1]) for i in (0, 1)]
    rises = np.diff(speeds, axis=0)
    between = (new.spans + old.spans) / 2

    # A rise between long windows is history once shorter ones show that the speed has levelled off.
    current = uncontradicted(np.maximum(rises[1], 1e-300) / between, errors[1] / between) & (new.starts > 0)
    gaining = rises[1] / errors[1] * current
    # On the way to failure the earlier rise is the smaller, so less is asked of it.
    sustained = np.minimum(gaining, 2 * rises[0] / errors[0]) * ((old.starts > 0) & (speeds[1] > 0))

    usable = sustained >= 1
    growth = np.where(usable, speeds[2], 2.0) / np.where(usable, speeds[1], 1.0)
    left = np.exp(np.interp(np.log(growth), *_growth_curve())) * between
    # Short windows are noisy, and long ones reach back to when the slope followed another law.
    noise_share = 0.5 / np.maximum(gaining, 1)
    rough = _mean_of_logs(left, usable / between)
    left = _mean_of_logs(left, usable / (noise_share**2 + (LAW_ERROR * between / rough) ** 2))
    now = track.readings.times[at]
    latest = now + left * WINDOW_FACTOR + new.spans[0]
    return Trend(gaining.max(axis=0), sustained.max(axis=0), now + left / WINDOW_FACTOR, latest)


def onset(track: Track, motion: Motion, column: int) -> float:
    """When the movement at one reading rose above the usual rate; at most the longest window ago."""
    windows = motion.latest
    direction = np.sign(motion.velocity[column])
    usual = abs(track.creep.rate)
    spans, margins = windows.spans[:, column], windows.margins[:, column]
    surplus = direction * windows.moves[:, column] - usual * spans
    # Look back no further than a stretch of calm, so that an earlier surge is not taken for this one.
    calm = (np.diff(surplus) < margins[:-1] / 2) & (surplus[:-1] > 2 * margins[:-1])
    reach = int(calm.argmax()) + 1 if calm.any() else -1
    stretch = track.readings[windows.starts[reach, column] : windows.ends[column] + 1]
    slowest = usual + margins[reach] / spans[reach]
    lead = direction * stretch.values - slowest * (stretch.times - stretch.times[0])
    return float(stretch.times[lead.argmin()])


def _mean_of_logs(values: Floats, weights: Floats) -> Floats:
    """The weighted geometric mean of each column; NaN where nothing has any weight."""
    total = weights.sum(axis=0)
    return np.asarray(np.exp((weights * np.log(values)).sum(axis=0) / np.where(total > 0, total, np.nan)))


@cache
def _growth_curve() -> tuple[Floats, Floats]:
    """Log ratio of the mean speeds in two neighbouring windows, against log time left in window lengths.

    This is the law integrated over the windows. A mean speed put at a window's middle would forecast too soon.
    """
    left = np.geomspace(1e3, 1e-2, 200)
    newer, older = np.diff(np.log(left + np.arange(3)[:, None]), axis=0)
    return np.log(newer / older), np.log(left)
