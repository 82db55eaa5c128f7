"""The measures by which the papers compare models."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from models.backtest import Backtest


def measures_of(result: Backtest) -> dict[str, float]:
    """Over the readings that have a prediction. NaN where a measure has no meaning."""
    known = np.isfinite(result.band.predicted)
    observed = result.readings.values[known]
    errors = observed - result.band.predicted[known]
    relative = errors / observed if observed.all() else np.full(len(errors), np.nan)
    naive = observed - result.last_value.values[known]
    square = np.mean(errors**2)
    measures = {
        "RMSE": np.sqrt(square),
        "MAE": np.mean(np.abs(errors)),
        "MAPE %": 100 * np.mean(np.abs(relative)),
        "MRE %": 100 * np.mean(relative),
        "SD": np.std(errors),
        "R2": 1 - square / (np.var(observed) or np.nan),
        "skill": 1 - np.sqrt(square / (np.mean(naive**2) or np.nan)),
        "covered %": 100 * result.coverage,
    }
    return {name: float(value) for name, value in measures.items()}


def convergence_of(settings: Mapping[str, Any]) -> dict[str, list[float]]:
    """For each search that a fit made, the least cost after each iteration."""
    return {
        name: choice["convergence"]
        for name, choice in settings.items()
        if isinstance(choice, dict) and "convergence" in choice
    }
