"""The rows of a text file or a sheet, before any meaning is given to them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from daemon.sources.cells.values import Cells
from daemon.sources.files import limits

Rows = NDArray[np.intp]


class Chunk(NamedTuple):
    """Some rows: the line number and length of each, and all their cells."""

    lines: Rows
    widths: Rows
    cells: Sequence[str | float]

    @classmethod
    def of(cls, lines: Iterable[int], rows: Sequence[Sequence[str | float]]) -> "Chunk":
        widths = np.fromiter(map(len, rows), np.intp)
        return cls(np.fromiter(lines, np.intp), widths, list(chain.from_iterable(rows)))


@dataclass(frozen=True, eq=False)
class Grid:
    """Rows may differ in length, so their cells lie end to end."""

    cells: Cells
    """Text, or a float where a workbook holds a number."""
    starts: Rows
    widths: Rows
    lines: Rows
    separator: str | None
    """None for a sheet."""

    @classmethod
    def collect(cls, chunks: Iterable[Chunk], separator: str | None) -> "Grid":
        cells, widths, lines, count = [np.empty(0, object)], [np.empty(0, np.intp)], [np.empty(0, np.intp)], 0
        for chunk in chunks:
            count += len(chunk.cells)
            limits.refuse_above(limits.CELLS, count, "cells")
            limits.refuse_above(limits.COLUMNS, chunk.widths.max(initial=0), "columns")
            # Times and names repeat from row to row, and one copy of each saves most of the memory.
            codes, distinct = pd.factorize(np.fromiter(chunk.cells, object))
            cells.append(distinct[codes])
            widths.append(chunk.widths[chunk.widths > 0])
            lines.append(chunk.lines[chunk.widths > 0])
        width = np.concatenate(widths)
        return cls(np.concatenate(cells), np.cumsum(width) - width, width, np.concatenate(lines), separator)

    def __len__(self) -> int:
        return len(self.starts)

    def row(self, index: int) -> list[str]:
        """As tidy text, without the empty cells at its end."""
        cells = self.cells[self.starts[index] : self.starts[index] + self.widths[index]]
        texts = [tidy(cell) for cell in cells]
        while texts and not texts[-1]:
            texts.pop()
        return texts

    def column(self, index: int, rows: Rows) -> Cells:
        """With empty text where a row stops short."""
        cells: Cells = self.cells.take(self.starts[rows] + index, mode="clip")
        cells[self.widths[rows] <= index] = ""
        return cells


def tidy(cell: str | float) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return " ".join(cell.replace("\u200b", "").replace("\ufeff", "").split())
