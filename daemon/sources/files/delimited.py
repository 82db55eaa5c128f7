"""Delimited text, from bytes to a grid."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import repeat
from typing import TYPE_CHECKING, TextIO

import chardet
import numpy as np

from daemon.sources.files import limits
from daemon.sources.files.grid import Chunk, Grid
from daemon.sources.files.layout import Head
from daemon.sources.files.settings import FileFormat

if TYPE_CHECKING:
    from _csv import Reader

# Left free, the detector garbles files that hold little but numbers.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252"]
# The comma and the space come last because they also occur inside cells.
_SEPARATORS = "\t;|,，； "
_LINES_IN_A_CELL = 20
_START_OF_A_LINE = 2000


def read_delimited(data: bytes, format: FileFormat, hold_last_line: bool) -> tuple[Grid, str]:
    """The grid, and the last line if it has no line end. With `hold_last_line` the grid leaves that out."""
    encoding = format.encoding or chardet.detect(data, include_encodings=_ENCODINGS)["encoding"] or "utf-8"

    def text() -> TextIO:
        # A damaged byte then spoils its own cell and no more.
        return io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace")

    separator = format.separator or _find_separator(text().read(limits.MIB), format)
    marks = data.count(separator.encode()) if separator != " " else 0
    limits.refuse_above(limits.CELLS, marks + max(data.count(b"\n"), data.count(b"\r")), "cells")
    lines = _Lines(text(), separator, hold_last_line)
    return Grid.collect(lines.chunks(), separator), lines.unfinished


def _find_separator(head: str, format: FileFormat) -> str:
    """The one under which most lines have a time and a number."""
    head = "\n".join(map(_start_of, head.split("\n")[: Head.ROWS]))
    scores = {}
    for separator in filter(head.__contains__, _SEPARATORS):
        grid = Grid.collect(_Lines(io.StringIO(head), separator, False).chunks(), separator)
        scores[separator] = Head(grid, format).score()
        if scores[separator] > len(grid):
            return separator
    best = max(scores.values(), default=0)
    return next((separator for separator, score in scores.items() if 2 * score > best), ",")


def _start_of(line: str) -> str:
    start = line[:_START_OF_A_LINE]
    return start + '"' if start != line and start.count('"') % 2 else start


class _Lines:
    def __init__(self, text: TextIO, separator: str, hold_last_line: bool) -> None:
        self._text, self._separator, self._hold_last_line = text, separator, hold_last_line
        self.unfinished = ""

    def chunks(self) -> Iterator[Chunk]:
        number = 1
        while lines := self._more(limits.MIB // 8):
            joined = "".join(lines)
            if '"' in joined or self._separator == " ":
                rows = self._rows(lines)
                yield Chunk.of(range(number, number + len(rows)), rows)
            else:
                widths = np.fromiter(map(str.count, lines, repeat(self._separator)), np.intp) + 1
                cells = joined.removesuffix("\n").replace("\n", self._separator).split(self._separator)
                yield Chunk(np.arange(number, number + len(lines)), widths, cells)
            number += len(lines)

    def _rows(self, lines: list[str]) -> list[list[str]]:
        with suppress(csv.Error):
            if len(rows := list(self._split(lines, strict=True))) == len(lines):
                return rows
        return list(self._one_by_one(lines))

    def _more(self, size: int) -> list[str]:
        lines = self._text.readlines(size)
        # Only the last line can be long: reading stops once `size` is passed.
        limits.refuse_above(limits.LINE_LENGTH, len(lines[-1]) if lines else 0, "characters in a line")
        if lines and not lines[-1].endswith("\n"):
            self.unfinished = lines[-1].strip("\x1a\0 \t")
            lines[-1:] = [] if self._hold_last_line else [self.unfinished + "\n"]
        joined = "".join(lines)
        if "\0" in joined or "\ufeff" in joined:
            lines = [line.replace("\0", "\ufffd").replace("\ufeff", "") for line in lines]
        return [line.replace("\t", " ").strip() + "\n" for line in lines] if self._separator == " " else lines

    def _split(self, lines: list[str], strict: bool) -> "Reader":
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=strict)

    def _one_by_one(self, lines: list[str]) -> Iterator[list[str]]:
        """A row for each line. A quote that never closes spoils its own line, and swallows no others."""
        at = 0
        while at < len(lines):
            open_quote = lines[at].count('"') % 2 == 1
            while open_quote and len(lines) < at + _LINES_IN_A_CELL and (more := self._more(1)):
                lines += more
            reader = self._split(lines[at : at + (_LINES_IN_A_CELL if open_quote else 1)], strict=open_quote)
            try:
                row, used = next(reader), reader.line_num
            except csv.Error:
                row, used = [lines[at]], 1
            yield row
            yield from [[]] * (used - 1)
            at += used
