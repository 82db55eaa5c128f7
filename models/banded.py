"""Turns a way to predict into a reference or a forecaster, with bands from its errors on forward folds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Protocol

import numpy as np

from models.interface import BAND_SIGMAS, COVERAGE, Band, FitError, Summary
from models.record import Bools, Floats, Indices, Loads, Record, Series
from models.storage import storable

FOLDS = 3
_MOST_TRIALS = 600
"""Forecasts tried in each fold at each lead. More would not move a 95% limit."""
_FEWEST_ERRORS = 12


class Expectation(Protocol):
    """A reference without its band."""

    @property
    def irreversible_rate(self) -> tuple[float, float] | None: ...

    def expect(self, loads: Loads, times: Floats) -> tuple[Floats, Bools]:
        """The predictions, and where the loads lie beyond those learned from."""

    def parts(self, loads: Loads, times: Floats) -> dict[str, Floats]: ...


class Predictor(Protocol):
    """A forecaster without its band."""

    @property
    def memory(self) -> int: ...

    def predict(
        self, record: Record, last: Indices, times: Floats, origins: Floats | None
    ) -> tuple[Floats, Bools]:
        """From the readings through each `last`, and the loads through each origin, or else each time."""

    def measures(self, record: Record) -> dict[str, float]: ...


@storable("banded-reference")
@dataclass(frozen=True, eq=False)
class BandedReference:
    summary: Summary
    expectation: Expectation
    errors: Series
    half_width: float

    @classmethod
    def fit(
        cls, train: Callable[[Record], Expectation], record: Record, summary: Summary
    ) -> "BandedReference":
        """`train` sees the whole record first, and then the start of it for each fold."""
        readings, expectation = record.readings, train(record)
        errors = np.full(len(readings), np.nan)
        for start, stop in forward_folds(len(readings), 0.5):
            predicted, _ = train(record[:start]).expect(record.loads, readings.times[start:stop])
            errors[start:stop] = readings.values[start:stop] - predicted
        tried = Series(readings.times, errors)[np.isfinite(errors)]
        summary = _scored(summary, tried.values)
        # Rules read a standard deviation off the band, so it is never narrower than a normal error's.
        width = max(_half_width(tried.values), BAND_SIGMAS * summary.scores["rmse"], readings.resolution)
        return cls(summary, expectation, tried, width)

    @property
    def irreversible_rate(self) -> tuple[float, float] | None:
        return self.expectation.irreversible_rate

    def expect(self, loads: Loads, times: Floats) -> Band:
        predicted, outside = self.expectation.expect(loads, times)
        return Band.around(predicted, self.half_width, outside)

    def parts(self, loads: Loads, times: Floats) -> dict[str, Floats]:
        return self.expectation.parts(loads, times)


@storable("banded-forecaster")
@dataclass(frozen=True, eq=False)
class BandedForecaster:
    summary: Summary
    predictor: Predictor
    next_half_width: float
    leads: Floats
    half_widths: Floats

    @classmethod
    def fit(
        cls, train: Callable[[Record], Predictor], record: Record, horizon: float, summary: Summary
    ) -> "BandedForecaster":
        """`train` sees the whole record first, and then the start of it for each fold."""
        readings, predictor = record.readings, train(record)
        leads = leads_out_to(max(horizon, 4 * readings.pace), readings)
        trials = [
            _try_fold(train(record[:start]), record, start, stop, leads)
            for start, stop in forward_folds(len(readings), 0.5)
        ]
        next_errors, *ahead_errors = (np.concatenate(errors) for errors in zip(*trials, strict=True))
        next_width = max(_half_width(next_errors), readings.resolution)
        widths = np.array([_half_width(e) if len(e) >= _FEWEST_ERRORS else np.nan for e in ahead_errors])
        widths[0] = np.fmax(widths[0], next_width)
        measured = np.isfinite(widths)
        widths = np.maximum.accumulate(widths[measured])
        return cls(_scored(summary, next_errors), predictor, next_width, leads[measured], widths)

    @property
    def memory(self) -> int:
        return self.predictor.memory

    def next_reading(self, record: Record, times: Floats) -> Band:
        last = record.readings.times.searchsorted(times) - 1
        return self._band(record, last, times, None, self.next_half_width / self.half_widths[0])

    def ahead(self, record: Record, origins: Floats, times: Floats) -> Band:
        return self._band(record, record.readings.times.searchsorted(origins, "right") - 1, times, origins, 1)

    def measures(self, record: Record) -> dict[str, float]:
        return self.predictor.measures(record)

    def _band(
        self, record: Record, last: Indices, times: Floats, origins: Floats | None, share: float
    ) -> Band:
        if not len(record.readings) or not len(times):
            return Band.unknown(len(times))
        known, last = last >= 0, np.maximum(last, 0)
        predicted, outside = self.predictor.predict(record, last, times, origins)
        lead = times - record.readings.times[last]
        # Past the longest lead that was tried, the band grows as a random walk's does.
        width = np.interp(lead, self.leads, self.half_widths) * np.sqrt(np.maximum(lead / self.leads[-1], 1))
        return Band.around(np.where(known, predicted, np.nan), width * share, outside & known)


def forward_folds(count: int, first_share: float) -> list[tuple[int, int]]:
    """The (start, stop) of each block of rows to test on. Each is predicted from the rows before it."""
    return list(pairwise(np.linspace(first_share * count, count, FOLDS + 1).astype(int).tolist()))


def leads_out_to(horizon: float, readings: Series) -> Floats:
    """Leads in equal ratios from the readings' pace to the horizon, or as far as the record can show."""
    longest = min(horizon, (readings.times[-1] - readings.times[0]) / 4)
    doublings = np.log2(max(longest / readings.pace, 1))
    return np.asarray(readings.pace * np.logspace(0, doublings, int(np.ceil(doublings)) + 1, base=2))


def spread_rows(start: int, stop: int, most: int) -> Indices:
    """Every row from start to stop, or `most` of them evenly spread."""
    return np.linspace(start, stop - 1, min(max(stop - start, 0), most)).round().astype(np.intp)


def _try_fold(predictor: Predictor, record: Record, start: int, stop: int, leads: Floats) -> list[Floats]:
    """The errors for the next reading, and then at each lead, of forecasts that set out within the fold."""
    times, values = record.readings.times, record.readings.values
    last = spread_rows(start - 1, stop - 1, _MOST_TRIALS)
    errors = [values[last + 1] - predictor.predict(record, last, times[last + 1], None)[0]]
    for lead in leads:
        due = np.clip(times.searchsorted(times[last] + 0.85 * lead), last + 1, len(times) - 1)
        near = np.abs((times[due] - times[last]) / lead - 1.15) < 0.35
        predicted, _ = predictor.predict(record, last, times[due], times[last])
        errors.append((values[due] - predicted)[near])
    return [error[np.isfinite(error)] for error in errors]


def _half_width(errors: Floats) -> float:
    """The split-conformal limit: the error that ranks 95% of the way up, counting one still to come."""
    if len(errors) < _FEWEST_ERRORS // 2:
        raise FitError("too few of its readings have the loads that the model needs")
    rank = min(int(np.ceil(COVERAGE * (len(errors) + 1))), len(errors))
    return float(np.sort(np.abs(errors))[rank - 1])


def _scored(summary: Summary, errors: Floats) -> Summary:
    scores = {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.mean(np.abs(errors)))}
    return replace(summary, scores=summary.scores | scores)
