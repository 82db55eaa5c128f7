"""Tables for people to open in a spreadsheet, where text must never run as a formula."""

import csv
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from daemon.cli.terminal import printable
from daemon.errors import UserError
from daemon.sources.files.limits import ROWS_IN_A_SHEET

Cell = str | float | datetime | None
Row = Sequence[Cell]


def write_csv(path: Path, rows: Iterable[Row]) -> int:
    """Gives the number of rows under the headings."""
    count = 0
    # Excel needs the byte-order mark to see UTF-8. Quotes keep a semicolon from starting a new cell.
    with _replacing(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        for row in rows:
            writer.writerow(map(_csv_cell, row))
            count += 1
    return count - 1


def write_xlsx(path: Path, sheets: Mapping[str, Iterable[Row]]) -> int:
    """Gives the number of rows under the headings. A workbook has no zones, so times are local."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def typed(sheet: Any, cell: Cell) -> object:
        if isinstance(cell, str):
            text = WriteOnlyCell(sheet, printable(cell))
            text.data_type = "s"  # or openpyxl would store "=1+1" as a formula
            return text
        return cell.replace(tzinfo=None) if isinstance(cell, datetime) else cell

    book, count = Workbook(write_only=True), 0
    with _replacing(path) as draft:
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.freeze_panes = "A2"
            for letter in "ABCDEF":
                sheet.column_dimensions[letter].width = 20  # too narrow a column shows a time as ####
            with closing(sheet):
                for number, row in enumerate(rows, 1):
                    if number > ROWS_IN_A_SHEET:
                        raise UserError(
                            f"the {name} pass the {ROWS_IN_A_SHEET:,} rows that a sheet holds: "
                            "write a .csv file, or choose fewer with --instrument, --since and --until"
                        )
                    sheet.append([typed(sheet, cell) for cell in row])
                    count += 1
        book.save(draft)
    return count - len(sheets)


def _csv_cell(cell: Cell) -> str | float | None:
    if isinstance(cell, datetime):
        return cell.isoformat()
    return _inert(cell) if isinstance(cell, str) else cell


@lru_cache(maxsize=1000)
def _inert(text: str) -> str:
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A failure leaves an earlier file as it was, and no half of a new one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.touch()
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"--output: cannot write {path}: {error.strerror}") from None
