"""The keys of an instrument that its rules read."""

import math
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from alerts.levels import Level
from alerts.rules.dam.settings import DamSettings
from alerts.rules.slope.settings import SlopeSettings
from alerts.rules.states_settings import StateSettings
from alerts.settings import AlarmName, Duration, Settings
from models.durations import DAY

Bound = Annotated[float, Field(allow_inf_nan=True)]
Bounds = tuple[Bound, Bound]
"""Lowest and highest; `-inf` or `inf` leaves a side open."""


def check_bounds(bounds: Bounds, name: str = "") -> Bounds:
    if not bounds[0] < bounds[1] or (math.isinf(bounds[0]) and math.isinf(bounds[1])):
        raise ValueError(f"{name} must be [lowest, highest], but is {list(bounds)}".strip())
    return bounds


class RuleSettings(Settings):
    structure: Literal["dam", "slope"] = "dam"
    unit: str = ""
    limits: dict[AlarmName, Bounds] = Field(default_factory=dict)
    deadband: NonNegativeFloat | None = None
    """How far back inside a limit a reading must come; by default three times the gauge's noise."""
    rate_limits: dict[AlarmName, PositiveFloat] = Field(default_factory=dict)
    rate_window: Duration = DAY
    horizon: Duration = 28 * DAY
    overdue: Duration | None = None
    """By default, three times the instrument's own pace."""
    dam: DamSettings = Field(default_factory=DamSettings)
    slope: SlopeSettings = Field(default_factory=SlopeSettings)
    states: StateSettings = Field(default_factory=StateSettings)

    def limits_passed(self, lowest: float, highest: float) -> dict[AlarmName, Bounds]:
        return {
            name: (low, high) for name, (low, high) in self.limits.items() if lowest < low or highest > high
        }

    @field_validator("limits")
    @classmethod
    def _limits_widen(cls, limits: dict[AlarmName, Bounds]) -> dict[AlarmName, Bounds]:
        names = sorted(limits, key=Level.named)
        for name in names:
            check_bounds(limits[name], name)
        for side, outward in ((0, -1), (1, 1)):
            given = [name for name in names if math.isfinite(limits[name][side])]
            for inner, outer in pairwise(given):
                if outward * limits[outer][side] < outward * limits[inner][side]:
                    raise ValueError(
                        f"out of order: {outer} {list(limits[outer])} must lie outside "
                        f"{inner} {list(limits[inner])}"
                    )
        return {name: limits[name] for name in names}

    @field_validator("rate_limits")
    @classmethod
    def _rate_limits_rise(cls, limits: dict[AlarmName, float]) -> dict[AlarmName, float]:
        names = sorted(limits, key=Level.named)
        for inner, outer in pairwise(names):
            if limits[outer] <= limits[inner]:
                raise ValueError(f"out of order: {outer} must be above {inner} ({limits[inner]:g})")
        return {name: limits[name] for name in names}
