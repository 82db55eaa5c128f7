"""Whether the loads behind a reading can be trusted: there, on time, and free of jumps."""

from functools import partial

import numpy as np
from scipy.ndimage import median_filter

from models.durations import DAY, HOUR
from models.record import Bools, Floats, Loads, Series

_PACE_WINDOW = 15
_STALE_PACES = 3.0
# Rain is left out: a model does without a dead rain gauge, and its own overdue incident reports it.
_SHORTEST_GRACE = {"level": 6 * HOUR, "temperature": 3 * DAY}
_JUMP_WINDOW = 5
_JUMP_FACTOR = 3.0


def stale_loads(loads: Loads, needed: tuple[str, ...], times: Floats) -> dict[str, Bools]:
    """For each load that is needed, the times at which its last value is too old to stand for it."""
    stale = {}
    for name in _SHORTEST_GRACE.keys() & needed:
        expiry = loads.shared(("expiry", name), partial(_expiry, getattr(loads, name), _SHORTEST_GRACE[name]))
        stale[name] = times > expiry[getattr(loads, name).times.searchsorted(times, "right")]
    return stale


def loads_due_at(loads: Loads, needed: tuple[str, ...]) -> float:
    """When the next value of a needed load is due. Readings from then on wait for it."""

    def due_at() -> float:
        each: list[Series] = [getattr(loads, name) for name in _SHORTEST_GRACE.keys() & needed]
        return float(min((s.times[-1] + _paces(s)[-1] for s in each if len(s) > 1), default=np.inf))

    return loads.shared(("due", needed), due_at)


def jumped_before(load: Series, time: float, span: float) -> float | None:
    """When, within `span` before `time`, the load jumped far further than it ever had; None if it did not."""
    known = load.through(time)
    changes = np.abs(np.diff(known.values)) / np.maximum(np.diff(known.times), known.pace)
    recent = max(len(known.since(time - span)), _JUMP_WINDOW)
    if len(changes) < recent + 30:
        return None
    largest = int(np.argmax(changes[-recent:])) - recent
    jumped = changes[largest] > _JUMP_FACTOR * np.quantile(changes[:-recent], 0.998)
    return float(known.times[largest]) if jumped else None


def _paces(series: Series) -> Floats:
    """The pace as it was known at each value."""
    gaps = np.diff(series.times, prepend=series.times[0])
    padded = np.concatenate([np.full(_PACE_WINDOW, gaps[min(1, len(gaps) - 1)]), gaps[1:]])
    paces = median_filter(padded, _PACE_WINDOW, origin=_PACE_WINDOW // 2)[_PACE_WINDOW - 1 :]
    return np.concatenate([[0.0], paces[1:]])


def _expiry(series: Series, shortest_grace: float) -> Floats:
    """Until when each value holds, after one entry for the time before the first."""
    if not len(series):
        return np.array([-np.inf])
    return np.concatenate(
        [[-np.inf], series.times + np.maximum(_STALE_PACES * _paces(series), shortest_grace)]
    )
