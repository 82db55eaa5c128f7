"""Which rows of a site's database to read next: the history, the recent overlap, or the deep past."""

import hashlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from daemon.sources.cells.values import Cells
from daemon.sources.database.connection import Database
from daemon.sources.database.readings import MOST_REJECTS, instrument_names, to_readings
from daemon.sources.database.settings import DatabaseSettings
from daemon.sources.database.table import Condition, Key, Table
from daemon.sources.database.times import (
    KnownOrder,
    Sorting,
    TimeColumn,
    first_day,
    key_before,
    least_sound_key,
)
from daemon.sources.interface import Batch, Contents, Cursor
from models.durations import DAY, HOUR
from models.record import Floats

PAGE_READINGS = 200_000
_MOST_KEYS = 5000  # in one IN list
_MOST_STRAYS = 10 * MOST_REJECTS


@dataclass(frozen=True)
class Place:
    """What a cursor holds, under the key "poll" or "sweep"."""

    layout: str
    """A digest of the settings. A place means nothing in another table or column."""
    after: Key | None = None
    """Where a walk through the whole history stands, while one is under way."""
    newest: float | None = None
    sorting: Sorting = None


class DatabaseSource:
    def __init__(self, settings: DatabaseSettings, timezone: str) -> None:
        self._settings, self._timezone = settings, timezone
        self._database = Database(settings)
        layout = (settings.table, settings.query, settings.columns.time, settings.time_format)
        self._layout = hashlib.sha256(repr(layout).encode()).hexdigest()[:12]
        self._date_order: KnownOrder = settings.date_order

    def poll(self, cursor: Cursor, now: float) -> Iterator[Batch]:
        place = self._place(cursor, "poll")
        table, column = self._open(self._date_order)
        if place.newest is None or place.after is not None:
            pages = self._history(table, column, place.after)
        else:
            since = min(now, place.newest) - self._settings.overlap
            pages = ((cells, None) for cells in self._recent(table, column, since, place.sorting))
        for cells, after in pages:
            batch, times = self._batch(table, column, cells)
            # A row dated far ahead must not carry the overlap past the rows still to come.
            plausible = np.where(times <= now + DAY, times, -np.inf)
            if np.isfinite(plausible).any():
                row = int(plausible.argmax())
                newest = min(now, float(times[row]))
                if place.newest is None or newest >= min(now, place.newest):
                    place = replace(place, newest=newest, sorting=column.sorting(cells[row, 0], times[row]))
            yield replace(batch, cursor={"poll": asdict(replace(place, after=after))})

    def sweep(self, cursor: Cursor, now: float) -> Iterator[Batch]:
        # A date order that was worked out is looked at afresh: later rows may have settled it.
        table, column = self._open(self._settings.date_order)
        cells, after = next(self._history(table, column, self._place(cursor, "sweep").after))
        batch, _ = self._batch(table, column, cells)
        yield replace(batch, cursor={"sweep": asdict(Place(self._layout, after))})

    def contents(self) -> Contents:
        table = Table(self._database, self._settings)
        if self._settings.columns.instrument is None:
            return Contents(table.value_names)
        return Contents(sorted(set(instrument_names(table.distinct_instruments())) - {""}))

    def close(self) -> None:
        self._database.close()

    def _open(self, date_order: KnownOrder) -> tuple[Table, TimeColumn]:
        """The columns are looked up each time, because a wide table gains one with each new instrument."""
        table = Table(self._database, self._settings)
        return table, TimeColumn(table, self._settings.timezone or self._timezone, self._settings, date_order)

    def _place(self, cursor: Cursor, key: str) -> Place:
        stored = cursor.get(key, {})
        return Place(**stored) if stored.get("layout") == self._layout else Place(self._layout)

    def _history(
        self, table: Table, column: TimeColumn, after: Key | None
    ) -> Iterator[tuple[Cells, Key | None]]:
        for cells, end in _pages(table, column, table.after(after)):
            if end is None:
                yield np.vstack([cells, table.rows(table.time.is_(None), _MOST_STRAYS)]), None
            else:
                yield cells, end

    def _recent(self, table: Table, column: TimeColumn, since: float, sorting: Sorting) -> Iterator[Cells]:
        """The rows from `since` on, and then those whose times have no place in the order."""
        strays: Condition = table.time.is_(None)
        if sorting is None:
            yield from _recent_unsorted(table, column, since)
        else:
            yield from (
                cells for cells, _ in _pages(table, column, table.starting(key_before(since, sorting)))
            )
            strays |= table.before(least_sound_key(sorting))
        if len(cells := table.rows(strays, _MOST_STRAYS)):
            yield cells

    def _batch(self, table: Table, column: TimeColumn, cells: Cells) -> tuple[Batch, Floats]:
        if self._settings.columns.instrument is None:
            names = np.array([table.value_names], dtype=object)
            times = column.instants(cells[:, 0], None)
        else:
            names = instrument_names(cells[:, 1])[:, None]
            times = column.instants(cells[:, 0], names[:, 0])
        self._date_order = column.order or self._date_order
        return Batch(*to_readings(cells, times, names, self._settings)), times


def _page_rows(table: Table) -> int:
    return max(1, PAGE_READINGS // len(table.value_names))


def _pages(table: Table, column: TimeColumn, where: Condition) -> Iterator[tuple[Cells, Key | None]]:
    """Each page and the key that it ends on, None for the last. Rows that share a time share a page."""
    previous = None
    while (end := table.nth_time(where, _page_rows(table))) not in (None, previous):
        assert end is not None
        end = previous = column.page_end(end)
        yield table.rows(where & table.up_to(end)), end
        where = table.after(end)
    yield table.rows(where), None


def _recent_unsorted(table: Table, column: TimeColumn, since: float) -> Iterator[Cells]:
    """No range holds the recent rows, so read each distinct time and ask for the recent ones by name."""
    keys, counts = table.time_counts().T
    times = column.as_written(keys)
    recent = np.flatnonzero(times >= first_day(since))
    recent = recent[np.argsort(times[recent], kind="stable")]
    filled = np.cumsum(np.maximum(counts[recent].astype(float) / _page_rows(table), 1 / _MOST_KEYS))
    # An hour stays in one page, for the sake of the one that autumn repeats.
    pages = pd.Series(filled // 1).groupby(times[recent] // HOUR).transform("first").to_numpy()
    for page in np.unique(pages):
        yield table.rows(table.among(keys[recent[pages == page]].tolist()))
    if unreadable := keys[np.isnan(times)][:MOST_REJECTS].tolist():
        yield table.rows(table.among(unreadable), _MOST_STRAYS)
