"""Instants as people write and read them."""

from datetime import datetime
from zoneinfo import ZoneInfo

from daemon.errors import UserError


def parse_instant(text: str, timezone: str) -> float:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise UserError(f'{text!r} is not a time: write it as 2024-03-31 or "2024-03-31 14:00"') from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(timezone))).timestamp()


def iso(instant: float, timezone: str) -> str:
    precision = "milliseconds" if instant % 1 else "seconds"
    return datetime.fromtimestamp(instant, ZoneInfo(timezone)).isoformat(timespec=precision)


def say_time(instant: float, timezone: str) -> str:
    return datetime.fromtimestamp(instant, ZoneInfo(timezone)).strftime("%Y-%m-%d %H:%M")
