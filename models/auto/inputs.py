"""Which loads an instrument can learn from, and their lags on a common scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.durations import DAY, HOUR
from models.features import antecedent_rain, lagged
from models.interface import FEWEST_READINGS, FitError
from models.record import Bools, Floats, Loads, Record, Series
from models.storage import storable

_CONSTANTS = {
    "level": (4 * HOUR, DAY, 4 * DAY, 15 * DAY, 50 * DAY, 150 * DAY),
    "temperature": (3 * HOUR, 0.7 * DAY, 1.5 * DAY, 4 * DAY, 10 * DAY, 25 * DAY, 60 * DAY, 150 * DAY),
    "rainfall": (4 * HOUR, 1.5 * DAY, 4 * DAY, 15 * DAY, 60 * DAY),
}
_WATCHED = {"level": 0.0, "temperature": 10 * DAY, "rainfall": 4 * DAY}
"""The lag by which each load is judged to be outside experience."""
_MARGIN = {"level": 0.01, "temperature": 0.05, "rainfall": 0.1}
"""The share of its range by which a load may pass its record before it counts as outside experience."""


@storable("auto.inputs")
@dataclass(frozen=True, eq=False)
class Inputs:
    """One column for each lag of each load, the first being the load itself."""

    constants: dict[str, tuple[float, ...]]
    centre: Floats
    spread: Floats
    lowest: Floats
    highest: Floats

    @cached_property
    def columns(self) -> dict[str, slice]:
        ends = np.cumsum([len(lags) for lags in self.constants.values()], dtype=int).tolist()
        return {
            name: slice(end - len(lags), end)
            for (name, lags), end in zip(self.constants.items(), ends, strict=True)
        }

    def at(self, loads: Loads, times: Floats) -> Floats:
        return (_lags(loads, self.constants, times) - self.centre[..., None, :]) / self.spread[..., None, :]

    def watched(self, values: Floats) -> Floats:
        """One column for each load."""
        return values.take(self._experience[0], axis=-1)

    def beyond(self, values: Floats) -> tuple[Floats, Bools]:
        """How far each load lies past its range, in standard deviations, and whether any is outside."""
        _, middle, reach, margin = self._experience
        excess = np.fmax(np.abs(self.watched(values) - middle) - reach, 0)
        return excess, np.asarray((excess > margin).any(axis=-1))

    @cached_property
    def _experience(self) -> tuple[list[int], Floats, Floats, Floats]:
        watched = [
            self.columns[name].start + int(np.abs(np.subtract(lags, _WATCHED[name])).argmin())
            for name, lags in self.constants.items()
        ]
        low, high = self.lowest[..., None, watched], self.highest[..., None, watched]
        margins = np.array([_MARGIN[name] for name in self.constants])
        return watched, (high + low) / 2, (high - low) / 2, margins * (high - low)


def choose_inputs(record: Record) -> tuple[Inputs, Series, tuple[str, ...]]:
    """The inputs, the readings for which they are all known, and notes on the loads left out."""
    readings = record.readings
    if len(readings) < FEWEST_READINGS:
        raise FitError(f"{len(readings)} readings are too few to learn from: {FEWEST_READINGS} are needed")
    span = readings.times[-1] - readings.times[0]
    usable = np.ones(len(readings), dtype=bool)
    constants, notes = {}, []
    for name, series in record.loads.present().items():
        load = series.through(readings.times[-1])
        lags = (0.0, *(lag for lag in _CONSTANTS[name] if load.pace / 2 <= lag <= span))
        values = _lags(record.loads, {name: lags}, readings.times)[:, 0]
        known = usable & np.isfinite(values) & _fresh(load, readings.times)
        if known.sum() < max(len(readings) / 2, 0.75 * FEWEST_READINGS):
            notes.append(f"{name} is left out: it is missing for too many of the readings")
        elif np.ptp(values[known]) <= 1e-9 * np.abs(values[known]).max():
            notes.append(f"{name} is left out: it never changed")
        else:
            constants[name], usable = lags, known
    values = _lags(record.loads, constants, readings.times[usable])
    centre, spread = values.mean(axis=0), values.std(axis=0)
    start = 0
    for name, lags in constants.items():
        own = slice(start, start := start + len(lags))
        # Lags of level and of temperature keep one scale, so that their differences mean something.
        if name != "rainfall":
            centre[own], spread[own] = centre[own.start], spread[own.start]
    spread[spread == 0] = 1
    values = (values - centre) / spread
    inputs = Inputs(constants, centre, spread, values.min(axis=0), values.max(axis=0))
    return inputs, readings[usable], tuple(notes)


def _fresh(load: Series, times: Floats) -> Bools:
    """False during a long outage, when the last known value says little."""
    if len(load) < 2:
        return np.zeros(len(times), dtype=bool)
    age = times - load.times[load.times.searchsorted(times, "right") - 1]
    return np.asarray(age <= max(3 * np.quantile(np.diff(load.times), 0.95), 2 * DAY))


def _lags(loads: Loads, constants: dict[str, tuple[float, ...]], times: Floats) -> Floats:
    blocks = [
        antecedent_rain(loads, lags, times) if name == "rainfall" else lagged(loads, name, lags, times)
        for name, lags in constants.items()
    ]
    return np.concatenate(blocks, axis=-1) if blocks else np.empty((*times.shape, 0))
