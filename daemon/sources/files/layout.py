"""Where the table is in a grid: its headings, its column of times and its first row."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd

from daemon.errors import UserError
from daemon.sources.cells import parse_times
from daemon.sources.files import headings
from daemon.sources.files.grid import Grid
from daemon.sources.files.settings import FileFormat
from daemon.sources.settings import DateOrder

_NUMBER = re.compile(r"[-+−]?\.?\d[\d.,'’ ]*(?:e[-+]?\d+)?", re.IGNORECASE)
_TOO_SMALL = re.compile(r"-?\d{0,7}(?:\.\d*)?")
"""To be a time. Most cells are such numbers, and passing over them saves most of the work."""
_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)?(?:z|[-+]\d\d:?\d\d)?", re.IGNORECASE)


class NoRowsYet(UserError):
    """The file is empty or has headings only, as a logger's new file does."""


@dataclass(frozen=True)
class Layout:
    headings: list[str]
    units: dict[int, str]
    time: int
    clock: int | None
    """The column with the time of day, where that stands apart from the date."""
    heading_row: int
    first_row: int
    top: list[list[str]]
    """Every row above the first: titles, metadata, headings and units."""


class Head:
    """The first rows of a grid, and which of their cells could be times."""

    ROWS = 200
    COLUMNS = 40

    def __init__(self, grid: Grid, format: FileFormat) -> None:
        self._grid, self._format = grid, format
        self._rows = [grid.row(index) for index in range(min(len(grid), self.ROWS))]
        shape = len(self._rows), min(max(map(len, self._rows), default=0), self.COLUMNS)
        cells = pd.Series([_cell(row, at) for row in self._rows for at in range(shape[1])], dtype=object)
        is_number = np.array([bool(_NUMBER.fullmatch(cell)) for cell in cells], bool)
        is_time = np.zeros(len(cells), bool)
        may_be = np.array(
            [bool(format.time_format) or not _TOO_SMALL.fullmatch(cell) for cell in cells], bool
        )
        for order in get_args(DateOrder)[: 1 if format.time_format else 3]:
            asked = may_be & ~is_time
            times = parse_times(
                cells[asked], timezone="UTC", date_order=order, time_format=format.time_format
            )
            is_time[asked] = np.isfinite(times)
        self._is_time, self._is_number = is_time.reshape(shape), is_number.reshape(shape)
        # A time with a number beside it is a row of readings; without one it may be metadata.
        self._is_data = self._is_time & (self._is_number.sum(axis=1, keepdims=True) > self._is_number)
        self._is_dated = self._is_time & np.array([[len(row) > 1] for row in self._rows], bool).reshape(-1, 1)

    def score(self) -> int:
        """A point for each row with a time and another cell, and one more if that is a number."""
        return int((self._is_data.sum(axis=0) + self._is_dated.sum(axis=0)).max(initial=0))

    def has_readings(self) -> bool:
        return bool(self._is_data.any())

    def layout(self) -> Layout:
        marks = self._is_data
        if not self.has_readings():
            # Every gauge may have failed, but then the times run on to the end. A date in a title does not.
            last = max((index for index, row in enumerate(self._rows) if row), default=0)
            marks = self._is_dated & self._is_dated[last : last + 1]
        counts = marks.sum(axis=0)
        candidates = np.flatnonzero(2 * counts > counts.max(initial=0)).tolist()
        if not candidates:
            raise self._no_table()
        first_data = int(marks[:, candidates].any(axis=1).argmax())
        width = Counter(len(row) for row in self._rows[first_data:] if row).most_common(1)[0][0]
        heading_row, names = self._headings(first_data, candidates[0], width)
        time = self._time_column(names, candidates, first_data)
        clock = self._clock_column(time, first_data)
        if (
            clock is not None
            and self._grid.separator == " "
            and not headings.CLOCK.search(_cell(names, clock))
        ):
            names.insert(clock, "")  # One heading stands over a time that the space has cut in two.
        first_row, units = heading_row + 1, dict[int, str]()
        for index in range(first_row, first_data):
            row = self._rows[index]
            if self._is_time[index, time]:
                break
            if self._describes_columns(index, time):
                units = units or {at: cell.strip("()[]（）") for at, cell in enumerate(row)}
                first_row = index + 1
        return Layout(names, units, time, clock, heading_row, first_row, self._rows[:first_row])

    def _describes_columns(self, index: int, time: int) -> bool:
        row = self._rows[index]
        # Campbell loggers write "TS" as the unit of TIMESTAMP, and take any text for the other units.
        campbell = _cell(row, time) == "TS" and any(
            _cell(above, time).upper() == "TIMESTAMP" for above in self._rows[:index]
        )
        return campbell or (len(row) > 1 and headings.describe_columns(_without(row, time)))

    def _no_table(self) -> UserError:
        named = [
            at
            for at, row in enumerate(self._rows)
            if row[:1] == ["TOA5"] or any(map(headings.TIME.search, row[: self.COLUMNS]))
        ]
        below = self._rows[named[-1] + 1 if named else 0 :]
        below = [row for row in below if len(row) == 1 or not headings.describe_columns(row[1:])]
        if not below and len(self._grid) < self.ROWS:
            return NoRowsYet("it holds no readings")
        example = f" (one row begins {' '.join(below[-1])[:40]!r})" if below else ""
        return UserError(
            f"no column holds times{example}: say how they are written with time_format in the config, or "
            '--time-format: a pattern such as "%d.%m.%Y %H", "excel" for day numbers or "epoch" for seconds'
        )

    def _headings(self, first_data: int, time: int, width: int) -> tuple[int, list[str]]:
        ranked = []
        for index, row in enumerate(self._rows[:first_data]):
            if not row or self._is_time[index, time]:
                continue
            as_written = len(row) > 1
            if not as_written:
                row = _split_another_way(row[0], width)
            elif row[0].startswith("#") and len(row[0]) > 1:
                row = [row[0].lstrip("# "), *row[1:]]
            elif row[0] == "#" and self._grid.separator == " ":
                row = row[1:]
            others = [cell for cell in _without(row, time) if cell]
            wanted = self._format.columns.time
            named = headings.find_heading(row, wanted) is not None if wanted else False
            named = named or bool(headings.TIME.search(_cell(row, time)))
            numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in others)
            if len(row) > 1 and 2 * len(row) >= width and (named or 2 * numbers <= len(others)):
                full = len(row) >= width
                rank = (
                    not self._describes_columns(index, time),
                    as_written,
                    full,
                    named,
                    named or len(set(others)),
                )
                ranked.append((rank, index, row))
        if not ranked:
            raise UserError(
                f"no row of headings stands above line {self._grid.lines[first_data]}: "
                "add one that names the time column and each instrument"
            )
        _, index, row = max(ranked)
        return index, list(row)

    def _time_column(self, names: list[str], candidates: list[int], first_data: int) -> int:
        if wanted := self._format.columns.time:
            if (column := column_named(names, wanted)) >= self._is_time.shape[1]:
                raise UserError(f"the times must be in one of the first {self.COLUMNS} columns")
            return column
        body = [row for row in self._rows[first_data:] if row]
        # A serial number or a coordinate can pass for an epoch time, so written dates come first.
        written = [at for at in candidates if not all(_is_plain_number(_cell(row, at)) for row in body[:5])]
        named = [at for at in candidates if headings.TIME.search(_cell(names, at))]
        choices = written or named or [at for at in candidates if at == 0]
        if not choices:
            raise self._no_table()
        # Of a date and the same date with its time of day, the longer says more.
        choices.sort(key=lambda at: -len(_cell(body[0], at)))
        rivals = [
            at for at in choices if not all(_cell(row, choices[0]).startswith(_cell(row, at)) for row in body)
        ]
        if rivals:
            both = " and ".join(repr(_cell(names, at)) for at in sorted((choices[0], rivals[0])))
            raise UserError(
                f"both {both} hold times: choose one with columns.time in the config, or --time-column"
            )
        return int(choices[0])

    def _clock_column(self, time: int, first_data: int) -> int | None:
        body = [row for row in self._rows[first_data:] if _cell(row, time)]
        if any(":" in _cell(row, time).removesuffix(" 00:00:00") for row in body[:5]):
            return None
        for at in (time + 1, *range(self._is_time.shape[1])):
            if 2 * sum(bool(_CLOCK.fullmatch(_cell(row, at))) for row in body) > len(body):
                return at
        return None


def column_named(names: list[str], wanted: str) -> int:
    column = headings.find_heading(names, wanted)
    if column is None:
        raise UserError(f"it has no column {wanted!r}, only {', '.join(map(repr, names[:20]))}")
    return column


def _is_plain_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\d*(?:[.,]\d+)?", cell))


def _split_another_way(line: str, width: int) -> list[str]:
    """Headings typed by hand over rows written by a program need not share their separator."""
    for separator in (r"\s*[,，;；|]\s*", r" (?![(\[（])"):
        if len(cells := re.split(separator, line)) == width:
            return cells
    return [line]


def _cell(row: list[str], at: int) -> str:
    return row[at] if at < len(row) else ""


def _without(row: list[str], at: int) -> list[str]:
    return row[:at] + row[at + 1 :]
