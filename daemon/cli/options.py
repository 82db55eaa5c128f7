"""Options that several verbs share."""

import dataclasses
import functools
import getpass
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from daemon.errors import UserError
from models.durations import parse_duration


def _login() -> str:
    """Under sudo the login is root's, which names nobody."""
    return os.environ.get("SUDO_USER") or getpass.getuser()


DEFAULT_CONFIG, CONFIG_VARIABLE = Path("config.toml"), "CRESTWATCH_CONFIG"
ConfigPath = Annotated[Path, Option("--config", "-c", envvar=CONFIG_VARIABLE, help="The config file.")]
Start = Annotated[
    str, Option("--from", help="Learn from the readings before this time, and test on the rest.")
]
Output = Annotated[Path | None, Option(help="Write a CSV file with a row for each reading.")]
Who = Annotated[str, Option("--who", default_factory=_login, show_default="you", help="Your name.")]
Plot = Annotated[Path | None, Option(help="Draw the plots in this .png, .svg or .pdf file.")]
Why = Annotated[str, Option("--why", help="The reason, for the record.")]


class Mode(StrEnum):
    reference = "reference"
    forecast = "forecast"


class Structure(StrEnum):
    dam = "dam"
    slope = "slope"


@dataclass(frozen=True)
class FileOptions:
    """The keys of `FileFormat`, as flags."""

    timezone: Annotated[str | None, Option(help="The zone of times that carry none.")] = None
    encoding: Annotated[str | None, Option(help="The file's encoding, such as gb18030.")] = None
    separator: Annotated[str | None, Option(help="The character between cells.")] = None
    decimal: Annotated[str | None, Option(help='The decimal mark: "." or ",".')] = None
    date_order: Annotated[str | None, Option(help="dmy, mdy or ymd.")] = None
    time_format: Annotated[str | None, Option(help="A strptime format, excel or epoch.")] = None
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None
    time_column: Annotated[str | None, Option(help="The heading of the times.")] = None
    instrument_column: Annotated[str | None, Option(help="The heading of a long table's names.")] = None
    value_column: Annotated[str | None, Option(help="The heading of a long table's values.")] = None
    quality_column: Annotated[str | None, Option(help="The heading of each row's quality flag.")] = None
    good_quality: Annotated[list[str] | None, Option(help="The flag of a sound row. May repeat.")] = None
    missing: Annotated[list[float] | None, Option(help="A number that means no reading. May repeat.")] = None
    prefix: Annotated[str | None, Option(help="Text to put before each instrument's name.")] = None

    def format_keys(self) -> dict[str, Any]:
        keys = {key: value for key, value in dataclasses.asdict(self).items() if value is not None}
        columns = {
            key.removesuffix("_column"): keys.pop(key) for key in list(keys) if key.endswith("_column")
        }
        return keys | {"columns": columns}


@dataclass(frozen=True)
class RecordOptions:
    """One instrument's record: from a bare file, or from the store that a config names."""

    target: Annotated[str, Option("--target", "--instrument", help="The column or instrument.")]
    reading: FileOptions
    file: Annotated[Path | None, Argument(help="A table with a time column and one for each series.")] = None
    config: Annotated[
        Path | None,
        Option(
            "--config",
            "-c",
            help="The instrument's settings. With no FILE, also its readings, and by default config.toml.",
        ),
    ] = None
    structure: Annotated[Structure | None, Option(help="What it is on.  [default: dam]")] = None
    level: Annotated[str | None, Option(help="The column of reservoir or groundwater level.")] = None
    temperature: Annotated[str | None, Option(help="The column of air temperature.")] = None
    rainfall: Annotated[str | None, Option(help="The column of rain since the row before.")] = None


def with_option_groups(verb: Callable[..., None]) -> Callable[..., None]:
    """Spread each dataclass parameter into its fields, since Typer has no groups of options."""

    def spread(function: Callable[..., Any]) -> list[inspect.Parameter]:
        return [
            inner.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for outer in inspect.signature(function).parameters.values()
            for inner in (spread(outer.annotation) if _is_group(outer) else [outer])
        ]

    def call(function: Callable[..., Any], values: dict[str, Any]) -> Any:
        parameters = inspect.signature(function).parameters
        return function(
            **{
                key: call(p.annotation, values) if _is_group(p) else values[key]
                for key, p in parameters.items()
            }
        )

    @functools.wraps(verb)
    def command(**values: Any) -> None:
        call(verb, values)

    parameters = spread(verb)
    command.__dict__["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    del command.__wrapped__
    return command


def _is_group(parameter: inspect.Parameter) -> bool:
    return isinstance(parameter.annotation, type) and dataclasses.is_dataclass(parameter.annotation)


def duration_of(option: str, text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise UserError(f"{option}: {error}") from None


def lead_of(mode: Mode, horizon: str | None) -> float:
    if horizon and mode is Mode.reference:
        raise UserError("--horizon is for --mode forecast: a reference uses no readings")
    return duration_of("--horizon", horizon) if horizon else 0.0
