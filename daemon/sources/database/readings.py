"""From a database's cells to readings, faults and rejects."""

import numpy as np
import pandas as pd

from daemon.sources.cells import parse_values
from daemon.sources.cells.quality import quality_faults
from daemon.sources.cells.values import Cells, as_texts
from daemon.sources.database.settings import DatabaseSettings
from daemon.sources.interface import Reject
from models.record import Floats

MOST_REJECTS = 1000
_NUMERIC = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")


def instrument_names(cells: Cells) -> Cells:
    """Ids as text, without the padding of a CHAR column. NULL gives empty text."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    names = [text.strip() for text in as_texts(pd.Series(distinct, dtype=object))]
    return np.array(names, dtype=object)[codes]


def to_readings(
    cells: Cells, times: Floats, names: Cells, settings: DatabaseSettings
) -> tuple[pd.DataFrame, list[Reject]]:
    """`names` is a column, one for each row of a long table, or a row, one for each value of a wide one."""
    width = names.shape[1]
    parsed = [_values(column, settings.decimal) for column in cells[:, -width:].T]
    values, faults = (np.column_stack(part) for part in zip(*parsed, strict=True))
    placed = np.isfinite(times) & (names != "").all(axis=1)
    kept = placed[:, None] & (faults != "no value" if settings.columns.value is None else True)
    if settings.columns.quality is not None:
        flags = quality_faults(cells[:, -width - 1], settings.good_quality)[:, None]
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


def _values(cells: Cells, decimal: str) -> tuple[Floats, Cells]:
    numeric = pd.api.types.infer_dtype(cells) in _NUMERIC
    column = pd.Series(cells.astype(np.float64)) if numeric else pd.Series(cells, dtype=object)
    return parse_values(column, decimal=decimal)


def _rejects(cells: Cells, times: Floats, where: str) -> list[Reject]:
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
