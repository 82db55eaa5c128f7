"""Spans of time. Throughout crestwatch an instant is seconds since 1970 UTC, and a span is seconds."""

import re

MINUTE = 60.0
HOUR = 3600.0
DAY = 86400.0
YEAR = 365.25 * DAY

_UNITS = {"ms": 0.001, "s": 1.0, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY, "y": YEAR}
_PART = r"(\d+(?:\.\d+)?)\s*(ms|[smhdwy])\s*"


def parse_duration(text: object) -> float:
    """Read a span such as "90s", "1h30m" or "28d"."""
    if not isinstance(text, str) or not re.fullmatch(rf"\s*(?:{_PART})+", text):
        raise ValueError(f'{text!r} is not a duration: write a number and s, m, h, d, w or y, as in "30d"')
    seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
    if not 0 < seconds <= 1000 * YEAR:
        raise ValueError(f"{text!r} must be longer than zero and at most 1000y")
    return seconds


def say_duration(seconds: float) -> str:
    """A span in round words, such as "3 days"."""
    for size, name in ((YEAR, "year"), (DAY, "day"), (HOUR, "hour"), (MINUTE, "minute")):
        if seconds >= 2 * size or round(seconds) == size:
            count = round(seconds / size)
            return f"{count} {name}{'' if count == 1 else 's'}"
    return f"{seconds:.0f} second{'' if round(seconds) == 1 else 's'}"
