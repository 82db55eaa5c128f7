"""How bad things are."""

from enum import IntEnum


class Level(IntEnum):
    UNKNOWN = -1
    """Nothing can be assessed. It never clears an incident and never shows as normal."""
    NORMAL = 0
    BLUE = 1
    YELLOW = 2
    ORANGE = 3
    RED = 4

    def __str__(self) -> str:
        return self.name.lower()

    @classmethod
    def named(cls, name: str) -> "Level":
        return cls[name.upper()]
