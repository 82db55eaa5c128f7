"""Whether a table's numbers have a decimal point or a decimal comma."""

import re
from collections.abc import Iterable

from daemon.errors import UserError
from daemon.sources.files.grid import Cells

_EITHER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = re.compile(r"[-+−]?[\d'’\s]*(?:([.,])\d{3})*?([.,])\d+(?:[eE][-+]?\d+)?")
_SAMPLE = 20_000


def find_decimal(columns: Iterable[Cells], stated: str | None) -> tuple[str, bool]:
    """The decimal mark, and whether the other mark is known to separate thousands."""
    if stated:
        return stated, True
    votes, grouped, doubtful = {".": 0, ",": 0}, set(), None
    for cells in columns:
        for cell in cells[:: len(cells) // _SAMPLE + 1]:
            if not isinstance(cell, str) or len(cell) > 40 or not (number := _NUMBER.fullmatch(cell.strip())):
                continue
            group, last = number.groups()
            if _EITHER.fullmatch(number[0]):
                doubtful = doubtful or (number[0] if last == "," else None)
            elif group != last:
                votes[last] += 1
                grouped |= {last} if group else set()
    if doubtful and not any(votes.values()):
        raise UserError(
            f"the comma in {doubtful!r} may be a decimal mark or may separate thousands: give the decimal mark "
            'with decimal = "," or "." in the config, or --decimal'
        )
    mark = "," if votes[","] > votes["."] else "."
    return mark, mark in grouped
