"""The `states` key of an instrument."""

from typing import Literal, Self

from pydantic import Field, model_validator

from alerts.settings import Settings

LONGEST_STAY = 500
"""Readings. A stay is counted no further back than this."""

StatisticalLevel = Literal["blue", "yellow", "orange"]


class StateThreshold(Settings):
    """So many readings in a row in a state, or so high a probability that the next one is in it."""

    state: int = Field(ge=1, le=4)
    readings: int | None = Field(default=None, ge=1, le=LONGEST_STAY)
    probability: float | None = Field(default=None, gt=0, le=1)
    level: StatisticalLevel = "blue"

    @model_validator(mode="after")
    def _has_one_condition(self) -> Self:
        if (self.readings is None) == (self.probability is None):
            raise ValueError("give either `readings` or `probability`")
        return self


class StateSettings(Settings):
    unlikely: StatisticalLevel | Literal["off"] = "blue"
    """The level of a stay, or a run of moves, that the instrument's own chain would hardly ever make."""
    thresholds: tuple[StateThreshold, ...] = ()
