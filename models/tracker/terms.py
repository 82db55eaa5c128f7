"""What a tracker takes from the loads: the default model's shapes, friction, and the water's push."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.auto.basis import Basis
from models.features import rounded_hinge
from models.record import Floats, Loads
from models.storage import storable
from models.tracker.friction import dragged_level

_SLACK, _SLACK_STEPS = 0.09, (0.5, 1.0, 2.0)
_FRICTION_KNOTS, _FRICTION_BEND = np.array([-0.2, 0.3, 0.5, 0.65, 0.8, 0.9]), 0.06
_GAIN_KNOTS, _GAIN_BEND = np.array([0.0, 0.4, 0.7]), 0.08
"""All in shares of the level's range."""


@storable("tracker.terms")
@dataclass(frozen=True, eq=False)
class Terms:
    basis: Basis

    @cached_property
    def slack(self) -> float:
        """A round figure, so that instruments share the work. Those in a stack must have the same."""
        inputs = self.basis.inputs
        if "level" not in inputs.columns:
            return 0.0
        reach = ((inputs.highest - inputs.lowest) * inputs.spread)[..., inputs.columns["level"].start]
        return float(2.0 ** round(np.log2(_SLACK * reach.max())))

    def at(self, loads: Loads, times: Floats) -> tuple[Floats, Floats, Floats]:
        """The basis, the friction's shapes, and the gains by which errors are multiplied: a row a time.

        The first gain is 1. The others rise with the water, since an open joint strays more than a shut one.
        """
        inputs, ones = self.basis.inputs, np.ones((*times.shape, 1))
        values = inputs.at(loads, times)
        design = self.basis.design(values, times)
        if "level" not in inputs.columns:
            return design, ones[..., :0], ones
        column = slice(inputs.columns["level"].start, inputs.columns["level"].start + 1)
        centre, spread, low, high = (
            each[..., None, column] for each in (inputs.centre, inputs.spread, inputs.lowest, inputs.highest)
        )
        dragged = dragged_level(loads, tuple(self.slack * step for step in _SLACK_STEPS), times)
        depths = (np.concatenate((values[..., column], (dragged - centre) / spread), axis=-1) - low) / (
            high - low
        )
        bent = _hinges(depths, _FRICTION_KNOTS, _FRICTION_BEND)
        friction = 3 * (bent[..., 1:, :] - bent[..., :1, :]).reshape(*times.shape, -1)
        gains = _hinges(depths[..., 0], _GAIN_KNOTS, _GAIN_BEND) / (1 - _GAIN_KNOTS)
        return design, friction, np.concatenate((ones, gains), axis=-1)


def _hinges(values: Floats, knots: Floats, bend: float) -> Floats:
    return bend * rounded_hinge((values[..., None] - knots) / bend)
