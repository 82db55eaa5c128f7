"""The model that says what comes next: a first guess, a learned correction, and a band that adapts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.auto import screening
from models.auto.basis import Basis
from models.auto.correction import fit_correction, upper_quantile
from models.auto.inputs import Inputs, choose_inputs
from models.auto.ladder import Ladder
from models.auto.learning import learn
from models.auto.outlook import Outlook, fit_outlook
from models.auto.recent import WINDOW
from models.auto.situation import Dam, Slope
from models.interface import Band, Summary
from models.record import Floats, Loads, Record, Series
from models.storage import storable

_BATCH = 500
_EXAMPLES = {"dam": 400, "slope": 4000}
_HELD_OUT = 0.2


@storable("auto.forecaster")
@dataclass(frozen=True, eq=False)
class AutoForecaster:
    summary: Summary
    inputs: Inputs
    structure: Dam | Slope
    ladder: Ladder
    corrections: Floats
    """Weights on the terms, for each rung."""
    widths: Floats
    """Weights on the scales, for each rung."""
    floor: float
    outlook: Outlook | None = None
    surprises: Floats | None = None
    """What not knowing each load adds to half the band, for each rung of the outlook."""

    @property
    def memory(self) -> int:
        return WINDOW

    def next_reading(self, record: Record, times: Floats) -> Band:
        newest = record.readings.times.searchsorted(times) - 1
        return self.given(record, newest, times, self.inputs.at(record.loads, times))

    def ahead(self, record: Record, origins: Floats, times: Floats) -> Band:
        newest = record.readings.times.searchsorted(origins, "right") - 1
        if self.outlook is None or self.surprises is None:
            return self.given(record, newest, times, self.inputs.at(record.loads, origins))
        values, unknown = self.outlook.expect(record.loads, origins, times)
        leads = self.outlook.ladder.leads
        added = np.zeros(len(times))
        for span, surprise in zip(unknown.T, self.surprises, strict=True):
            growth = np.minimum(span / leads[0], 1) * np.maximum(span / leads[-1], 1)
            added += np.interp(span, leads, surprise) ** 2 * growth
        return self.given(record, newest, times, values, np.sqrt(added))

    def measures(self, record: Record) -> dict[str, float]:
        return {}

    def given(
        self,
        record: Record,
        newest: NDArray[np.intp],
        times: Floats,
        values: Floats,
        added: Floats | float = 0.0,
    ) -> Band:
        """Forecasts from the readings up to the rows `newest`, with the inputs at `times` being `values`."""
        predicted, half = np.full((2, len(times)), np.nan)
        answerable = np.flatnonzero((newest >= 0) & np.isfinite(values).all(axis=1))
        top, unit = self.ladder.leads[-1], self.structure.unit
        for start in range(0, len(answerable), _BATCH):
            rows = answerable[start : start + _BATCH]
            seen = self.structure.situation(
                record.readings, record.loads, newest[rows], times[rows], values[rows], 2 * top
            )
            shares = self.ladder.shares(seen.leads)
            terms = np.concatenate(list(seen.terms.values()), axis=1)
            predicted[rows] = seen.guess + unit * (terms * (shares @ self.corrections)).sum(axis=1)
            width = (seen.scales * (shares @ self.widths)).sum(axis=1)
            half[rows] = unit * width * np.sqrt(np.maximum(seen.leads / top, 1)) + self.floor
        return Band.around(predicted, np.hypot(half, added), self.inputs.beyond(values)[1])


def fit_forecaster(record: Record, horizon: float, settings: Mapping[str, Any], seed: int) -> AutoForecaster:
    inputs, readings, notes = choose_inputs(record)
    record = replace(record, readings=readings)
    model = _fit(record, inputs, horizon, settings, seed)

    # The score comes from a second fit that has not seen the newest readings.
    unseen = readings[-min(int(_HELD_OUT * len(readings)), _BATCH) :]
    earlier = replace(record, readings=readings.before(unseen.times[0]))
    band = _fit(earlier, inputs, 0, model.summary.settings, seed).next_reading(record, unseen.times)
    errors = unseen.values - band.predicted
    scores = {
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "coverage": float(np.mean((band.lower <= unseen.values) & (unseen.values <= band.upper))),
    }
    model = replace(model, summary=replace(model.summary, scores=scores, notes=notes + model.summary.notes))
    return _with_outlook(model, record, horizon) if inputs.constants else model


def _fit(
    record: Record, inputs: Inputs, horizon: float, settings: Mapping[str, Any], seed: int
) -> AutoForecaster:
    readings, loads = record.readings, record.loads
    basis = Basis.for_readings(inputs, readings)
    floor = screening.resolution(readings.values) / 2
    structure: Dam | Slope
    if record.structure == "dam":
        fit = learn(basis, readings, loads, settings, uneven=True)
        response = fit.response(seed)[0]
        latest = readings[-_EXAMPLES["dam"] :]
        residuals = latest.values - response.predict(inputs.at(loads, latest.times), latest.times)[0]
        structure = Dam(response, fit.unevenness, max(screening.roughness(residuals), floor))
        summary = Summary("auto", tuple(inputs.constants), fit.settings, notes=fit.notes)
    else:
        unit = max(screening.roughness(readings.values), floor)
        structure = Slope(inputs, basis.yearly, unit, readings.pace)
        summary = Summary("auto", tuple(inputs.constants))
    span = readings.times[-1] - readings.times[0]
    ladder = Ladder.between(readings.pace, min(max(horizon, 3 * readings.pace), span / 4))
    rungs = [_fit_rung(structure, inputs, record, lead, 2 * ladder.leads[-1]) for lead in ladder.leads]
    corrections, widths = (np.array(weights) for weights in zip(*rungs, strict=True))
    return AutoForecaster(summary, inputs, structure, ladder, corrections, widths, floor)


def _fit_rung(
    structure: Dam | Slope, inputs: Inputs, record: Record, lead: float, reach: float
) -> tuple[Floats, Floats]:
    readings = record.readings
    newest, targets, overlap = _examples(readings, lead, _EXAMPLES[record.structure])
    times = readings.times[targets]
    seen = structure.situation(readings, record.loads, newest, times, inputs.at(record.loads, times), reach)
    return fit_correction(seen, (readings.values[targets] - seen.guess) / structure.unit, overlap)


def _examples(readings: Series, lead: float, most: int) -> tuple[NDArray[np.intp], NDArray[np.intp], float]:
    """Pairs of rows about `lead` apart, and how many of the pairs span any one instant."""
    steps = max(round(lead / readings.pace), 1)
    stride = int(np.clip(len(readings) // most, 1, steps))
    targets = np.arange(len(readings) - 1, steps + 3, -stride)[:most][::-1]
    return targets - steps, targets, steps / stride


def _with_outlook(model: AutoForecaster, record: Record, horizon: float) -> AutoForecaster:
    """Learn how the loads move, and measure what it costs the forecasts not to know each of them."""
    readings, loads, inputs = record.readings, record.loads, model.inputs
    longest = min(max(horizon, readings.pace), (readings.times[-1] - readings.times[0]) / 2)
    shortest = max(min(getattr(loads, name).pace for name in inputs.constants), longest / 81)
    ladder = Ladder.between(min(shortest, longest / 1.5), longest)
    outlook = fit_outlook(Basis.for_readings(inputs, readings), loads, readings.times[-1], ladder)
    surprises = np.array([_surprises(model, outlook, record, lead) for lead in ladder.leads]).T
    return replace(model, outlook=outlook, surprises=np.maximum.accumulate(surprises, axis=1))


def _surprises(model: AutoForecaster, outlook: Outlook, record: Record, lead: float) -> list[float]:
    readings, loads = record.readings, record.loads
    last = readings.times.searchsorted(readings.times[-1] - lead, "right") - 1
    newest = np.unique(np.linspace(0, last, _BATCH).astype(np.intp))
    origins = readings.times[newest]
    times = origins + lead
    actual, usual = model.inputs.at(loads, times), outlook.usual(loads, origins, times)

    def predict(values: Floats) -> Floats:
        if isinstance(model.structure, Dam):
            return model.structure.response.predict(values, times)[0]
        return model.given(record, newest, times, values).predicted

    informed, found = predict(actual), []
    for own in model.inputs.columns.values():
        guessed = actual.copy()
        guessed[:, own] = usual[:, own]
        found.append(upper_quantile(np.abs(predict(guessed) - informed)))
    return found
