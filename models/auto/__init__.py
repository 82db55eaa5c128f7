"""The default model. It needs no settings: every choice comes from the instrument's own readings."""

from collections.abc import Mapping
from typing import Any

from models.auto.forecaster import AutoForecaster, fit_forecaster
from models.auto.reference import AutoReference, fit_reference
from models.record import Record


class Auto:
    """Nothing in a fit is left to chance, so the seed is not used."""

    def fit_reference(
        self, record: Record, *, settings: Mapping[str, Any] | None = None, seed: int = 0
    ) -> AutoReference:
        return fit_reference(record, settings or {})

    def fit_forecaster(
        self, record: Record, horizon: float, *, settings: Mapping[str, Any] | None = None, seed: int = 0
    ) -> AutoForecaster:
        return fit_forecaster(record, horizon, settings or {})
