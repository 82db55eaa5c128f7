"""The tables that `export` writes. Each begins with its headings."""

import sys
from collections.abc import Iterator
from datetime import datetime
from fnmatch import fnmatchcase
from zoneinfo import ZoneInfo

import numpy as np
from sqlalchemy import Connection

from daemon.cli.spreadsheets import Row
from daemon.config.schema import Config
from daemon.errors import UserError
from daemon.store.database import fetch_many
from daemon.store.incidents import incidents_between
from daemon.store.series import all_series, current_roster


class Selection:
    def __init__(
        self, connection: Connection, config: Config, pattern: str, start: float, end: float
    ) -> None:
        self._connection, self._config, self._pattern = connection, config, pattern
        self._start, self._end = start, end
        self._zone = ZoneInfo(config.site.timezone)
        self._series = {
            name: row.id for name, row in sorted(all_series(connection).items()) if self._wanted(name)
        }
        if not self._series and pattern != "*":
            raise UserError(f"--instrument: nothing in the store matches {pattern!r}")

    def readings(self) -> Iterator[Row]:
        """As the sources gave them, so that importing the table changes nothing."""
        yield "time", "instrument", "value", "fault"
        sql = (
            "SELECT time, value, fault FROM readings "
            "WHERE series_id = ? AND time >= ? AND time < ? ORDER BY time"
        )
        for name, number in self._series.items():
            for time, value, fault in fetch_many(self._connection, sql, number, self._start, self._end):
                yield self._moment(time), name, value, fault

    def expected(self) -> Iterator[Row]:
        """Each valid reading, scaled, beside the band of the reference now in force."""
        from daemon.history import Period

        yield "time", "instrument", "observed", "predicted", "lower", "upper", "unit"
        period = Period(self._connection, self._start, self._end)
        for name, instrument in current_roster(self._connection, self._config).instruments.items():
            if name not in self._series:
                continue
            history = period.history(instrument)
            if history.problem:
                print(f"crestwatch: {name!r} has no expected values: {history.problem}", file=sys.stderr)
            readings, band = history.readings, history.expected
            numbers = np.column_stack([readings.values, band.predicted, band.lower, band.upper])
            cells = np.where(np.isfinite(numbers), numbers.astype(object), np.array(None)).tolist()
            for time, row in zip(readings.times.tolist(), cells, strict=True):
                yield self._moment(time), name, *row, instrument.unit

    def incidents(self) -> Iterator[Row]:
        yield (
            "incident",
            "category",
            "subject",
            "level",
            "since",
            "closed",
            "acknowledged",
            "rules",
            "findings",
        )
        for incident in reversed(incidents_between(self._connection, self._start, self._end)):
            if any(map(self._wanted, [incident.subject, *incident.members])):
                yield (
                    incident.id,
                    incident.category,
                    incident.subject,
                    str(incident.level),
                    self._moment(incident.since),
                    None if incident.closed is None else self._moment(incident.closed),
                    "yes" if incident.acknowledged else "no",
                    " ".join(incident.rules),
                    "; ".join(finding.text for finding in incident.findings),
                )

    def _wanted(self, name: str) -> bool:
        return name == self._pattern or fnmatchcase(name, self._pattern)

    def _moment(self, time: float) -> datetime:
        return datetime.fromtimestamp(time, self._zone)
