"""Whether a table's numbers have a decimal point or a decimal comma."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from daemon.errors import UserError
from daemon.sources.cells.values import Cells

_EITHER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = re.compile(r"[-+−]?[\d'’\s]*(?:([.,])\d{3})*?([.,])\d+(?:[eE][-+]?\d+)?")
_ROWS_SEARCHED = 100_000
_DISTINCT_CELLS_ASKED = 200


class Marks(NamedTuple):
    decimal: str
    grouped: bool
    """Whether the other mark is known to separate thousands."""


def find_marks(columns: Iterable[Cells]) -> list[Marks]:
    """Each column goes by its own cells, or by the other columns if its own prove nothing."""
    ballots, doubts = [], []
    for cells in columns:
        votes = Counter[Marks]()
        distinct = pd.unique(cells[:: len(cells) // _ROWS_SEARCHED + 1])
        for cell in distinct[:: len(distinct) // _DISTINCT_CELLS_ASKED + 1]:
            if isinstance(cell, str) and len(cell) < 40 and (number := _NUMBER.fullmatch(cell.strip())):
                group, last = number.groups()
                if _EITHER.fullmatch(number[0]):
                    doubts += [number[0]] if last == "," else []
                elif group != last:
                    votes[Marks(last, bool(group))] += 1
        ballots.append(votes)
    everyone = sum(ballots, Counter[Marks]())
    if doubts and not everyone:
        raise UserError(
            f"the comma in {doubts[0]!r} may be a decimal mark or may separate thousands: "
            'give the decimal mark with decimal = "," or "." in the config, or --decimal'
        )
    return [_winner(votes or everyone) for votes in ballots]


def _winner(votes: Counter[Marks]) -> Marks:
    decimal = max(".,", key=lambda mark: votes[Marks(mark, False)] + votes[Marks(mark, True)])
    return Marks(decimal, Marks(decimal, True) in votes)
