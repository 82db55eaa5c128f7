"""What a person can declare about a gauge. The raw readings stay as they are."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

Kind = Literal["rezero", "replace", "exclude", "retire"]


@dataclass(frozen=True)
class Declaration:
    kind: Kind
    start: float
    who: str
    why: str
    end: float | None = None
    step: float = 0.0
    """The jump that a re-zeroing or a new gauge put into the readings. It is taken out from `start` on."""
    id: int = 0

    @property
    def until(self) -> float:
        return math.inf if self.end is None else self.end


Declarations = Mapping[str, Sequence[Declaration]]
"""Those in force, by series name."""


def retired_names(declared: Declarations, now: float) -> set[str]:
    return {name for name, own in declared.items() if any(d.kind == "retire" and d.start <= now for d in own)}
