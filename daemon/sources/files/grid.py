"""The rows of a text file or a sheet, before any meaning is given to them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from daemon.sources.files import limits

Cells = NDArray[np.object_]
"""Text, or a float where a workbook holds a number."""
Rows = NDArray[np.intp]
Chunk = tuple[Sequence[int], Sequence[Sequence[str | float]]]
"""Some rows' line numbers, and their cells."""


@dataclass(frozen=True, eq=False)
class Grid:
    """Rows may differ in length, so their cells lie end to end."""

    cells: Cells
    starts: Rows
    widths: Rows
    lines: Rows
    separator: str | None
    """None for a sheet."""

    @classmethod
    def collect(cls, chunks: Iterable[Chunk], separator: str | None) -> "Grid":
        cells: list[str | float] = []
        widths, lines = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
        for numbers, rows in chunks:
            widths.append(np.fromiter(map(len, rows), np.intp, len(rows)))
            limits.refuse_above(limits.COLUMNS, widths[-1].max(initial=0), "columns")
            cells.extend(chain.from_iterable(rows))
            limits.refuse_above(limits.CELLS, len(cells), "cells")
            lines.append(np.fromiter(numbers, np.intp, len(rows))[widths[-1] > 0])
        width = np.concatenate(widths)
        width = width[width > 0]
        flat = np.fromiter(cells, object, len(cells))
        return cls(flat, np.cumsum(width) - width, width, np.concatenate(lines), separator)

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
