"""A database's time column: what its cells mean, and where an instant falls in their order."""

import re
from datetime import date, timedelta
from decimal import Decimal
from typing import Literal, get_args
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from daemon.errors import UserError
from daemon.sources.cells import parse_times
from daemon.sources.cells.local_time import EPOCH
from daemon.sources.cells.values import Cells
from daemon.sources.database.settings import DatabaseSettings
from daemon.sources.database.table import Key, Table
from daemon.sources.settings import DateOrder
from models.durations import DAY, HOUR, YEAR
from models.record import Floats

Sorting = str | int | None
"""How a column sorts by time: the separator of its year-first dates, or its epoch ticks to a second.

None if it does not, as with day-first text.
"""
KnownOrder = DateOrder | Literal["unknown"] | None
"""None until it is needed; "unknown" if the whole column does not settle it."""

_ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d\d\1\d\d(?!\d)", re.ASCII)


class TimeColumn:
    def __init__(self, table: Table, timezone: str, settings: DatabaseSettings, order: KnownOrder) -> None:
        self._table = table
        self._format = settings.time_format
        self._timezone = "UTC" if table.is_utc else timezone
        self.order = order

    def instants(self, cells: Cells, instruments: Cells | None) -> Floats:
        """Seconds since 1970 UTC, NaN where unreadable."""
        # Instruments share their times, so each is read once. Only around a clock change do rows differ.
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        order, clear = self._date_order(distinct)
        times = np.where(clear, self._parse(distinct, self._timezone, order), np.nan)
        days = times // DAY
        changing = [day for day in np.unique(days[np.isfinite(days)]) if self._clock_changes_near(day)]
        rows = np.isin(days, changing)
        if changing:
            rows |= clear & np.isnan(times)  # A skipped time is unreadable only beside a rival's.
        times, rows = times[codes], rows[codes]
        owners = None if instruments is None else instruments[rows]
        times[rows] = self._parse(cells[rows], self._timezone, order, owners)
        return times

    def as_written(self, distinct: Cells) -> Floats:
        """The times with no zone applied, so that whole days and hours are those of the source's clock."""
        order, clear = self._date_order(distinct)
        return np.where(clear, self._parse(distinct, "UTC", order), np.nan)

    def sorting(self, cell: object, instant: float) -> Sorting:
        """Judged from the newest cell, which shows how the logger writes today."""
        if isinstance(cell, str):
            match = _YEAR_FIRST.match(cell)
            month_then_day = self._format is None or re.match(r"%Y.%m.%d", self._format)
            return match[1] if match and month_then_day else None
        if isinstance(cell, int | float | Decimal):
            ticks = (1, 10**3, 10**6, 10**9)
            return next((each for each in ticks if abs(float(cell) / each - instant) < 1), None)
        return None

    def page_end(self, key: Key) -> Key:
        """Move the end of a page off a clock change: the repeated hour can only be read whole."""
        if isinstance(key, str) and (match := _YEAR_FIRST.match(key)):
            day = self._parse(np.array([match[0]], dtype=object), "UTC", "ymd")[0] // DAY
            last = day
            while np.isfinite(last) and self._clock_changes_near(last):
                last += 1
            if last > day:
                return _date_key(last * DAY, match[1])
        return key

    def _clock_changes_near(self, day: float) -> bool:
        if not -150 * 365 < day < 1000 * 365:
            return False
        zone = ZoneInfo(self._timezone)
        before, after = ((EPOCH + timedelta(days=day + shift)).astimezone(zone) for shift in (-1, 2))
        return before.utcoffset() != after.utcoffset()

    def _date_order(self, distinct: Cells) -> tuple[DateOrder, NDArray[np.bool_]]:
        """The order in which to read 03/04/2020, and which of the cells can be trusted to it."""
        everything = np.ones(len(distinct), dtype=bool)
        if self.order is not None and self.order != "unknown":
            return self.order, everything
        clear = self._same_in_any_order(distinct)
        if clear.all() or self.order == "unknown":
            return "ymd", clear
        orders = self._orders_of_whole_column()
        if len(orders) <= 1:  # Several fit while every date is like 01/01/2020: the next row will tell.
            self.order = orders[0] if orders else "unknown"
        return (orders[0], everything) if orders else ("ymd", clear)

    def _orders_of_whole_column(self) -> list[DateOrder]:
        """A page cannot settle this: sorted as text, it may hold nothing but the first of each month."""
        distinct = self._table.time_counts()[:, 0]
        try:
            settled = self._parse(distinct, "UTC", None)
        except UserError:
            # A few doubtful rows among plain ones are set aside, and must not stop the rest.
            if self._same_in_any_order(distinct).mean() >= 0.5:
                return []
            raise
        fits = {order: (self._parse(distinct, "UTC", order) == settled).sum() for order in _ORDERS}
        return [order for order in _ORDERS if fits[order] == max(fits.values())]

    def _same_in_any_order(self, distinct: Cells) -> NDArray[np.bool_]:
        first, *others = (np.nan_to_num(self._parse(distinct, "UTC", order)) for order in _ORDERS)
        return np.asarray((first == others).all(axis=0))

    def _parse(self, cells: Cells, zone: str, order: DateOrder | None, owners: Cells | None = None) -> Floats:
        try:
            return parse_times(
                pd.Series(cells, dtype=object),
                timezone=zone,
                instruments=None if owners is None else pd.Series(owners, dtype=object),
                date_order=order,
                time_format=self._format,
            )
        except UserError as error:
            raise self._table.error("time_format" if self._format else "date_order", str(error)) from None


def first_day(instant: float) -> float:
    """The start of a day so early that no clock on Earth wrote an earlier date at that instant."""
    return (instant - 12 * HOUR) // DAY * DAY


def key_before(instant: float, sorting: str | int) -> Key:
    """A key below every cell from that instant on.

    For text it is a bare date, because `09:00` after a space sorts below `08:00` after a `T`.
    """
    return _date_key(first_day(instant), sorting) if isinstance(sorting, str) else int(instant - 1) * sorting


def least_sound_key(sorting: str | int) -> Key:
    """Cells below this are blank, broken or in another spelling. It is above epoch seconds among millis."""
    return key_before(-70 * YEAR if isinstance(sorting, str) else YEAR, sorting)


def _date_key(instant: float, separator: str) -> str:
    day = date(1970, 1, 1) + timedelta(days=max(instant, -900 * YEAR) // DAY)
    return day.isoformat().replace("-", separator)
