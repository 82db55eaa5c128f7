"""Which columns of a table hold readings, and whose they are."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from daemon.errors import UserError
from daemon.sources.cells import parse_values
from daemon.sources.cells.quality import quality_faults
from daemon.sources.cells.values import Cells
from daemon.sources.files import headings
from daemon.sources.files.decimals import Marks, find_marks
from daemon.sources.files.grid import Grid, Rows, tidy
from daemon.sources.files.layout import Layout, column_named
from daemon.sources.files.settings import FileFormat
from models.record import Floats

_FAILED_GAUGE = re.compile(r"[-+]?(nan|inf)|err(or)?|#.*", re.IGNORECASE)
_LETTER = re.compile(r"^[eE]|[^\W\deE]")  # but not the e of 1e5
_NEARLY_A_NUMBER = re.compile(r"\W?\d[\d.,]* ?[^\d\s]{0,6}")


@dataclass(frozen=True, eq=False)
class Series:
    """A column of readings, with an entry for each row of the table."""

    column: int
    name: str
    unit: str
    values: Floats
    faults: Cells


@dataclass(frozen=True, eq=False)
class Roles:
    instrument: int | None
    """The column that names each row's instrument. A wide table has none."""
    series: list[Series]
    left_out: list[int]
    decimal_comma: bool


def find_roles(grid: Grid, rows: Rows, layout: Layout, format: FileFormat) -> Roles:
    names = layout.headings
    quality = column_named(names, format.columns.quality) if format.columns.quality else None
    flags = None if quality is None else quality_faults(grid.column(quality, rows), format.good_quality)
    spare = [at for at, name in enumerate(names) if name and at not in (layout.time, layout.clock, quality)]
    if format.columns.value:
        values = [column_named(names, format.columns.value)]
    else:
        values = [at for at in spare if headings.VALUE.fullmatch(headings.key(names[at]))]
    if format.columns.instrument:
        instrument: int | None = column_named(names, format.columns.instrument)
    else:
        instrument = _instrument_column(
            grid, rows, layout, [at for at in spare if at not in values], bool(values)
        )
    spare = [at for at in spare if at != instrument]
    if not values or (instrument is None and not format.columns.value):
        values = [at for at in spare if not headings.ROW_NUMBER.fullmatch(headings.key(names[at]))]
        if instrument is not None:
            values = [at for at in values if not headings.ABOUT_A_READING.fullmatch(headings.key(names[at]))]
    headed = zip(values, _names_and_units([names[at] for at in values]), strict=True)
    columns = [(at, name, unit, *_without_unit(grid.column(at, rows))) for at, (name, unit) in headed]
    marks = (
        [Marks(format.decimal, True)] * len(columns) if format.decimal else find_marks(c[3] for c in columns)
    )
    series = []
    for (at, name, unit, cells, unit_in_cells), mark in zip(columns, marks, strict=True):
        numbers, faults = _read_values(cells, mark, format.missing)
        if flags is not None:
            faults = np.where(faults == "", flags, faults)
        if len(values) == 1 or not (np.isnan(numbers).all() and _are_remarks(cells)):
            series.append(
                Series(at, name, unit or unit_in_cells or layout.units.get(at, ""), numbers, faults)
            )
    if not series:
        raise UserError(f"none of its columns holds numbers: {', '.join(map(repr, names[:20]))}")
    if twice := [name for name, count in Counter(one.name for one in series).items() if count > 1]:
        raise UserError(f"two columns have the heading {twice[0]!r}: rename one of them")
    used = {one.column for one in series}
    return Roles(
        instrument, series, [at for at in spare if at not in used], any(mark.decimal == "," for mark in marks)
    )


def _instrument_column(
    grid: Grid, rows: Rows, layout: Layout, spare: list[int], has_value: bool
) -> int | None:
    sample = rows[:: len(rows) // 500 + 1]

    def is_text(at: int) -> bool:
        cells = [cell for cell in map(tidy, grid.column(at, sample)) if cell]
        words = [cell for cell in cells if _LETTER.search(cell) and not _FAILED_GAUGE.fullmatch(cell)]
        return len(words) > 0.5 * len(cells)

    def headed(pattern: re.Pattern[str]) -> list[int]:
        return [at for at in spare if pattern.fullmatch(headings.key(layout.headings[at]))]

    def repeats(*columns: int | None) -> bool:
        cells = pd.DataFrame({at: grid.column(at, rows) for at in columns if at is not None}, dtype=object)
        return bool(cells.duplicated().mean() > 0.25)

    for at in headed(headings.INSTRUMENT):
        if has_value or is_text(at) or (len(spare) > 1 and repeats(layout.time, layout.clock)):
            return at
    if not (has_value or repeats(layout.time, layout.clock)):
        return None
    for at in headed(headings.PERHAPS_INSTRUMENT):
        if is_text(at) or repeats(at):
            return at
    # Under an unknown heading, a column of names shows itself by telling apart the rows of one time.
    if repeats(layout.time, layout.clock):
        telling = [at for at in spare if is_text(at) and not repeats(layout.time, layout.clock, at)]
        return telling[0] if len(telling) == 1 else None
    return None


def _names_and_units(names: list[str]) -> list[tuple[str, str]]:
    """`P1 (Hz)` and `P1 (kPa)` keep their units in their names, since nothing else tells them apart."""
    split = [headings.split_unit(name) for name in names]
    uses = Counter(name for name, _ in split)
    return [
        (name if uses[name] == 1 else whole, unit) for whole, (name, unit) in zip(names, split, strict=True)
    ]


def _without_unit(cells: Cells) -> tuple[Cells, str]:
    """Takes the unit off a column such as `12.5 mm`. A cell in any other unit stays as it is, a fault."""
    unit = headings.unit_after_number(tidy(next((cell for cell in cells if cell != ""), "")))
    if unit:
        cells[:] = [cell.rstrip().removesuffix(unit) if isinstance(cell, str) else cell for cell in cells]
    return cells, unit


def _are_remarks(cells: Cells) -> bool:
    """For a column without a number: words, rather than a dead gauge or numbers in an unknown style."""
    texts = [text for text in map(tidy, pd.unique(cells)[:100]) if text]
    return bool(texts) and not any(
        _FAILED_GAUGE.fullmatch(text) or _NEARLY_A_NUMBER.fullmatch(text) for text in texts
    )


def _read_values(cells: Cells, marks: Marks, missing: tuple[float, ...]) -> tuple[Floats, Cells]:
    values, faults = np.full(len(cells), np.nan), np.empty(len(cells), dtype=object)
    filled = cells != ""
    values[filled], faults[filled] = parse_values(
        pd.Series(cells[filled], dtype=object), decimal=marks.decimal, grouped=marks.grouped
    )
    faults[~filled] = "no value"
    coded = np.isin(values, missing)
    values[coded], faults[coded] = np.nan, "missing code"
    return values, faults
