"""Hydrostatic, seasonal, time: a quartic in the level, two annual harmonics and a linear time term.

HSTT adds the lagged air temperature's departure from its own seasonal curve. Both are least-squares fits.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from models.banded import BandedForecaster, BandedReference
from models.durations import DAY, YEAR
from models.features import lagged, last_known, season
from models.interface import FitError, Forecaster, Reference, Summary
from models.record import Bools, Floats, Indices, Loads, Record
from models.requirements import require_history, with_loads
from models.storage import storable

_LAGS = (3 * DAY, 15 * DAY, 60 * DAY)
_WEATHER_MEMORY = 5 * DAY
_SPAN_FOR_SEASONS = 0.95 * YEAR
_FEWEST_MONTHS = 5
_SPAN_FOR_TIME = 1.5 * YEAR
"""On a shorter record, a dam's seasons pass for a trend."""
_COLUMNS = {"level": slice(0, 4), "thermal": slice(4, 11), "irreversible": slice(11, 13)}
_RATE = 11
_RATE_BLOCKS = 8
_RECENT = 10


@dataclass(frozen=True)
class Hst:
    with_temperature: bool = False

    def fit_reference(
        self, record: Record, *, settings: Mapping[str, Any] | None = None, seed: int = 0
    ) -> Reference:
        record, summary, train = self._prepare(record)
        return BandedReference.fit(train, record, summary)

    def fit_forecaster(
        self, record: Record, horizon: float, *, settings: Mapping[str, Any] | None = None, seed: int = 0
    ) -> Forecaster:
        record, summary, train = self._prepare(record)
        return BandedForecaster.fit(lambda known: _Carried.fit(train(known), known), record, horizon, summary)

    def _prepare(self, record: Record) -> tuple[Record, Summary, Callable[[Record], "_Curve"]]:
        require_history(record)
        record, names, notes = with_loads(record, ("level", "temperature")[: 1 + self.with_temperature])
        if self.with_temperature and "temperature" not in names:
            raise FitError("hstt needs an air temperature over most of the readings: use hst")
        terms = _Terms.fit(record, names)
        lacks = {
            "there is no level, so no hydrostatic term": "level" not in names,
            "the record covers too little of a year, so no seasonal term": not terms.seasonal,
            "the record is shorter than 18 months, so no time term": not terms.timed,
        }
        notes += tuple(note for note, true in lacks.items() if true)
        summary = Summary("hstt" if self.with_temperature else "hst", names, notes=notes)
        return record, summary, partial(_Curve.fit, names=names)


@storable("hst-terms")
@dataclass(frozen=True, eq=False)
class _Terms:
    """The columns of the regression. A term that the record cannot support is a column of zeros."""

    levels: tuple[float, float] | None
    climate: Floats | None
    """From the harmonics and a constant to the usual lagged temperatures."""
    seasonal: bool
    timed: bool
    end: float

    @classmethod
    def fit(cls, record: Record, names: tuple[str, ...]) -> "_Terms":
        times, span = record.readings.times, np.ptp(record.readings.times)
        timed = bool(span >= _SPAN_FOR_TIME or record.structure == "slope")
        months = len(np.unique(times % YEAR // (YEAR / 12)))
        terms = cls(
            None, None, bool(span >= _SPAN_FOR_SEASONS and months >= _FEWEST_MONTHS), timed, float(times[-1])
        )
        if "level" in names:
            level = last_known(record.loads.level, times)
            terms = replace(terms, levels=(float(level.min()), float(level.max())))
        if "temperature" in names:
            warmth = lagged(record.loads, "temperature", _LAGS, times)
            terms = replace(
                terms, climate=np.asarray(np.linalg.lstsq(terms._calendar(times), warmth)[0], float)
            )
        return terms

    def columns(self, loads: Loads, times: Floats, origins: Floats | None = None) -> tuple[Floats, Bools]:
        """After an origin the level holds or follows its plan, and unseasonal warmth fades."""
        known = times if origins is None else np.minimum(origins, times)
        table, outside = np.zeros((len(times), 13)), np.zeros(len(times), dtype=bool)
        if self.levels:
            low, high = self.levels
            level = _planned_level(loads, known, times)
            outside = (level < low) | (level > high)
            head = (2 * level - low - high)[:, None] / ((high - low) or np.inf)
            # A quartic is wild beyond its data, so there it goes on along its tangent.
            edge, powers = np.clip(head, -1, 1), np.arange(1, 5)
            table[:, :4] = edge ** (powers - 1) * (edge + powers * (head - edge))
        table[:, 4:8] = season(times) * self.seasonal
        if self.climate is not None:
            unseasonal = lagged(loads, "temperature", _LAGS, known) - self._calendar(known) @ self.climate
            table[:, 8:11] = unseasonal * np.exp((known - times)[:, None] / np.add(_LAGS, _WEATHER_MEMORY))
        table[:, _RATE] = (times - self.end) / YEAR * self.timed
        table[:, 12] = 1
        return table, outside

    def _calendar(self, times: Floats) -> Floats:
        return np.column_stack([season(times) * self.seasonal, np.ones(len(times))])


@storable("hst-curve")
@dataclass(frozen=True, eq=False)
class _Curve:
    terms: _Terms
    weights: Floats
    irreversible_rate: tuple[float, float] | None

    @classmethod
    def fit(cls, record: Record, names: tuple[str, ...]) -> "_Curve":
        terms = _Terms.fit(record, names)
        table, _ = terms.columns(record.loads, record.readings.times)
        mean = record.readings.values.mean()
        blocks = np.array_split(np.column_stack([table, record.readings.values - mean]), _RATE_BLOCKS)
        sums = np.array([block[:, :-1].T @ block for block in blocks])
        # Neighbouring residuals are alike, so the rate's error comes from leaving out whole blocks in turn.
        systems = np.concatenate([[sums.sum(axis=0)], sums.sum(axis=0) - sums])
        solutions = np.linalg.pinv(systems[..., :-1], rtol=1e-11, hermitian=True) @ systems[..., -1:]
        weights, rates = solutions[0, :, 0], solutions[1:, _RATE, 0]
        weights[-1] += mean
        error = float(rates.std() * np.sqrt(_RATE_BLOCKS - 1))
        return cls(terms, weights, (float(weights[_RATE]), error) if terms.timed else None)

    def expect(self, loads: Loads, times: Floats, origins: Floats | None = None) -> tuple[Floats, Bools]:
        table, outside = self.terms.columns(loads, times, origins)
        return table @ self.weights, outside

    def parts(self, loads: Loads, times: Floats) -> dict[str, Floats]:
        table, _ = self.terms.columns(loads, times)
        parts = {name: table[:, columns] @ self.weights[columns] for name, columns in _COLUMNS.items()}
        return parts | {"rain": np.zeros(len(times))}


@storable("hst-forecaster")
@dataclass(frozen=True, eq=False)
class _Carried:
    """The curve, plus the newest residual fading towards the mean of the recent ones."""

    curve: _Curve
    persistence: float
    pace: float
    memory = _RECENT

    @classmethod
    def fit(cls, curve: _Curve, record: Record) -> "_Carried":
        residuals = record.readings.values - curve.expect(record.loads, record.readings.times)[0]
        usual = np.convolve(residuals[:-1], np.ones(_RECENT) / _RECENT, "valid")
        now, then = residuals[_RECENT - 1 : -1] - usual, residuals[_RECENT:] - usual
        return cls(curve, float(np.clip(now @ then / (now @ now or 1), 0, 1)), record.readings.pace)

    def predict(
        self, record: Record, last: Indices, times: Floats, origins: Floats | None
    ) -> tuple[Floats, Bools]:
        recent = record.readings[np.maximum(last[:, None] - np.arange(_RECENT), 0).ravel()]
        residuals = (recent.values - self.curve.expect(record.loads, recent.times)[0]).reshape(-1, _RECENT)
        known = np.isfinite(residuals)
        usual = np.where(known, residuals, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
        kept = self.persistence ** (np.maximum(times - record.readings.times[last], 0) / self.pace)
        expected, outside = self.curve.expect(record.loads, times, origins)
        return expected + usual + kept * (residuals[:, 0] - usual), outside

    def measures(self, record: Record) -> dict[str, float]:
        return {}


def _planned_level(loads: Loads, known: Floats, times: Floats) -> Floats:
    level = last_known(loads.level, known)
    if loads.planned is None:
        return level
    plan = loads.planned.level
    applies = plan.times.searchsorted(times, "right") > plan.times.searchsorted(known, "right")
    return np.where(applies, last_known(plan, times), level)
