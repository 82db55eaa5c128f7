"""A Gaussian process for a sound instrument's readings, given all of its history.

A reading is a response to the loads, a trend, white noise, and *wanders*: errors that forget themselves
exponentially, each at its own rate, and some of which grow with the water level. Knowing how the errors at
two times go together, a rule can tell what is new in a reading from what the ones before it foretold.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.auto.response import TREND_SPANS
from models.record import Floats, Loads
from models.stacks import Stackable, in_stacks, likeness, right_aligned, stacked
from models.storage import storable
from models.tracker.terms import Terms

_READINGS_A_VIEW = 5000
"""Foretelling takes about as much room as rules do for so many."""


@storable("tracker")
@dataclass(frozen=True, eq=False)
class Tracker(Stackable):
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

        Only its lower triangle is right, and the times may span a few hundred of the shortest wander.
        With `later`, it is for the same loads coming again after that long.
        """
        *shapes, gains = self.terms.at(loads, times)
        ages, variances = times + (later - self.end), self.wanders.reshape(*times.shape[:-1], 1, -1)
        left = remainders(ages, self.spans, gains)
        trend = np.minimum(ages / self.learned_span, TREND_SPANS)[..., None]
        design = np.concatenate((*shapes, trend, left), axis=-1)
        doubts = design @ self.doubts.astype(np.float64)
        # Below the diagonal, exp(-|a - b|) is exp(-a) exp(b). Where a wander stood at the end is a weight.
        falling, rising = (remainders(sign * (times - times[..., :1]), self.spans, gains) for sign in (1, -1))
        rows = np.concatenate((doubts, variances * falling, -variances * left), axis=-1)
        covariance = rows @ np.concatenate((doubts, rising, left), axis=-1).mT
        np.einsum("...ii->...i", covariance)[...] += self.white
        return (design @ self.weights[..., None])[..., 0], covariance


def foretell_all(asked: Sequence[tuple[Tracker, Floats]], loads: Loads) -> list[tuple[Floats, Floats]]:
    """`Tracker.foretell` for each, at its own times."""

    def kind(each: tuple[Tracker, Floats]) -> tuple[Hashable, int]:
        return (likeness(each[0]), each[0].terms.slack), _READINGS_A_VIEW

    def foretell(alike: list[tuple[Tracker, Floats]]) -> list[tuple[Floats, Floats]]:
        trackers, times = zip(*alike, strict=True)
        if len(alike) == 1:
            return [trackers[0].foretell(loads, times[0])]
        both = zip(*stacked(trackers).foretell(loads, right_aligned(times)), map(len, times), strict=True)
        return [(expected[-count:], covariance[-count:, -count:]) for expected, covariance, count in both]

    return in_stacks(asked, kind, foretell)


def remainders(ages: Floats, spans: Floats, gains: Floats) -> Floats:
    """(ages, wanders): what a reading at each age shows of a wander that stood at 1."""
    fadings = np.exp(ages[..., None] / -spans[..., None, :])
    return np.asarray(fadings[..., None] * gains[..., None, :]).reshape(*ages.shape, -1)
