"""The base and the field types of every part of the config."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from models.durations import parse_duration

Duration = Annotated[float, BeforeValidator(parse_duration)]
"""Written as text such as "30d"; held as seconds."""
AlarmName = Literal["blue", "yellow", "orange", "red"]
Category = Literal["structure", "data"]


class Settings(BaseModel):
    # Inputs stay out of error text because they may be secrets.
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )
