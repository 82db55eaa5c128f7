"""The baseline that every model must beat: nothing changes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.banded import BandedForecaster, BandedReference
from models.interface import Forecaster, Reference, Summary
from models.record import Bools, Floats, Indices, Loads, Record
from models.requirements import require_history
from models.storage import storable


class LastValue:
    def fit_reference(
        self, record: Record, *, settings: Mapping[str, Any] | None = None, seed: int = 0
    ) -> Reference:
        require_history(record)
        return BandedReference.fit(
            lambda known: _Frozen(float(known.readings.values[-1])), record, Summary("last-value")
        )

    def fit_forecaster(
        self, record: Record, horizon: float, *, settings: Mapping[str, Any] | None = None, seed: int = 0
    ) -> Forecaster:
        require_history(record)
        return BandedForecaster.fit(lambda _: _Newest(), record, horizon, Summary("last-value"))


@storable("last-value-reference")
@dataclass(frozen=True)
class _Frozen:
    """The last reading that was learned from."""

    value: float
    irreversible_rate = None

    def expect(self, loads: Loads, times: Floats) -> tuple[Floats, Bools]:
        return np.full(len(times), self.value), np.zeros(len(times), dtype=bool)

    def parts(self, loads: Loads, times: Floats) -> dict[str, Floats]:
        return {}


@storable("last-value-forecaster")
@dataclass(frozen=True)
class _Newest:
    memory = 1

    def predict(
        self, record: Record, last: Indices, times: Floats, origins: Floats | None
    ) -> tuple[Floats, Bools]:
        return record.readings.values[last], np.zeros(len(times), dtype=bool)

    def measures(self, record: Record) -> dict[str, float]:
        return {}
