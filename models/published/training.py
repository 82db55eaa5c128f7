"""Fits a recipe's parts to a record, making each choice once and keeping it in the settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np

from models.banded import Predictor, spread_rows
from models.interface import FitError
from models.published import chaos, wavelets
from models.published.correction import MarkovCorrected
from models.published.forecaster import Part, SumOfParts
from models.published.inputs import RECENT, Inputs, embedding, is_creeping, load_columns
from models.published.learner import MOST_ROWS, Learned, tune
from models.published.reference import LoadResponse
from models.published.regressors.kernels import UNTUNED_LSSVM
from models.published.regressors.validation import tuning_folds
from models.recipe import Recipe
from models.record import Floats, Indices, Record, Series

T = TypeVar("T")

LARGEST_DIMENSION = 6
_LONGEST_DELAY = 10
_ROWS_FOR_DIMENSION = 400
_FEWEST_ROWS = 8


@dataclass
class Training:
    """The first record that it sees decides whatever `settings` leaves open. Later ones are only refitted."""

    recipe: Recipe
    loads: tuple[str, ...]
    settings: dict[str, Any]
    rng: np.random.Generator

    def reference(self, record: Record) -> LoadResponse:
        readings = record.readings[spread_rows(0, len(record.readings), MOST_ROWS)]
        table = load_columns(record.loads, self.loads, readings.times)
        return LoadResponse(self.loads, self._learn("reference", table, readings.values[:, None]))

    def forecaster(self, record: Record, leads: Floats) -> Predictor:
        times, values = record.readings.times, record.readings.values
        creeping = self._choose("increments", lambda: is_creeping(record))
        drift = float(np.polyfit(times - times[0], values - values[0], 1)[0]) if creeping else 0.0
        steady = values - values[0] - drift * (times - times[0])
        if self.recipe.decomposition == "wavelet":
            order = self._choose("wavelet_order", lambda: wavelets.order_for(len(values)))
            banks, series = wavelets.filters(order), wavelets.split(steady, order)
        else:
            banks, series = np.ones((1, 1)), {"whole": steady}
        parts = tuple(
            self._part(name, taps, Series(times, part), record, drift, leads)
            for taps, (name, part) in zip(banks, series.items(), strict=True)
        )
        predictor = SumOfParts(parts, drift)
        return MarkovCorrected.fit(predictor, record) if self.recipe.correction == "markov" else predictor

    def _part(
        self, name: str, taps: Floats, part: Series, record: Record, drift: float, leads: Floats
    ) -> Part:
        times, changes = part.times, np.diff(part.values)[:, None]

        def inputs_of(dimension: int, delay: int) -> Inputs:
            return Inputs(embedding(taps, dimension, delay, self.settings["increments"]), self.loads, drift)

        def origins(inputs: Inputs, stop: int, most: int = MOST_ROWS) -> Indices:
            # On a short record, some rows with a padded window are better than hardly any rows.
            return spread_rows(min(len(inputs.embedding) - 1, stop // 3), stop, most)

        def best_embedding() -> list[int]:
            delay = chaos.delay(changes[:, 0], int(np.clip(len(part) // 48, 1, _LONGEST_DELAY)))
            candidates = [inputs_of(m, delay) for m in range(1, largest_dimension(len(part)) + 1)]
            rows = origins(candidates[-1], len(changes), _ROWS_FOR_DIMENSION)
            errors = [_trial_error(inputs.at_origin(record, rows), changes[rows]) for inputs in candidates]
            return [int(np.argmin(errors)) + 1, delay]

        chosen = self.recipe.inputs == "embedding"
        inputs = inputs_of(*(self._choose(f"{name}.embedding", best_embedding) if chosen else (RECENT, 1)))
        rows = origins(inputs, len(changes))
        following = self._learn(f"{name}.next", inputs.for_next(record, rows, times[rows + 1]), changes[rows])
        if not len(leads):
            return Part(inputs, following, None, leads)
        # A fold that is too short for the longer leads holds its forecast after those that it can learn.
        leads = leads[: max(int(leads.searchsorted(np.ptp(times) / 2)), 1)]
        rows = origins(inputs, max(int(times.searchsorted(times[-1] - leads[-1], "right")), len(times) // 2))
        later = np.interp(times[rows, None] + leads, times, part.values) - part.values[rows, None]
        return Part(
            inputs, following, self._learn(f"{name}.ahead", inputs.at_origin(record, rows), later), leads
        )

    def _learn(self, name: str, inputs: Floats, targets: Floats) -> Learned:
        """With several targets, the search is made for the middle one."""
        whole = np.isfinite(inputs).all(axis=1)
        if whole.sum() < _FEWEST_ROWS:
            raise FitError("too few of its readings have the loads that the model needs")
        inputs, targets, recipe = inputs[whole], targets[whole], self.recipe
        middle = targets[:, targets.shape[1] // 2]
        choice = self._choose(name, lambda: tune(recipe.regressor, recipe.search, inputs, middle, self.rng))
        return Learned.fit(recipe.regressor, inputs, targets, choice)

    def _choose(self, key: str, decide: Callable[[], T]) -> T:
        if key not in self.settings:
            self.settings[key] = decide()
        return cast(T, self.settings[key])


def largest_dimension(count: int) -> int:
    return min(LARGEST_DIMENSION, count // 12)


def _trial_error(inputs: Floats, targets: Floats) -> float:
    """The forward-fold error of an untuned LS-SVM, which is quick and ranks embeddings well enough."""
    total = 0.0
    for start, stop in tuning_folds(len(inputs)):
        learned = Learned.fit("lssvm", inputs[:start], targets[:start], UNTUNED_LSSVM)
        total += float(np.sum((targets[start:stop] - learned.predict(inputs[start:stop])) ** 2))
    return total
