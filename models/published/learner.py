"""A regressor with its scaling and its search."""

from dataclasses import dataclass

import numpy as np

from models.published.regressors import REGRESSORS
from models.published.regressors.interface import Choice, Fitted
from models.published.searches import SEARCHES
from models.record import Bools, Floats
from models.storage import storable

MOST_ROWS = 1000
"""A kernel's cost grows with the cube of its rows, so a longer record is sampled evenly."""
_ROWS_AT_ONCE = 256


@storable("scale")
@dataclass(frozen=True, eq=False)
class Scale:
    centre: Floats
    spread: Floats

    @classmethod
    def of_targets(cls, table: Floats) -> "Scale":
        """To a mean of 0 and a variance of 1. A column that varies only by rounding gets no spread."""
        spread = table.std(axis=0)
        return cls(table.mean(axis=0), np.where(spread > 1e-12 * np.abs(table).max(axis=0), spread, 0))

    @classmethod
    def of_inputs(cls, table: Floats) -> "Scale":
        """Rows get a mean square length of 1, so a kernel's width means the same for any number of inputs."""
        scale = cls.of_targets(table)
        return cls(scale.centre, scale.spread * np.sqrt(table.shape[1]))

    def apply(self, table: Floats) -> Floats:
        return np.asarray((table - self.centre) / np.where(self.spread > 0, self.spread, np.inf))


@storable("learned")
@dataclass(frozen=True, eq=False)
class Learned:
    inputs: Scale
    targets: Scale
    fitted: Fitted
    lowest: Floats
    highest: Floats

    @classmethod
    def fit(cls, regressor: str, inputs: Floats, targets: Floats, choice: Choice) -> "Learned":
        into, out = Scale.of_inputs(inputs), Scale.of_targets(targets)
        fitted = REGRESSORS[regressor].fit(into.apply(inputs), out.apply(targets), choice)
        return cls(into, out, fitted, inputs.min(axis=0), inputs.max(axis=0))

    def predict(self, inputs: Floats) -> Floats:
        scaled = self.inputs.apply(inputs)
        starts = range(0, max(len(scaled), 1), _ROWS_AT_ONCE)
        answers = np.concatenate([self.fitted.predict(scaled[at : at + _ROWS_AT_ONCE]) for at in starts])
        return answers * self.targets.spread + self.targets.centre

    def beyond(self, inputs: Floats, columns: slice) -> Bools:
        """For each row, whether any of these inputs lies outside the range that was learned from."""
        return np.asarray(((inputs < self.lowest) | (inputs > self.highest))[:, columns].any(axis=1))


def tune(regressor: str, search: str, inputs: Floats, target: Floats, rng: np.random.Generator) -> Choice:
    """The regressor's settings, with the least cost after each iteration as `convergence` if it searched."""
    method = REGRESSORS[regressor]
    if search == "none":
        return method.untuned(inputs.shape[1], rng)
    course = method.course(Scale.of_inputs(inputs).apply(inputs), Scale.of_targets(target).apply(target))
    SEARCHES[search](course, rng)
    return method.choice_at(course.best) | {"convergence": course.history}
