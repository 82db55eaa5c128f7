"""A column of values, however it is typed."""

import math
import re
import unicodedata
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from models.record import Floats

Cells = NDArray[np.object_]
QUOTED_LENGTH = 40


def parse_values(cells: pd.Series, *, decimal: str = ".", grouped: bool = False) -> tuple[Floats, Cells]:
    """Each cell's number (NaN if it has no finite one) and its fault (empty text if it is sound).

    `1,234` might be a little over one, so it is a fault unless `grouped` vouches for thousands separators.
    """
    faults = np.full(len(cells), "", dtype=object)
    if cells.dtype.kind in "iufb":
        values = cells.to_numpy(np.float64, na_value=np.nan, copy=True)
        faults[np.isnan(values)] = "no value"
        faults[np.isinf(values)] = "infinite"
    else:
        texts = as_texts(cells)
        values = _numbers(texts, decimal, grouped)
        if decimal != "." and cells.dtype == object:
            # A number that was never text has no decimal mark to interpret.
            native = np.array([not isinstance(cell, str | bytes) for cell in cells], dtype=bool)
            values[native] = _numbers(as_texts(cells[native]), ".", grouped=False)
        unsound = np.flatnonzero(~np.isfinite(values))
        describe = cache(_fault)
        faults[unsound] = [describe(texts[row]) for row in unsound]
    values[np.isinf(values)] = np.nan
    return values, faults


def as_texts(cells: pd.Series) -> list[str]:
    """Every cell as text, with NULL as empty text."""
    objects = np.asarray(cells, dtype=object)
    if pd.api.types.infer_dtype(objects, skipna=False) == "string":
        texts: list[str] = objects.tolist()
        return texts
    return ["" if null else _text(cell) for cell, null in zip(objects, pd.isna(objects), strict=True)]


def _text(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    # One NULL turns a column of whole numbers, such as 20200131, into floats.
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _numbers(texts: list[str], decimal: str, grouped: bool) -> Floats:
    joined = "".join(texts)
    # Python's float() would read 1_000, and 1.234 where the point separates thousands.
    if "_" not in joined and (decimal == "." or "." not in joined):
        pointed = texts if decimal == "." else [text.replace(decimal, ".") for text in texts]
        with suppress(ValueError):
            return np.fromiter(map(float, pointed), np.float64, len(texts))
    number = cache(lambda text: _number(text, decimal, grouped))
    return np.array([number(text) for text in texts], dtype=np.float64)


def _number(text: str, decimal: str, grouped: bool) -> float:
    group = "," if decimal == "." else "."
    if "_" in text:
        return math.nan
    if group not in text:
        with suppress(ValueError):
            return float(text.replace(decimal, "."))
    # NFKC would turn the footnote mark in 12.5² into a digit.
    if any(unicodedata.category(character) == "No" for character in text):
        return math.nan
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([ '’{group}])\d{{3}}(?:\1\d{{3}})*(?:[{decimal}]\d*)?", text):
        if not grouped and text.count(group) == 1 and decimal not in text:
            return math.nan
        text = re.sub(f"[ '’{group}]", "", text)
    try:
        return math.nan if group in text else float(text.replace(decimal, "."))
    except ValueError:
        return math.nan


def _fault(text: str) -> str:
    return f"text {text.strip()[:QUOTED_LENGTH]!r}" if text.strip() else "no value"
