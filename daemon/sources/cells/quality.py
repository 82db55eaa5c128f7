"""A column of quality flags, however it is typed."""

import unicodedata

import numpy as np
import pandas as pd

from daemon.sources.cells.values import QUOTED_LENGTH, Cells, as_texts
from daemon.sources.settings import Flags


def quality_faults(cells: Cells, good: Flags) -> Cells:
    """A row with no flag is sound: nothing was said against it, and it may be the one that matters."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    sound = {"", *(_flag(flag).casefold() for flag in good)}
    faults = [
        "" if flag.casefold() in sound else f"quality {flag[:QUOTED_LENGTH]!r}"
        for flag in map(_flag, distinct)
    ]
    return np.array(faults, dtype=object)[codes]


def _flag(cell: object) -> str:
    """One spelling for true, 1, 1.0, "1", "TRUE" and MySQL's BIT."""
    if isinstance(cell, bytes) and cell in (b"\0", b"\1"):
        cell = cell[0]
    text = unicodedata.normalize("NFKC", as_texts(pd.Series([cell], dtype=object))[0]).strip()
    text = {"true": "1", "false": "0"}.get(text.casefold(), text)
    return text.rstrip("0").removesuffix(".") if "." in text else text
