"""A recipe as a model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from models.banded import BandedForecaster, BandedReference, leads_out_to
from models.durations import YEAR
from models.interface import FitError, Forecaster, Reference, Summary
from models.published import wavelets
from models.published.inputs import is_creeping
from models.published.learner import MOST_ROWS
from models.published.training import LARGEST_DIMENSION, Training, largest_dimension
from models.recipe import Recipe
from models.record import LOAD_NAMES, Record
from models.requirements import require_history, with_loads


@dataclass(frozen=True)
class Published:
    recipe: Recipe

    def fit_reference(
        self, record: Record, *, settings: Mapping[str, Any] | None = None, seed: int = 0
    ) -> Reference:
        name = self.recipe.name
        if self.recipe.decomposition != "none" or self.recipe.correction != "none":
            part = "wavelet split" if self.recipe.decomposition != "none" else "Markov correction"
            raise FitError(f"{name} can only forecast: its {part} needs recent readings")
        record, training, summary = self._prepare(record, LOAD_NAMES, "reference", settings, seed)
        if not summary.loads:
            raise FitError(f"as a reference, {name} needs a level, a temperature or a rainfall")
        if is_creeping(record):
            summary = _noting(summary, "the record creeps, and this reference has no time term")
        return BandedReference.fit(training.reference, record, summary)

    def fit_forecaster(
        self, record: Record, horizon: float, *, settings: Mapping[str, Any] | None = None, seed: int = 0
    ) -> Forecaster:
        wanted = LOAD_NAMES if self.recipe.inputs == "loads" else ()
        record, training, summary = self._prepare(record, wanted, "forecaster", settings, seed)
        leads = leads_out_to(horizon, record.readings) if horizon > 0 else np.empty(0)
        fitted = BandedForecaster.fit(partial(training.forecaster, leads=leads), record, horizon, summary)
        return replace(fitted, summary=_noting(fitted.summary, *self._departures(training.settings, record)))

    def _prepare(
        self,
        record: Record,
        wanted: tuple[str, ...],
        role: str,
        settings: Mapping[str, Any] | None,
        seed: int,
    ) -> tuple[Record, Training, Summary]:
        require_history(record)
        record, names, notes = with_loads(record, wanted)
        if len(record.readings) > MOST_ROWS + 1:
            notes += (f"it learns from {MOST_ROWS} rows spread over the {len(record.readings)} readings",)
        seasonal = names and np.ptp(record.readings.times) >= YEAR
        columns = (*names, "season") if seasonal else names
        # Settings found for other parts or other inputs mean nothing here, so the search is made again.
        found_for = {"found_for": " ".join((self.recipe.name, role, *columns))}
        kept = dict(settings) if settings and found_for.items() <= settings.items() else found_for
        training = Training(self.recipe, columns, kept, np.random.default_rng(seed))
        return record, training, Summary(self.recipe.name, names, kept, notes=notes)

    def _departures(self, settings: Mapping[str, Any], record: Record) -> list[str]:
        notes = []
        if settings["increments"]:
            notes.append("the record creeps, so its inputs are increments")
        if (order := settings.get("wavelet_order", wavelets.LONGEST)) < wavelets.LONGEST:
            notes.append(f"the wavelet is shortened from db{wavelets.LONGEST} to db{order} to fit the record")
        largest = largest_dimension(len(record.readings))
        if self.recipe.inputs == "embedding" and largest < LARGEST_DIMENSION:
            notes.append(f"the embedding is shortened to at most {largest} dimensions to fit the record")
        return notes


def _noting(summary: Summary, *notes: str) -> Summary:
    return replace(summary, notes=summary.notes + notes)
