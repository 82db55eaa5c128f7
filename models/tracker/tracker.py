"""A Gaussian process for a sound instrument's readings, given all of its history.

A reading is a response to the loads, a trend, white noise, and *wanders*: errors that forget themselves
exponentially, each at its own rate, and some of which grow with the water level. Knowing how the errors at
two times go together, a rule can tell what is new in a reading from what the ones before it foretold.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.auto.response import TREND_SPANS
from models.record import Floats, Loads
from models.storage import storable
from models.tracker.terms import Terms


@storable("tracker")
@dataclass(frozen=True, eq=False)
class Tracker:
    terms: Terms
    end: float
    """Of the period learned from."""
    learned_span: float
    spans: Floats
    """How long the wanders take to forget themselves."""
    wanders: Floats
    """(spans, gains): the variance of each."""
    white: float
    weights: Floats
    """On the shapes, the age, and what is left of each wander from the end of that period."""
    doubts: NDArray[np.float32]
    """Rows whose products are the covariances of the weights' errors."""

    def foretell(self, loads: Loads, times: Floats, later: float = 0.0) -> tuple[Floats, Floats]:
        """The readings expected at times after the period learned from, and their errors' covariance.

        Only its lower triangle is filled, and the times may span a few hundred of the shortest wander.
        With `later`, it is for the same loads coming again after that long.
        """
        *shapes, gains = self.terms.at(loads, times)
        ages, variances = times + (later - self.end), self.wanders.ravel()
        left = remainders(ages, self.spans, gains)
        design = np.column_stack((*shapes, np.minimum(ages / self.learned_span, TREND_SPANS), left))
        doubts = design @ self.doubts
        # Below the diagonal, exp(-|a - b|) is exp(-a) exp(b). Where a wander stood at the end is a weight.
        falling, rising = (remainders(sign * (times - times[0]), self.spans, gains) for sign in (1, -1))
        rows = np.hstack((doubts, variances * falling, -variances * left))
        covariance = np.tril(rows @ np.hstack((doubts, rising, left)).T)
        covariance.flat[:: len(times) + 1] += self.white
        return design @ self.weights, covariance


def remainders(ages: Floats, spans: Floats, gains: Floats) -> Floats:
    """(ages, wanders): what a reading at each age shows of a wander that stood at 1."""
    return np.asarray(np.exp(ages[:, None, None] / -spans[:, None]) * gains[:, None]).reshape(len(ages), -1)
