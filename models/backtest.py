"""Fit a model on the earlier part of a record and score it on the rest."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from models.interface import Band, FitError, Model, Summary
from models.record import Record, Series

Mode = Literal["reference", "forecast"]


@dataclass(frozen=True, eq=False)
class Backtest:
    readings: Series
    band: Band
    summary: Summary
    last_value: Series
    """The newest reading known at each origin: the forecast that any model has to beat."""

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.nanmean((self.readings.values - self.band.predicted) ** 2)))

    @property
    def last_value_rmse(self) -> float:
        return float(np.sqrt(np.nanmean((self.readings.values - self.last_value.values) ** 2)))

    @property
    def coverage(self) -> float:
        observed = self.readings.values
        return float(np.mean((self.band.lower <= observed) & (observed <= self.band.upper)))


def backtest(
    model: Model, record: Record, start: float, mode: Mode = "forecast", horizon: float = 0.0, seed: int = 0
) -> Backtest:
    """Learn from what came before `start`, then predict each reading from `start` on.

    With a `horizon`, each forecast is made that long before its reading; without, just before it.
    """
    history, tested = record.before(start), record.readings.since(start)
    if not len(tested):
        raise FitError("there is no reading to test on from that time on")
    times = tested.times
    if mode == "reference":
        reference = model.fit_reference(history, seed=seed)
        band, summary = reference.expect(record.loads, times), reference.summary
    else:
        forecaster = model.fit_forecaster(history, horizon, seed=seed)
        band = (
            forecaster.ahead(record, times - horizon, times)
            if horizon
            else forecaster.next_reading(record, times)
        )
        summary = forecaster.summary
    known = record.readings.times.searchsorted(times - horizon, "right" if horizon else "left") - 1
    last_value = Series(times, np.where(known >= 0, record.readings.values[known], np.nan))
    return Backtest(tested, band, summary, last_value)
