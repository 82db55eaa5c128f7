"""What rules are given, and what they return.

A rule holds no state. Its level at a reading depends only on that reading and a bounded stretch before it,
so the daemon (on the newest stretch) and `replay` (on the whole record) agree, in any order of arrival.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from alerts.findings import Finding
from alerts.levels import Level
from models.interface import Band
from models.record import Bools, Floats, Indices, Record

Levels = NDArray[np.int8]


@dataclass(frozen=True, eq=False)
class Verdict:
    """One rule's level at each reading; `Level.UNKNOWN` where it cannot tell."""

    rule: str
    levels: Levels
    explain: Callable[[int], Finding]
    """Says why, for the index of a reading whose level is above normal."""


@dataclass(frozen=True, eq=False)
class Judgement:
    verdicts: list[Verdict] = field(default_factory=list)
    measures: dict[str, Floats] = field(default_factory=dict)
    """Figures at each reading that people watch, such as `velocity`; NaN where there is none."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """A stretch of one instrument's record, with the reference's band at each reading."""

    record: Record
    expected: Band
    """NaN where there is no reference, or where a reading's loads are missing."""
    unit: str = ""
    first: int = 0
    """Only readings from this index on are asked about; a rule may skip the work on earlier ones."""
    calm_before: bool = False
    """The baseline's rules are known to be normal at the reading before `first`. It only spares them work."""
    padding: Indices | int = 0
    """In a stack, how many copies of its first reading each row begins with. Nothing is expected of them."""


def unknown_levels(shape: int | tuple[int, ...]) -> Levels:
    levels = np.empty(shape, dtype=np.int8)
    levels.fill(int(Level.UNKNOWN))
    return levels


def held(on: Bools, off: Bools) -> Bools:
    """Hysteresis: true from each `on` until the next `off`."""
    return latest(on) > latest(off & ~on)


def latest(met: Bools) -> Indices:
    """The position of the last true value so far, along the last axis; -1 before the first."""
    return np.maximum.accumulate(np.where(met, np.arange(met.shape[-1]), -1), axis=-1)
