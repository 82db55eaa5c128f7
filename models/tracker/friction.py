"""The water level as a joint feels it through friction: it slips only once the level has moved far enough.

So a joint stands further open on the way down than it did at the same level on the way up.
"""

import numpy as np

from models.durations import DAY
from models.features import last_known
from models.record import Floats, Loads, Series

_DOUBLINGS = 9
"""The level is remembered for 512 days, so a record cut to `LOAD_MEMORY` gives the same answers."""


def dragged_level(loads: Loads, slacks: tuple[float, ...], times: Floats) -> Floats:
    """(times, slacks): a slider that the level drags along, never more than its slack behind.

    This is the play operator of hysteresis models, stepped once a day. NaN before the level begins.
    """
    level = loads.level
    if not len(level):
        return np.full((*times.shape, len(slacks)), np.nan)
    table = loads.shared(("dragged", slacks), lambda: _each_midnight(level, np.array(slacks)))
    rows = np.maximum(level.times.searchsorted(times, "right") - 1, 0)
    days = (level.times[rows] // DAY - level.times[0] // DAY).astype(np.intp)
    now = last_known(level, times)[..., None]
    return np.asarray(np.clip(table[days], now - slacks, now + slacks))


def _each_midnight(level: Series, slacks: Floats) -> Floats:
    """Two clips in a row make one clip, so the days can be joined by doubling."""
    midnights = np.arange(level.times[0] // DAY, level.times[-1] // DAY + 1) * DAY
    values = last_known(level, np.maximum(midnights, level.times[0]))[:, None]
    ends = np.array([values - slacks, values + slacks])
    for reach in 2 ** np.arange(_DOUBLINGS):
        ends[:, reach:] = np.clip(ends[:, :-reach], ends[0, reach:], ends[1, reach:])
    return np.asarray(ends.mean(axis=0))
