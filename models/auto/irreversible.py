"""The part of a reading that depends on time alone: a trend, changes of trend, a random walk and steps."""

from dataclasses import dataclass

import numpy as np

from models.durations import YEAR
from models.record import Floats

_WALK_KNOTS, _TURNS = 20, 6


@dataclass(frozen=True, eq=False)
class TimeTerms:
    """The walk and the turns are zero before their own times, so a fit on early rows leaves them at zero."""

    start: float
    end: float
    steps: Floats

    @property
    def span(self) -> float:
        return self.end - self.start

    @property
    def stride(self) -> float:
        return self.span / _WALK_KNOTS

    def knots(self) -> Floats:
        """Times between which the terms are straight, or nearly."""
        even = np.linspace(self.start, self.end, 3 * _WALK_KNOTS + 1)
        return np.unique(np.concatenate([even, self.steps, np.nextafter(self.steps, -np.inf)]))

    def groups(self, times: Floats) -> dict[str, Floats]:
        gone = (times[:, None] - self.start) / self.span
        groups = {
            "trend": gone,
            "ageing": np.exp(-gone * np.array([3, 10])),
            "walk": np.clip(gone * _WALK_KNOTS - np.arange(_WALK_KNOTS), 0, 1),
            "steps": (times[:, None] >= self.steps) * 1.0,
        }
        # A new rate must have held for a year, or it could be the season.
        turns = np.arange(1, _TURNS) / _TURNS
        groups["turns"] = np.maximum(gone - turns[turns <= 1 - YEAR / self.span], 0)
        return groups

    def onward(self) -> dict[str, Floats]:
        """What each column gains in a second past the end: only the trend and its turns go on."""
        return {
            name: np.full_like(columns, (name in ("trend", "turns")) / self.span)
            for name, columns in self.groups(np.array([self.end])).items()
        }
