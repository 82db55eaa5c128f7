"""What the regressors are shown: recent readings, and the loads."""

from dataclasses import dataclass

import numpy as np

from models.durations import DAY
from models.features import antecedent_rain, lagged, season
from models.record import Floats, Indices, Loads, Record, Series
from models.storage import storable

RECENT = 4
"""How many inputs "the last few readings" are."""
_LEVEL_LAGS = (0.0, 15 * DAY)
_TEMPERATURE_LAGS = (3 * DAY, 15 * DAY, 60 * DAY)
_RAIN_LAGS = (3 * DAY, 20 * DAY)
_CREEPING_CORRELATION = 0.8


def is_creeping(record: Record) -> bool:
    """Whether the record goes somewhere, so that its past values say little of its future ones."""
    times, values = record.readings.times, record.readings.values
    if record.structure == "slope" or np.ptp(values) == 0:
        return record.structure == "slope"
    return bool(abs(np.corrcoef(times, values)[0, 1]) > _CREEPING_CORRELATION)


def load_columns(loads: Loads, names: tuple[str, ...], times: Floats) -> Floats:
    columns = [np.empty((len(times), 0))]
    if "level" in names:
        level = lagged(loads, "level", _LEVEL_LAGS, times)
        columns += [level[:, :1], level[:, :1] - level[:, 1:]]
    if "temperature" in names:
        columns.append(lagged(loads, "temperature", _TEMPERATURE_LAGS, times))
    if "rainfall" in names:
        columns.append(antecedent_rain(loads, _RAIN_LAGS, times))
    if "season" in names:
        columns.append(season(times, harmonics=1))
    return np.concatenate(columns, axis=1)


def embedding(taps: Floats, dimension: int, delay: int, creeping: bool) -> Floats:
    """The matrix from a window of readings, newest first, to a delay embedding of one part of them.

    The coordinates are the part's newest value and its successive changes, which hold what its delayed
    values do without being nearly equal. A creeping record never revisits a value, so has changes only.
    """
    delayed = np.zeros((len(taps) + dimension * delay, dimension + 1))
    for back in range(dimension + 1):
        delayed[back * delay : back * delay + len(taps), back] = taps
    changes = -np.diff(delayed, axis=1)
    return changes if creeping else np.column_stack([delayed[:, 0], changes[:, :-1]])


@storable("input-table")
@dataclass(frozen=True, eq=False)
class Inputs:
    """The rows of inputs for one part of the readings."""

    embedding: Floats
    loads: tuple[str, ...]
    drift: float
    """Units a second, taken out of the readings so that uneven gaps do not look like changes of speed."""

    def at_origin(self, record: Record, last: Indices) -> Floats:
        recent = self._window(record.readings, last) @ self.embedding
        return np.hstack([recent, load_columns(record.loads, self.loads, record.readings.times[last])])

    def for_next(self, record: Record, last: Indices, known: Floats) -> Floats:
        """Adds how the loads have changed between the last reading and `known`."""
        table = self.at_origin(record, last)
        change = load_columns(record.loads, self.loads, known) - table[:, self.embedding.shape[1] :]
        return np.hstack([table, change])

    def _window(self, readings: Series, last: Indices) -> Floats:
        """The first reading stands in for those before the record."""
        rows = np.maximum(last[:, None] - np.arange(len(self.embedding)), 0)
        ages = readings.times[last, None] - readings.times[rows]
        return np.asarray(readings.values[rows] + self.drift * ages)
