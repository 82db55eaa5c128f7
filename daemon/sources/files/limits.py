"""How much one file may hold."""

from daemon.errors import UserError

MIB = 2**20
FILE_BYTES = 256 * MIB
CELLS = 20_000_000
COLUMNS = 5_000
LINE_LENGTH = 4 * MIB
ROWS_IN_A_SHEET = 1_048_576
"""Excel's own limit."""
UNPACKED_BYTES = 512 * MIB
"""All the parts of a workbook together."""
SHARED_TEXT_BYTES = 64 * MIB
OTHER_PART_BYTES = 8 * MIB
"""Styles and the like, which take many times their size in memory."""
PACKING_RATIO = 100
"""Real sheets pack about ten to one."""


def refuse_above(limit: int, amount: int, what: str) -> None:
    if amount > limit:
        raise UserError(f"it has more than the limit of {limit:,} {what}: split it into smaller files")
