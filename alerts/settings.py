"""The base and the field types of every part of the config."""

from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from models.durations import parse_duration


def is_timezone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return True


def _check_timezone(name: str) -> str:
    if not is_timezone(name):
        raise ValueError(f'{name!r} is not a time zone: use a name such as "Europe/Paris" or "UTC"')
    return name


Timezone = Annotated[str, AfterValidator(_check_timezone)]
Duration = Annotated[float, BeforeValidator(parse_duration)]
"""Written as text such as "30d"; held as seconds."""
AlarmName = Literal["blue", "yellow", "orange", "red"]
Category = Literal["structure", "data"]


class Settings(BaseModel):
    # Inputs stay out of error text because they may be secrets.
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )
