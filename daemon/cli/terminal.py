"""What people see in a terminal. Their own text is never read as markup."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_MOST_ROWS_WRAPPED = 500
_COLOURS = {
    "unknown": "magenta",
    "blue": "blue",
    "yellow": "yellow",
    "orange": "dark_orange",
    "red": "bold red",
}


def progress_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


@contextmanager
def working(description: str) -> Iterator[None]:
    with progress_bar() as bar:
        bar.add_task(description, total=None)
        yield


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Wrapped and coloured for a person. Piped, or too long to read, it has one plain line a row."""
    cells = [[printable(cell) for cell in row] for row in rows]
    if sys.stdout.isatty() and len(cells) <= _MOST_ROWS_WRAPPED:
        _print_wrapped(headings, cells)
    else:
        _print_plain(headings, cells)


def _print_wrapped(headings: Sequence[str], cells: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in cells:
        table.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in row))
    Console().print(table)


def _print_plain(headings: Sequence[str], cells: list[list[str]]) -> None:
    from rich.cells import cell_len, set_cell_size

    widths = [max(map(cell_len, column)) for column in zip(headings, *cells, strict=True)]
    for line in (headings, *cells):
        print("  ".join(map(set_cell_size, line, widths)).rstrip())


def printable(text: str) -> str:
    """Names come from outside, and must not steer the terminal."""
    return text if text.isprintable() else "".join(mark if mark.isprintable() else " " for mark in text)
