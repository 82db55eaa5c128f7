"""A record cut down to what a plot can show."""

from dataclasses import dataclass

import numpy as np

from alerts.rules.loads import stale_loads
from daemon.history import History
from daemon.plots.thinning import thin
from models.record import Floats, Indices, Series

POINTS = 1200
_PLOTTED_MEASURES = ("state", "velocity", "inverse_velocity")
_GAP_RATIO = 4

Column = list[float | None]


@dataclass(frozen=True)
class Table:
    """Columns with an entry for each time, null where unknown. A line breaks before each index in `gaps`."""

    times: list[float]
    gaps: list[int]
    columns: dict[str, Column]


@dataclass(frozen=True)
class Curves:
    """`count` is the number of readings before thinning. `level` runs from -1 (unknown) to 4 (red)."""

    count: int
    thinned: bool
    problem: str
    readings: Table
    forecast: Table
    loads: dict[str, Table]


def curves_of(history: History, points: int = POINTS) -> Curves:
    readings, band, ahead = history.readings, history.expected, history.forecast
    peaked: dict[str, Floats] = {
        "observed": readings.values,
        "residual": readings.values - band.predicted,
        "level": history.levels.astype(float),
        **{name: history.measures[name] for name in _PLOTTED_MEASURES if name in history.measures},
    }
    others = {"expected": band.predicted, "lower": band.lower, "upper": band.upper}
    others |= {f"{name}_part": values for name, values in history.parts.items()}
    others["water_level"] = _water_level(history)
    table = _table(readings.times, peaked, others, points)
    forecast = {"forecast": ahead.predicted, "lower": ahead.lower, "upper": ahead.upper}
    return Curves(
        count=len(readings),
        thinned=any(len(series) > points for series in (readings, *history.loads.values())),
        problem=history.problem,
        readings=table,
        forecast=_table(history.forecast_times, forecast, {}, points),
        loads={role: _table(s.times, {"value": s.values}, {}, points) for role, s in history.loads.items()},
    )


def _table(times: Floats, peaked: dict[str, Floats], others: dict[str, Floats], points: int) -> Table:
    """Keeps the peaks of each of `peaked`, and leaves out a column in which nothing is known."""
    known = {name: values for name, values in (peaked | others).items() if np.isfinite(values).any()}
    if not known:
        return Table([], [], {})
    gaps = _gaps(times, points)
    peaks = [thin(values, points) for name, values in known.items() if name in peaked]
    kept = np.unique(np.concatenate([*peaks, gaps - 1, gaps]))
    columns = {name: _column(values[kept]) for name, values in known.items()}
    return Table(times[kept].tolist(), kept.searchsorted(gaps).tolist(), columns)


def _gaps(times: Floats, points: int) -> Indices:
    """The readings that end a silence which is long beside the steps around it, and wide enough to see."""
    steps = np.diff(times)
    if len(steps) < 2:
        return np.empty(0, np.intp)
    around = np.maximum(np.append(steps[1:], 0), np.append(0, steps[:-1]))
    return np.flatnonzero((steps > _GAP_RATIO * around) & (steps > (times[-1] - times[0]) / points)) + 1


def _water_level(history: History) -> Floats:
    times, level = history.readings.times, history.whole_loads.present().get("level", Series())
    if not len(level) or not len(times):
        return np.full(len(times), np.nan)
    stale = stale_loads(history.whole_loads, ("level",), times)["level"]
    return np.where(stale, np.nan, np.interp(times, level.times, level.values))


def _column(values: Floats) -> Column:
    cells = values.astype(object)
    cells[~np.isfinite(values)] = None
    return list(cells)
