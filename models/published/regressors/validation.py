"""The cost that a search for kernel settings minimises, worked out as seldom as possible."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from models.banded import forward_folds
from models.published.regressors.interface import Choice
from models.record import Floats

_HOPELESS = 0.1
"""A point is given up once it trails the best by this share of the best's whole error."""


def tuning_folds(count: int) -> list[tuple[int, int]]:
    return forward_folds(count, 0.25)


class Lattice:
    """Settings at equal ratios between their bounds. Nearby points share a node, and so its score."""

    def __init__(self, bounds: dict[str, tuple[float, float]], per_decade: tuple[int, ...]) -> None:
        self.bounds = bounds
        self._axes = [
            np.geomspace(low, high, round(np.log10(high / low) * steps) + 1)
            for (low, high), steps in zip(bounds.values(), per_decade, strict=True)
        ]

    def nodes(self, points: Floats) -> list[tuple[float, ...]]:
        columns = (
            axis[np.rint((along + 1) / 2 * (len(axis) - 1)).astype(int)].tolist()
            for axis, along in zip(self._axes, points.T, strict=True)
        )
        return list(zip(*columns, strict=True))

    def choice_at(self, point: Floats) -> Choice:
        return dict(zip(self.bounds, self.nodes(point[None])[0], strict=True))


@dataclass
class CrossValidation:
    """The mean squared error over three forward folds."""

    lattice: Lattice
    target: Floats
    predict: Callable[..., Floats]
    """From the settings and a fold's start and stop, to its predictions."""
    _scores: dict[tuple[float, ...], float] = field(default_factory=dict)
    _best: list[float] = field(default_factory=list)
    """The best node's squared error, summed through each fold."""

    def __post_init__(self) -> None:
        self._folds = tuning_folds(len(self.target))

    def costs(self, points: Floats) -> Floats:
        nodes = self.lattice.nodes(points)
        for node in nodes:
            if node not in self._scores:
                self._scores[node] = self._squared_error(node) / (len(self.target) - self._folds[0][0])
        return np.array([self._scores[node] for node in nodes])

    def _squared_error(self, node: tuple[float, ...]) -> float:
        """Exact for any node that could be the best; an estimate for one given up after an early fold."""
        total, totals = 0.0, []
        for fold, (start, stop) in enumerate(self._folds):
            errors = self.target[start:stop] - self.predict(*node, start, stop)
            total += float(errors @ errors)
            totals.append(total)
            if self._best and (behind := total - self._best[fold]) > _HOPELESS * self._best[-1]:
                return self._best[-1] + behind * len(self._folds) / len(totals)
        if not self._best or total < self._best[-1]:
            self._best = totals
        return total
