"""From a database's cells to readings, faults and rejects."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from daemon.sources.cells import parse_values
from daemon.sources.cells.values import as_texts
from daemon.sources.database.settings import DatabaseSettings
from daemon.sources.database.table import Cells
from daemon.sources.interface import Reject

MOST_REJECTS = 1000
_NUMERIC = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")


def instrument_names(cells: Cells) -> Cells:
    """Ids as text, without the padding of a CHAR column. NULL gives empty text."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    names = [text.strip() for text in as_texts(pd.Series(distinct, dtype=object))]
    return np.array(names, dtype=object)[codes]


def to_readings(
    cells: Cells, times: NDArray[np.float64], names: Cells, settings: DatabaseSettings
) -> tuple[pd.DataFrame, list[Reject]]:
    """`names` is a column, one for each row of a long table, or a row, one for each value of a wide one."""
    width = names.shape[1]
    parsed = [_values(column, settings.decimal) for column in cells[:, -width:].T]
    values, faults = (np.column_stack(part) for part in zip(*parsed, strict=True))
    placed = np.isfinite(times) & (names != "").all(axis=1)
    kept = placed[:, None] & (faults != "no value" if settings.columns.value is None else True)
    if settings.columns.quality is not None:
        flags = _quality_faults(cells[:, -width - 1], settings.good_quality)[:, None]
        faults = np.where(faults == "", flags, faults)
    rows = pd.DataFrame(
        {
            "instrument": pd.Series(np.broadcast_to(names, kept.shape)[kept], dtype=object),
            "time": np.broadcast_to(times[:, None], kept.shape)[kept],
            "value": values[kept],
            "fault": pd.Series(faults[kept], dtype=object),
        }
    )
    return rows, _rejects(cells[~placed], times[~placed], settings.table or "query")


def _values(cells: Cells, decimal: str) -> tuple[NDArray[np.float64], Cells]:
    numeric = pd.api.types.infer_dtype(cells) in _NUMERIC
    column = pd.Series(cells.astype(np.float64)) if numeric else pd.Series(cells, dtype=object)
    return parse_values(column, decimal=decimal)


def _quality_faults(cells: Cells, good: list[str | int | bool]) -> Cells:
    """A row with no flag is sound: nothing was said against it, and it may be the one that matters."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    sound = {"", *(_flag(flag).casefold() for flag in good)}
    faults = ["" if flag.casefold() in sound else f"quality {flag[:40]!r}" for flag in map(_flag, distinct)]
    return np.array(faults, dtype=object)[codes]


def _flag(cell: object) -> str:
    """One spelling for true, 1, 1.0, "1" and MySQL's BIT."""
    if isinstance(cell, bytes) and cell in (b"\0", b"\1"):
        cell = cell[0]
    text = as_texts(pd.Series([int(cell) if isinstance(cell, bool) else cell], dtype=object))[0].strip()
    return text.rstrip("0").removesuffix(".") if "." in text else text


def _rejects(cells: Cells, times: NDArray[np.float64], where: str) -> list[Reject]:
    rejects = []
    for row, time in zip(cells[:MOST_REJECTS], times, strict=False):
        reason = "no instrument" if np.isfinite(time) else "no time" if row[0] is None else "unreadable time"
        content = ", ".join("NULL" if cell is None else str(cell)[:60] for cell in row[:8])
        rejects.append(Reject(where, content, reason))
    if len(cells) > MOST_REJECTS:
        rejects.append(
            Reject(where, "", f"more than {MOST_REJECTS} rows have no readable time or instrument")
        )
    return rejects
