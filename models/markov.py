"""A Markov chain over residuals: four states of equal width, and the odds of the next one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.record import Floats
from models.stacks import deeper, picked
from models.storage import storable

STATES = 4
STEPS = 4
"""How many of the latest residuals have a say in the next."""


@storable("markov-chain")
@dataclass(frozen=True, eq=False)
class MarkovChain:
    edges: Floats
    """The five bounds of the states, from the least residual seen to the greatest."""
    transitions: Floats
    """`transitions[k - 1, i, j]` is the share of residuals in state i that were in state j, k steps later."""

    @classmethod
    def fit(cls, residuals: Floats) -> "MarkovChain":
        """A state that was never left takes the overall shares of the states as its row."""
        edges = np.linspace(residuals.min(), residuals.max(), STATES + 1)
        states = edges[1:-1].searchsorted(residuals)
        counts = np.zeros((STEPS, STATES, STATES))
        for k in range(1, STEPS + 1):
            np.add.at(counts[k - 1], (states[:-k], states[k:]), 1)
        counts[counts.sum(axis=2) == 0] = np.bincount(states, minlength=STATES)
        return cls(edges, counts / counts.sum(axis=2, keepdims=True))

    def states(self, residuals: Floats) -> NDArray[np.intp]:
        """From 0 to 3. Residuals outside the range go to the end states."""
        return np.asarray(sum(residuals > deeper(edge) for edge in self.edges.T[1:-1]))

    def next_probabilities(self, recent: Floats) -> Floats:
        """(..., up to 4 residuals, oldest first) -> (..., 4 states).

        The residual k steps back gives its state's row of the k-step matrix, and the rows are averaged.
        A NaN residual has no say; with none left, the answer is NaN.
        """
        newest_first = np.moveaxis(recent, -1, 0)[::-1][:STEPS]
        starts = STATES * (
            STATES * deeper(np.arange(len(newest_first)), recent.ndim - 1) + self.states(newest_first)
        )
        table = self.transitions.reshape(*self.edges.shape[:-1], -1)
        votes = (
            picked(table, starts + deeper(np.arange(STATES), recent.ndim)) * np.isfinite(newest_first)
        ).sum(axis=1)
        total = votes.sum(axis=0)
        return np.asarray(np.moveaxis(votes / np.where(total > 0, total, np.nan), 0, -1))

    def expected_residual(self, recent: Floats) -> Floats:
        """The midpoints of the states, weighted by `next_probabilities`."""
        return np.asarray(self.next_probabilities(recent) @ ((self.edges[:-1] + self.edges[1:]) / 2))
