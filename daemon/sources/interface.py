"""What every source offers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import pandas as pd

from daemon.errors import UserError

Cursor = dict[str, Any]
"""A source's own place, as JSON. It is stored in the same transaction as the rows it follows."""
UNREADABLE = "unreadable"
"""A cursor's table of the files that cannot be read just now: for each name, since when and why."""


class SourceError(UserError):
    """A source cannot be read. The message names the cause and holds no secret."""


@dataclass(frozen=True)
class Reject:
    """A row that could not be placed: it has no readable time or no instrument."""

    where: str
    content: str
    reason: str


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows in the source's order, which may repeat earlier ones; of two for one time, the later stands.

    `rows` has the columns `instrument` (text), `time` (seconds since 1970 UTC, rounded to milliseconds),
    `value` (as the source gave it, NaN if it is no finite number) and `fault` (empty text for a sound row,
    else what is wrong with it, such as "text 'ERR'"). An empty cell of a wide table gives no row.
    """

    rows: pd.DataFrame
    rejects: list[Reject] = field(default_factory=list)
    cursor: Cursor = field(default_factory=dict)
    """The keys to change in the stored cursor."""


@dataclass(frozen=True)
class Contents:
    names: list[str]
    problems: list[str] = field(default_factory=list)
    """Why parts of the source cannot be read."""
    notes: list[str] = field(default_factory=list)
    """What a person should know of how the rest is read."""


class Source(Protocol):
    def poll(self, cursor: Cursor, now: float) -> Iterator[Batch]:
        """Everything new and a recent overlap; with an empty cursor, the whole history."""

    def sweep(self, cursor: Cursor, now: float) -> Iterator[Batch]:
        """The next stretch of the deep past, to find late rows and corrections however old."""

    def contents(self) -> Contents:
        """What the source holds. This also proves that it can be read as configured."""

    def close(self) -> None: ...
