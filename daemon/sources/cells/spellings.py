"""The ways in which people and loggers write a time.

A column holds many times but few shapes ("00/00/0000 00:00"). Each shape is matched once, and the digits
of all the cells that share it are then read by position.
"""

import re
import unicodedata
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from daemon.errors import UserError
from daemon.sources.settings import DateOrder
from models.durations import DAY, HOUR, MINUTE
from models.record import Floats

_LONGEST = 64
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?|(?:星期|周)[一二三四五六日天])"
_GAP = r"(?:st|nd|rd|th)?[-/.,_ 年月]+"
_ZONE = r"(?P<zone>z|utc|gmt|(?:utc|gmt)?(?P<sign>[-+])(?P<zone_hour>00?)(?::?(?P<zone_minute>00))?)"
_SPELLINGS = [
    re.compile(pattern, re.IGNORECASE | re.VERBOSE)
    for pattern in (
        rf"""(?:{_WEEKDAY}\ *)?
        (?P<first>0000|00?|[a-z]{{3,9}}){_GAP}(?P<middle>00?|[a-z]{{3,9}}){_GAP}(?P<last>0000|00?)[日号.]?
        (?:\ *{_WEEKDAY})?
        (?:(?:[t_,\ ]+(?:at\ )?|(?<=[日号]))(?P<half>上午|下午)?\ *
            (?P<hour>00?)(?:(?<=t00)|(?=[:h时点]|[-.]00|\ *[ap]))  # a bare number after a date is no hour
            (?:[:h时点.-](?:(?P<minute>00?)分?(?:[:.-]?(?P<second>00)|[:分](?P<short_second>0))?
            (?:(?<=[:.]00[:.]00)[.,](?P<fraction>0+))?秒?)?)?\ *(?P<meridiem>[ap]\.?m\.?)?\ *{_ZONE}?)?""",
        rf"""(?P<first>0000)(?P<middle>00)(?P<last>00)
        (?:[t_\ ]?(?P<hour>00):?(?P<minute>00)(?::?(?P<second>00)(?:[.,](?P<fraction>0+))?)?\ *{_ZONE}?)?""",
        r"(?P<first>0000)[-/年](?P<middle>00?)月?",
    )
]
_NUMBER = re.compile(r"0+(?:[.,]0*)?(?:e\+?0+)?", re.IGNORECASE)
_DIGITS_TO_ZERO = str.maketrans("123456789", "000000000")


def read_spellings(texts: list[str], date_order: DateOrder | None) -> tuple[Floats, NDArray[np.bool_]]:
    """Seconds since 1970 (NaN if unreadable), and which of them are UTC. The rest are on a local clock."""
    seconds = np.full(len(texts), np.nan)
    zoned = np.zeros(len(texts), dtype=bool)
    # What a date such as 03/04/2020 would add to its time of day, under each order that it could have.
    by_order: dict[str, Floats] = {}
    unsettled = np.zeros(len(texts), dtype=bool)
    for shape, rows, digits in _shapes(texts):
        match = next(filter(None, (spelling.fullmatch(shape) for spelling in _SPELLINGS)), None)
        if match:
            fields = _Fields(match, digits)
            seconds[rows], zoned[rows] = fields.time_of_day(), bool(fields.text("zone"))
            orders = fields.possible_orders(date_order)
            if len(orders) == 1:
                seconds[rows] += fields.date(orders[0])
            else:
                unsettled[rows] = True
                for order in orders:
                    by_order.setdefault(order, np.full(len(texts), np.nan))[rows] = fields.date(order)
        if _NUMBER.fullmatch(shape):
            if match:
                # Twelve digits are a date and time only in a likely century; otherwise they are milliseconds.
                rows = rows[~(np.abs(seconds[rows]) < 4.2e9)] if len(shape) == 12 else rows[:0]
            numbers = np.array([_plain(texts[row]).replace(",", ".") for row in rows], dtype=np.float64)
            seconds[rows], zoned[rows] = epoch_seconds(numbers), True
    if by_order:
        seconds[unsettled] += _settle_order(by_order, texts)[unsettled]
    return seconds, zoned


def epoch_seconds(numbers: Floats) -> Floats:
    """Seconds, milli-, micro- or nanoseconds, told apart by size. Numbers before 1973 are no times."""
    scale = np.select([numbers < 1e11, numbers < 1e14, numbers < 1e17], [1.0, 1e3, 1e6], 1e9)
    return np.where(numbers >= 1e8, numbers / scale, np.nan)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip()


def _shapes(texts: list[str]) -> Iterator[tuple[str, NDArray[np.intp], NDArray[np.uint8]]]:
    """Each shape, the rows that have it, and their characters as digits, one row each."""
    joined = "\n".join(texts)
    if not joined.isascii() or "\0" in joined or joined.count("\n") != len(texts) - 1:
        joined = "\n".join(_plain(text).replace("\n", " ").replace("\0", "?") for text in texts)
    characters = np.frombuffer(joined.encode("ascii", "replace"), dtype=np.uint8)
    starts = np.append(0, np.flatnonzero(characters == ord("\n")) + 1)
    codes, shapes = pd.factorize(np.array(joined.translate(_DIGITS_TO_ZERO).split("\n"), dtype=object))
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    for padded, rows in zip(shapes, groups, strict=True):
        shape = padded.strip()
        if "0" in shape and len(shape) <= _LONGEST:
            windows = np.lib.stride_tricks.sliding_window_view(characters, len(shape))
            yield shape, rows, windows[starts[rows] + padded.index(shape)] - ord("0")


class _Fields:
    """The parts of all the times that share one shape."""

    def __init__(self, match: re.Match[str], digits: NDArray[np.uint8]) -> None:
        self._match, self._digits = match, digits

    def text(self, name: str) -> str:
        return (self._match.groupdict().get(name) or "").lower()

    def number(self, name: str, absent: float = 0) -> Floats:
        text = self.text(name)
        if not text.isdigit():
            return np.full(len(self._digits), _MONTHS.get(text, np.nan) if text else absent, dtype=np.float64)
        total = np.zeros(len(self._digits))
        for place in range(*self._match.span(name)):
            total = total * 10 + self._digits[:, place]
        return total

    def time_of_day(self) -> Floats:
        hour, minute = self.number("hour"), self.number("minute")
        second = self.number("second") + self.number("short_second")
        second += self.number("fraction") / 10 ** len(self.text("fraction"))
        if half := self.text("meridiem") or self.text("half"):
            afternoon = half[0] in "p下"
            hour = np.where(hour <= (23 if afternoon else 12), hour % 12 + 12 * afternoon, np.nan)
        clock = hour * HOUR + minute * MINUTE + second
        offset = self.number("zone_hour") * HOUR + self.number("zone_minute") * MINUTE
        # Loggers write the end of a day as 24:00.
        sound = (minute < 60) & (second < 61) & (clock <= DAY) & (offset < DAY)
        return np.where(sound, clock + (offset if self.text("sign") == "-" else -offset), np.nan)

    def possible_orders(self, chosen: DateOrder | None) -> list[DateOrder]:
        if (len(self.text("first")) == 4 and self.text("first").isdigit()) or "年" in self._match.string:
            return ["ymd"]
        short_year = len(self.text("last")) < 4
        if self.text("first").isalpha():
            return ["mdy"]
        if self.text("middle").isalpha():
            return ["ymd" if short_year and chosen == "ymd" else "dmy"]
        orders: list[DateOrder] = ["dmy", "mdy", "ymd"] if short_year else ["dmy", "mdy"]
        return [chosen] if chosen else orders

    def date(self, order: DateOrder) -> Floats:
        part = dict(zip(order, ("first", "middle", "last"), strict=True))
        year, month, day = self.number(part["y"]), self.number(part["m"]), self.number(part["d"], absent=1)
        if len(self.text(part["y"])) == 2:
            year += np.where(year < 69, 2000, 1900)
        sound = (
            (year >= 1000) & (month >= 1) & (month <= 12) & (day >= 1) & (not self.text(part["d"]).isalpha())
        )
        months = np.where(sound, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
        start, end = (
            (months + ahead).astype("datetime64[M]").astype("datetime64[D]").astype(np.float64)
            for ahead in (0, 1)
        )
        return np.where(sound & (day <= end - start), (start + day - 1) * DAY, np.nan)


def _settle_order(by_order: dict[str, Floats], texts: list[str]) -> Floats:
    """The dates under the one order that the column bears out."""
    best, *rivals = sorted(by_order, key=lambda order: np.isnan(by_order[order]).sum())
    dates = by_order[best]
    for rival in rivals:
        others = by_order[rival]
        support = (np.isfinite(dates) & np.isnan(others)).sum()
        dissent = (np.isnan(dates) & np.isfinite(others)).sum()
        disputed = np.flatnonzero(np.isfinite(others) & (others != dates))
        # A rare slip of the pen is one unreadable row, and does not put the whole column in doubt.
        if len(disputed) and support <= 20 * dissent:
            doubt = "fits one order and other dates fit another" if dissent else "can be read in two ways"
            row = np.flatnonzero(np.isnan(dates) & np.isfinite(others))[0] if dissent else disputed[0]
            raise UserError(
                f"the date {texts[row].strip()!r} {doubt}: say whether the order of day, month and year is "
                f"{best} or {rival} with date_order in the config, or --date-order"
            )
    return dates
