"""What a regressor offers. Its inputs and targets come already scaled to about one."""

from typing import Any, Protocol

import numpy as np

from models.published.searches.course import Course
from models.record import Floats

Choice = dict[str, Any]
"""A regressor's settings, as plain JSON values."""


class Fitted(Protocol):
    def predict(self, inputs: Floats) -> Floats:
        """(rows, inputs) -> (rows, targets)"""


class Regressor(Protocol):
    def untuned(self, width: int, rng: np.random.Generator) -> Choice:
        """The settings to use with no search, for `width` inputs."""

    def course(self, inputs: Floats, target: Floats) -> Course:
        """The problem for a search to solve."""

    def choice_at(self, point: Floats) -> Choice:
        """The settings that a point of that search stands for."""

    def fit(self, inputs: Floats, targets: Floats, choice: Choice) -> Fitted: ...
