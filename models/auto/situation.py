"""All that is known for a forecast, reduced to a first guess and the terms that may correct it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.auto.carry import carry
from models.auto.inputs import Inputs
from models.auto.recent import Recent, window_rows
from models.auto.response import Response
from models.features import season
from models.record import Floats, Loads, Series
from models.storage import storable


@dataclass(frozen=True, eq=False)
class Situation:
    """One row for each forecast. Terms and scales are in units of the usual change between readings."""

    guess: Floats
    leads: Floats
    terms: dict[str, Floats]
    scales: Floats
    """Positive figures, some mix of which is the size of the error to expect."""


@storable("auto.dam")
@dataclass(frozen=True, eq=False)
class Dam:
    """The first guess is the response to the loads, plus what will be left of the recent residuals."""

    response: Response
    unevenness: Series
    unit: float

    def situation(
        self,
        readings: Series,
        loads: Loads,
        newest: NDArray[np.intp],
        times: Floats,
        values: Floats,
        reach: float,
    ) -> Situation:
        """`newest` is the last row that each forecast may use, and `values` the inputs at its time."""
        response = self.response
        ends, windows = _distinct(newest)
        rows = window_rows(ends)
        used, places = (
            (rows[0], np.arange(rows.size)) if len(ends) == 1 else np.unique(rows, return_inverse=True)
        )
        places, past = places.reshape(rows.shape), readings.times[used]
        all_times = np.concatenate([past, times])
        inputs = np.concatenate([response.basis.inputs.at(loads, past), values])
        predicted, doubts = response.predict(inputs, all_times)
        if np.isnan(predicted[: len(used)]).any():
            # Readings from before the loads began are replaced by the first one after.
            first = np.minimum(np.isnan(predicted[places]).sum(axis=1), rows.shape[1] - 1)
            later = np.maximum(np.arange(rows.shape[1]), first[:, None])
            rows, places = np.take_along_axis(rows, later, 1), np.take_along_axis(places, later, 1)
        loaded = predicted - response.irreversible(all_times)
        sizes = np.interp(loaded, self.unevenness.times, self.unevenness.values)
        when, later_on = past[places], slice(len(used), None)
        residuals = (readings.values[rows] - predicted[places]) / self.unit
        recent = Recent.of(when, residuals, 1.0)
        window = (when, sizes[places], doubts[places])
        carried, sigma = carry(
            response, window, recent.values, (times, sizes[later_on], doubts[later_on]), windows
        )
        leads = np.maximum(times - when[windows, -1], 0)
        doubted = recent.doubted[windows]
        terms = {
            "speed": recent.speeds[windows] * np.minimum(leads, reach)[:, None],
            "pull": recent.pulls[windows],
            "carried": (carried - residuals[windows, -1])[:, None],
            "response": ((predicted[later_on] - predicted[places[windows, -1]]) / self.unit)[:, None],
        }
        # Until the next reading tells a step from a spike, the forecast goes half way.
        guess = predicted[later_on] + self.unit * (carried - doubted / 2)
        sigma = sigma[:, None] / self.unit
        scales = [sigma, sigma * recent.roughness[windows, 1:], np.abs(terms["response"])]
        return Situation(guess, leads, terms, np.concatenate(scales, axis=1))


@storable("auto.slope")
@dataclass(frozen=True, eq=False)
class Slope:
    """The first guess is the last reading. The loads act on the speed, and never on the position."""

    inputs: Inputs
    yearly: bool
    unit: float
    pace: float

    def situation(
        self,
        readings: Series,
        loads: Loads,
        newest: NDArray[np.intp],
        times: Floats,
        values: Floats,
        reach: float,
    ) -> Situation:
        rows = window_rows(newest)
        last, when = readings.values[newest], readings.times[newest]
        recent = Recent.of(readings.times[rows], (readings.values[rows] - last[:, None]) / self.unit, 1.0)
        leads = np.maximum(times - when, 0)
        run = np.minimum(leads, reach)[:, None]
        moves = recent.speeds * run
        steady = (recent.speeds[:, 2:3] * self.pace) ** 2
        clear = steady / (steady + recent.roughness[:, 2:] ** 2 + 1e-9)
        terms = {"creep": run / self.pace, "speed": moves, "clear speed": moves * clear, "pull": recent.pulls}
        before = self.inputs.at(loads, when)
        for name, own in self.inputs.columns.items():
            terms[name] = values[:, own] * run / self.pace
            change = values[:, own] - before[:, own]
            terms[f"{name} by speed"] = np.tanh(change / 2) * moves[:, 2:3]
        if self.yearly:
            terms["season"] = season(times - leads / 2) * run / self.pace
        scales = np.concatenate([np.ones_like(run), recent.roughness, recent.activity], axis=1)
        return Situation(last, leads, terms, scales)


def _distinct(newest: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """`np.unique` with its inverse, but quick for the usual case of many leads from one origin."""
    if (newest == newest[0]).all():
        return newest[:1], np.zeros(len(newest), dtype=np.intp)
    return np.unique(newest, return_inverse=True)
