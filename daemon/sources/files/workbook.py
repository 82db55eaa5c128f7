"""xlsx and xls workbooks, from bytes to a grid for each sheet."""

import copy
import io
import math
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

from daemon.errors import UserError
from daemon.sources.files import limits
from daemon.sources.files.grid import Chunk, Grid

_XLSX, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ROWS_IN_A_CHUNK = 1000

Sheets = Iterator[tuple[str, Iterable[Sequence[object]]]]


def is_workbook(data: bytes) -> bool:
    return data.startswith((_XLSX, _XLS))


def read_workbook(data: bytes, sheet: str | None) -> dict[str, Grid]:
    """Every sheet, or the one named."""
    grids, names, cells = {}, [], _CellCount()
    try:
        # openpyxl warns of features, such as data validation, that it would lose if it saved the file.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            for name, rows in _xlsx_sheets(data) if data.startswith(_XLSX) else _xls_sheets(data):
                names.append(name)
                if sheet is None or name.strip().casefold() == sheet.strip().casefold():
                    grids[name] = Grid.collect(cells.chunks(rows), separator=None)
    except UserError:
        raise
    except Exception as error:  # Neither library has one kind of error for a damaged file.
        raise UserError(
            f"it is damaged, still being written, protected by a password or no Excel workbook ({error})"
        ) from None
    if not grids:
        raise UserError(f"it has no sheet {sheet!r}, only {', '.join(map(repr, names))}")
    return grids


class _CellCount:
    """Counts empty cells too, and across sheets: a tiny file can claim billions of them."""

    def __init__(self) -> None:
        self._seen = 0

    def chunks(self, rows: Iterable[Sequence[object]]) -> Iterator[Chunk]:
        numbers, kept = [], []
        for number, row in enumerate(rows, 1):
            self._seen += len(row) or 1
            limits.refuse_above(limits.CELLS, self._seen, "cells")
            limits.refuse_above(limits.ROWS_IN_A_SHEET, number, "rows in a sheet")
            if row.count(None) == len(row):
                continue
            cells = ["" if cell is None else _cell(cell) for cell in row]
            while cells and cells[-1] == "":
                cells.pop()
            limits.refuse_above(limits.COLUMNS, len(cells), "columns")
            numbers.append(number)
            kept.append(cells)
            if len(kept) == _ROWS_IN_A_CHUNK:
                yield Chunk.of(numbers, kept)
                numbers, kept = [], []
        yield Chunk.of(numbers, kept)


def _cell(cell: object) -> str | float:
    if isinstance(cell, int | float) and not isinstance(cell, bool) and math.isfinite(cell):
        return float(cell)
    return str(cell)


def _xlsx_sheets(data: bytes) -> Sheets:
    import openpyxl

    _check_unpacked_size(data)
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    with closing(book):
        for sheet in book.worksheets:
            # Some writers state too small an extent, and the rows beyond it would be lost.
            sheet.reset_dimensions()
            yield sheet.title, sheet.iter_rows(values_only=True)


def _check_unpacked_size(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        unpacked = sum(part.file_size for part in parts)
        limits.refuse_above(limits.UNPACKED_BYTES, unpacked, "bytes when unpacked")
        for part in parts:
            limit = min(
                _part_limit(part.filename), max(limits.MIB, limits.PACKING_RATIO * part.compress_size)
            )
            limits.refuse_above(limit, part.file_size, f"bytes in {part.filename} when unpacked")
        for part in parts:
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile(f"{part.filename} is packed in a way that Excel does not use")
            # Stated sizes can lie, and zipfile unpacks a whole part before cutting it to its stated size.
            probe = copy.copy(part)
            probe.file_size += 1
            with archive.open(probe) as stream:
                if sum(map(len, iter(lambda: stream.read(limits.MIB), b""))) > part.file_size:
                    raise zipfile.BadZipFile(f"{part.filename} is larger than it says")


def _part_limit(name: str) -> int:
    if name == "xl/sharedStrings.xml":
        return limits.SHARED_TEXT_BYTES
    read_whole = name.endswith(".rels") or name.count("/") < 2 or name.startswith("xl/theme/")
    return limits.OTHER_PART_BYTES if read_whole and "calcChain" not in name else limits.UNPACKED_BYTES


def _xls_sheets(data: bytes) -> Sheets:
    import xlrd

    def value(cell: Any) -> object:
        if cell.ctype == xlrd.XL_CELL_DATE and 0 <= cell.value < 2_957_000:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return moment.time() if cell.value < 1 else moment
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    with xlrd.open_workbook(
        file_contents=data, on_demand=True, ragged_rows=True, logfile=io.StringIO()
    ) as book:

        def rows(name: str) -> Iterator[list[object]]:
            for row in book.sheet_by_name(name).get_rows():
                yield [value(cell) for cell in row]
            book.unload_sheet(name)

        for name in book.sheet_names():
            yield name, rows(name)
