"""What one rule has to say at one moment."""

from dataclasses import dataclass, field
from typing import Any

from alerts.levels import Level


@dataclass(frozen=True)
class Finding:
    rule: str
    level: Level
    text: str
    """One plain sentence with the figures, as in "31.2 mm is above the red limit of 30 mm"."""
    facts: dict[str, Any] = field(default_factory=dict)
    """The same figures as finite JSON values, for other languages and for programs."""


def amount(value: float, unit: str) -> str:
    """Enough digits for survey coordinates, and no rounding dust."""
    return f"{float(f'{value:.4g}') if abs(value) < 1 else round(value, 3):.12g} {unit}".strip()
