"""The keys of `[[instruments]]` and `[loads]`."""

from fnmatch import fnmatchcase
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from alerts.rules.settings import Bounds, RuleSettings, check_bounds
from alerts.settings import Settings
from models.recipe import MODEL_NAMES, Recipe


def check_model(choice: Any) -> Any:
    if isinstance(choice, dict):
        return Recipe.model_validate(choice)
    if not isinstance(choice, Recipe) and choice not in MODEL_NAMES:
        raise ValueError(f"there is no model {choice!r}: choose from {', '.join(MODEL_NAMES)}")
    return choice


ModelChoice = Annotated[str | Recipe, BeforeValidator(check_model)]


class Gauge(Settings):
    """How a source's raw values become readings."""

    id: str = Field(min_length=1)
    scale: float = 1.0
    offset: float = 0.0
    range: Annotated[Bounds, AfterValidator(check_bounds)] | None = None
    """What the sensor can measure, after scale and offset."""
    missing: tuple[float, ...] = (-9999.0, -99999.0)

    @field_validator("scale")
    @classmethod
    def _keeps_the_signal(cls, scale: float) -> float:
        if scale == 0:
            raise ValueError("must not be zero")
        return scale


class Load(Gauge):
    total: bool = False
    """For rain: the source gives a running total, which may reset."""
    planned: str | None = None
    """A series of planned or forecast values of this load, dated in the future."""


_NameOrTable = BeforeValidator(
    lambda value: {"id": value} if isinstance(value, str) and value else value or None
)


class LoadChoice(Settings):
    """On an instrument, "" does without one of the site's loads."""

    level: Annotated[Load | None, _NameOrTable] = None
    temperature: Annotated[Load | None, _NameOrTable] = None
    rainfall: Annotated[Load | None, _NameOrTable] = None

    def named(self) -> dict[str, Load]:
        return {role: load for role, load in self if load}


class Instrument(Gauge, RuleSettings):
    group: str | None = Field(default=None, min_length=1)
    loads: LoadChoice = Field(default_factory=LoadChoice)
    model: ModelChoice = "auto"
    """The forecaster."""
    reference: ModelChoice = "auto"
    resultant: tuple[str, ...] = ()
    """Makes this a derived instrument: the distance moved, from these components."""

    @property
    def is_pattern(self) -> bool:
        return any(mark in self.id for mark in "*?[")

    def covers(self, name: str) -> bool:
        return name == self.id or fnmatchcase(name, self.id)

    @model_validator(mode="after")
    def _resultant_is_whole(self) -> Self:
        if self.resultant and (self.is_pattern or len(set(self.resultant) - {self.id}) not in (2, 3)):
            raise ValueError(
                "a resultant needs one id of its own, and two or three other series as components"
            )
        return self


def given(settings: Settings) -> dict[str, Any]:
    """The keys that the file set, as opposed to defaults."""
    return {key: getattr(settings, key) for key in settings.model_fields_set}
