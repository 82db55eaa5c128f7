"""The newest rows of each series, kept in memory so that a poll costs the same however long the history."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from daemon.store.readings import Rows, changed_rows, rows_of
from daemon.store.series import SeriesRow


@dataclass
class _Window:
    rows: Rows
    revision: int


class Windows:
    def __init__(self) -> None:
        self._held: dict[int, _Window] = {}

    def refresh(self, connection: Connection, series: Mapping[str, SeriesRow]) -> None:
        """Take in what changed, whoever wrote it."""
        spliced = {}
        for row in series.values():
            window = self._held.get(row.id)
            if window and window.revision != row.revision:
                if row.changed_from is not None and row.changed_from >= window.rows.times[0]:
                    spliced[row.id] = row.revision
                else:
                    del self._held[row.id]
        for number, fresh in (changed_rows(connection, spliced) if spliced else {}).items():
            held = self._held[number].rows
            kept = held[: int(held.times.searchsorted(fresh.times[0]))]
            rows = Rows(
                np.concatenate([kept.times, fresh.times]), np.concatenate([kept.values, fresh.values])
            )
            self._held[number] = _Window(rows, spliced[number])

    def rows(self, connection: Connection, row: SeriesRow, since: float, lead_in: int = 0) -> Rows:
        """The rows from `since` on, after up to `lead_in` earlier ones."""
        window = self._held.get(row.id)
        start = int(window.rows.times.searchsorted(since)) - lead_in if window else -1
        if window is None or (start <= 0 and window.rows.times[0] != row.first_time):
            # One more than is asked for shows later calls that nothing is missing in front.
            window = _Window(rows_of(connection, row.id, since, lead_in + 1), row.revision)
            start = int(window.rows.times.searchsorted(since)) - lead_in
            if len(window.rows):
                self._held[row.id] = window
        return window.rows[max(start, 0) :]

    def keep(self, row: SeriesRow, count: int) -> None:
        """Let go of all but about the newest `count` rows."""
        window = self._held.get(row.id)
        if window and len(window.rows) > 1.25 * count:
            tail = window.rows[-int(1.1 * count) :]
            window.rows = Rows(tail.times.copy(), tail.values.copy())
