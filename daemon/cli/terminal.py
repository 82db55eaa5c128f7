"""What people see in a terminal. Their own text is never read as markup."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

_MOST_ROWS_WRAPPED = 500
_COLOURS = {
    "unknown": "magenta",
    "blue": "blue",
    "yellow": "yellow",
    "orange": "dark_orange",
    "red": "bold red",
}


def progress_bar() -> Progress:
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
    cells, console = [[printable(cell) for cell in row] for row in rows], Console()
    if console.is_terminal and len(cells) <= _MOST_ROWS_WRAPPED:
        table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
        for row in cells:
            table.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in row))
        console.print(table)
        return
    widths = [max(map(cell_len, column)) for column in zip(headings, *cells, strict=True)]
    for line in (headings, *cells):
        print("  ".join(map(set_cell_size, line, widths)).rstrip())


def printable(text: str) -> str:
    """Names come from outside, and must not steer the terminal."""
    return text if text.isprintable() else "".join(mark if mark.isprintable() else " " for mark in text)
