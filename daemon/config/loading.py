"""Read a config file, or say in one message what is wrong with it."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, SecretStr, ValidationError
from pydantic_core import ErrorDetails

from alerts.settings import Settings
from daemon.config.schema import Config
from daemon.config.secrets import expand
from daemon.errors import UserError

T = TypeVar("T")
_SQLITE_FILE = re.compile(r"(sqlite(?:\+\w+)?:///)(?!:memory:|file:)([^?]+)(.*)")


def load_config(path: Path) -> Config:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise UserError(
            f"{path}: no such file. `crestwatch init` writes one; --config names another."
        ) from None
    except UnicodeError:
        raise UserError(f"{path}: save this file as UTF-8, which TOML requires") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise UserError(f"{path}: {error}") from None
    try:
        return parse_config(table, path.resolve().parent)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def parse_config(table: dict[str, Any], folder: Path) -> Config:
    """Relative paths in the table are relative to `folder`."""
    try:
        return _anchored(Config.model_validate(_expanded(table, folder, ())), folder)
    except ValidationError as error:
        # A misspelt key also makes the right one look missing, so it is the one to report.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise UserError(describe(problem, table)) from None


def describe(problem: ErrorDetails, table: Any) -> str:
    """One of pydantic's complaints, in the file's own terms."""
    steps = []
    for step in problem["loc"]:
        try:
            table = table[step]
        except (LookupError, TypeError):
            # Either a key that the file lacks, or pydantic's name for an arm of a union.
            if problem["type"] != "missing" or step != problem["loc"][-1]:
                continue
        steps.append(step)
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        close = difflib.get_close_matches(str(steps[-1]), _known_keys(Settings) - {str(steps[-1])}, n=1)
        message = "unknown key" + (f"; did you mean {close[0]}?" if close else "")
    elif problem["type"] == "missing":
        message = "this is required"
    elif problem["type"].startswith("union_tag"):
        steps.append("kind")
        message = "must be webhook, email, apprise or alertmanager"
    elif problem["type"] == "tuple_type":
        message = "must be a list" + (f"; write each entry under [[{steps[0]}]]" if len(steps) == 1 else "")
    return f"{_key(tuple(steps))}: {message}" if steps else message


def _key(steps: tuple[str | int, ...]) -> str:
    """Entries of a list count from 1."""
    return "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")


def _known_keys(section: type[BaseModel]) -> set[str]:
    own = {field.alias or name for name, field in section.model_fields.items()}
    return own.union(*(_known_keys(child) for child in section.__subclasses__()))


def _expanded(value: Any, folder: Path, steps: tuple[str | int, ...]) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(item, folder, (*steps, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item, folder, (*steps, index)) for index, item in enumerate(value)]
    try:
        return expand(value, folder) if isinstance(value, str) else value
    except ValueError as error:
        raise UserError(f"{_key(steps)}: {error}") from None


def _anchored(value: T, folder: Path) -> T:
    anchored: Any = value
    if isinstance(value, Path):
        try:
            anchored = folder / value.expanduser()
        except RuntimeError:
            raise UserError(f"the path {str(value)!r} begins with no known user's home") from None
    elif isinstance(value, SecretStr) and (match := _SQLITE_FILE.fullmatch(value.get_secret_value())):
        escaped = str(folder).replace("%", "%25").replace("?", "%3F")
        anchored = SecretStr(f"{match[1]}{Path(escaped, match[2])}{match[3]}")
    elif isinstance(value, tuple):
        anchored = tuple(_anchored(item, folder) for item in value)
    elif isinstance(value, BaseModel):
        changes = {key: new for key, item in value if (new := _anchored(item, folder)) != item}
        anchored = value.model_copy(update=changes)
    result: T = anchored
    return result
