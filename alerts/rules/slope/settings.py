"""An instrument's `slope` key."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, model_validator

from alerts.levels import Level
from alerts.settings import Duration, Settings
from models.durations import DAY

Degrees = Annotated[float, Field(ge=45, lt=90)]


class LoadThresholds(Settings):
    """What a load may do within the span `over` before each level is reached."""

    over: Duration = DAY
    blue: PositiveFloat | None = None
    yellow: PositiveFloat | None = None
    orange: PositiveFloat | None = None
    red: PositiveFloat | None = None

    @property
    def by_level(self) -> dict[Level, float]:
        given = {
            Level.BLUE: self.blue,
            Level.YELLOW: self.yellow,
            Level.ORANGE: self.orange,
            Level.RED: self.red,
        }
        return {level: threshold for level, threshold in given.items() if threshold is not None}

    @model_validator(mode="after")
    def _rises_with_the_level(self) -> Self:
        thresholds = list(self.by_level.values())
        if not thresholds:
            raise ValueError("give a threshold for at least one of blue, yellow, orange and red")
        if thresholds != sorted(set(thresholds)):
            raise ValueError("each level needs a larger threshold than the level below it")
        return self


class TangentAngles(Settings):
    """Xu Qiang's criteria: 45 degrees is the usual rate, 80 is 5.7 times it, and 85 is 11.4 times."""

    yellow: Degrees = 45.0
    orange: Degrees = 80.0
    red: Degrees = 85.0

    @model_validator(mode="after")
    def _rises_with_the_level(self) -> Self:
        if not self.yellow < self.orange < self.red:
            raise ValueError("each level needs a larger angle than the level below it")
        return self


class SlopeSettings(Settings):
    angles: TangentAngles = Field(default_factory=TangentAngles)
    usual_rate: PositiveFloat | None = None
    """Units a day, in place of the rate found in the instrument's history."""
    noise_margin: PositiveFloat | None = None
    """A movement, in units, that the gauge may show while the ground stands still. It only widens."""
    rain: tuple[LoadThresholds, ...] = ()
    """Amounts of rain, each over its own span."""
    drawdown: LoadThresholds | None = None
    """Falls of the `level` load in units a day, averaged over the span."""
