"""The model that says what comes next: a first guess, a learned correction, and a band that adapts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from models.auto.basis import Basis
from models.auto.dam import Dam, fit_dam
from models.auto.inputs import Inputs, choose_inputs
from models.auto.ladder import Ladder
from models.auto.learning import learn
from models.auto.outlook import Outlook, fit_outlook
from models.auto.problem import Problem
from models.auto.recent import WINDOW, spread_rows
from models.auto.slope import Slope, fit_slope
from models.auto.surprise import Surprise, measure_gain, measure_surprise
from models.interface import Band, Summary
from models.record import Floats, Indices, Record, Series
from models.stacks import UNSTACKED, Stackable
from models.storage import storable

_BATCH = 500
_HELD_OUT = 0.2
_PAST_ORIGINS = 400


@storable("auto.forecaster")
@dataclass(frozen=True, eq=False)
class AutoForecaster(Stackable):
    summary: Summary = field(metadata=UNSTACKED)
    inputs: Inputs
    structure: Dam | Slope
    outlook: Outlook | None = None
    surprise: Surprise | None = None

    @property
    def memory(self) -> int:
        return WINDOW

    def next_reading(self, record: Record, times: Floats) -> Band:
        newest = record.readings.times.searchsorted(times) - 1
        return self.given(record, newest, times, self.inputs.at(record.loads, times))

    def ahead(self, record: Record, origins: Floats, times: Floats) -> Band:
        # Those in a stack set out from the same rows, so the first speaks for all.
        newest = np.atleast_2d(record.readings.times)[0].searchsorted(np.atleast_2d(origins)[0], "right") - 1
        if self.outlook is None or self.surprise is None:
            return self.given(record, newest, times, self.inputs.at(record.loads, origins))
        values, unknown = self.outlook.expect(record.loads, origins, times)
        return self.given(record, newest, times, values, self.surprise.half_width(values, unknown))

    def measures(self, record: Record) -> dict[str, float]:
        return {}

    def given(
        self,
        record: Record,
        newest: Indices,
        times: Floats,
        values: Floats,
        added: Floats | float = 0.0,
    ) -> Band:
        """Forecasts from the readings up to the rows `newest`, with the inputs at `times` being `values`."""
        predicted, half = np.full((2, *times.shape), np.nan)
        known = np.isfinite(values).all(axis=-1)
        answerable = np.flatnonzero((newest >= 0) & np.atleast_2d(known).any(axis=0))
        for start in range(0, len(answerable), _BATCH):
            rows = answerable[start : start + _BATCH]
            predicted[..., rows], half[..., rows] = self.structure.forecast(
                record, newest[rows], times[..., rows], values[..., rows, :]
            )
        predicted[~known] = np.nan
        return Band.around(predicted, np.hypot(half, added), self.inputs.beyond(values)[1])


def fit_forecaster(record: Record, horizon: float, settings: Mapping[str, Any]) -> AutoForecaster:
    if record.structure == "slope":
        # Its speed takes nothing from the temperature, so a dead thermometer must not stop its forecasts.
        record = replace(record, loads=replace(record.loads, temperature=Series()))
    inputs, readings, notes = choose_inputs(record)
    record = replace(record, readings=readings)
    model = _fit(record, inputs, horizon, settings)

    # The score comes from a second fit that has not seen the newest readings.
    unseen = readings[-min(int(_HELD_OUT * len(readings)), _BATCH) :]
    earlier = replace(record, readings=readings.before(unseen.times[0]))
    band = _fit(earlier, inputs, 0, model.summary.settings).next_reading(record, unseen.times)
    errors = unseen.values - band.predicted
    scores = {
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "coverage": float(np.mean((band.lower <= unseen.values) & (unseen.values <= band.upper))),
    }
    model = replace(model, summary=replace(model.summary, scores=scores, notes=notes + model.summary.notes))
    return _with_outlook(model, record, horizon) if inputs.constants else model


def _fit(record: Record, inputs: Inputs, horizon: float, settings: Mapping[str, Any]) -> AutoForecaster:
    readings = record.readings
    span = readings.times[-1] - readings.times[0]
    ladder = Ladder.between(readings.pace, min(max(horizon, 3 * readings.pace), span / 4))
    summary = Summary("auto", tuple(inputs.constants))
    if record.structure == "slope":
        return AutoForecaster(summary, inputs, fit_slope(record, inputs, ladder))
    fit = learn(
        Problem.pose(Basis.for_readings(inputs, readings, record.loads), readings, record.loads),
        settings,
        uneven=True,
    )
    dam = fit_dam(record, fit.response()[0], fit.problem.unevenness, ladder)
    return AutoForecaster(replace(summary, settings=fit.settings, notes=fit.problem.notes()), inputs, dam)


def _with_outlook(model: AutoForecaster, record: Record, horizon: float) -> AutoForecaster:
    """Learn how the loads move, and measure what it costs the forecasts not to know each of them."""
    readings, loads, inputs = record.readings, record.loads, model.inputs
    longest = min(max(horizon, readings.pace), (readings.times[-1] - readings.times[0]) / 2)
    shortest = max(min(getattr(loads, name).pace for name in inputs.constants), longest / 81)
    ladder = Ladder.between(min(shortest, longest / 1.5), longest)
    origins = readings.times[spread_rows(len(readings), _PAST_ORIGINS)]

    def effect(origins: Floats, times: Floats, values: Floats) -> Floats:
        if isinstance(model.structure, Dam):
            return model.structure.guesser.response.to_loads(values, times)[0]
        return model.given(record, readings.times.searchsorted(origins), times, values).predicted

    dam = isinstance(model.structure, Dam)
    gain = measure_gain(effect, inputs, loads, origins) if dam else Series(np.zeros(1), np.ones(1))
    outlook, optimism = fit_outlook(
        Basis.for_readings(inputs, readings, record.loads), loads, origins[-1], ladder, gain
    )
    return replace(
        model, outlook=outlook, surprise=measure_surprise(effect, outlook, optimism, gain, loads, origins)
    )
