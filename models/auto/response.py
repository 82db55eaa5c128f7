"""How an instrument answers to its loads, as learned: weights on a basis, and how sure they are."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.auto.basis import Basis
from models.auto.noise import Noise
from models.record import Floats, Series
from models.stacks import interpolated
from models.storage import storable

TREND_SPANS = 3
"""A trend is followed for at most this many times the period that it was seen in."""


@storable("auto.response")
@dataclass(frozen=True, eq=False)
class Response:
    """A reading is `design @ weights + history(time) + rate * age`, plus noise.

    The age counts from the end of the period learned from, where `history` reaches zero.
    """

    basis: Basis
    weights: Floats
    history: Series
    rate: float
    doubts: NDArray[np.float32]
    """Draws of the errors of `weights` and, in the last row, of `rate` a span; in units of `sigma`."""
    sigma: float
    """The unit of `noise`: about the standard deviation of what is new in each reading."""
    noise: Noise
    walk: float
    """The variance that the irreversible part gains in a second, in units of `sigma` squared."""

    def irreversible(self, times: Floats) -> Floats:
        """Without the constant, which is the first weight."""
        followed = np.minimum(self.age(times), TREND_SPANS * self._span)
        return interpolated(times, self.history.times, self.history.values) + self.rate * followed

    def age(self, times: Floats) -> Floats:
        return np.asarray(np.maximum(times - self.history.times[..., -1:], 0))

    def to_loads(self, values: Floats, times: Floats) -> tuple[Floats, Floats]:
        """All but the irreversible part, and rows whose products are its errors' covariances."""
        design, doubts = self.basis.design(values, times), self.doubts.astype(np.float64)
        spans = self.age(times) / self._span
        doubts = design @ doubts[..., :-1, :] + spans[..., None] * doubts[..., -1:, :]
        return (design @ self.weights[..., None])[..., 0], doubts

    @property
    def _span(self) -> Floats:
        return self.history.times[..., -1:] - self.history.times[..., :1]
