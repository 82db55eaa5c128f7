"""The outcome of each series' latest assessment, which is what metrics and pages show."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete

from alerts.findings import Finding
from alerts.levels import Level
from daemon.store.database import execute_many, fetch_many, insert_many
from daemon.store.schema import breaches
from models.durations import YEAR


@dataclass(frozen=True)
class Status:
    fingerprint: str
    """Of the settings, declarations and reference that it was assessed with."""
    history_before: float
    """Rows from before the first one we knew of are history, however late they come."""
    watched_since: float = 0.0
    level: Level = Level.UNKNOWN
    findings: tuple[Finding, ...] = ()
    faults: tuple[Finding, ...] = ()
    """Of the gauge itself."""
    stuck_spells: tuple[tuple[float, float], ...] = ()
    """When each of the last few began, and the value that it kept."""
    first_day: Finding | None = None
    time: float | None = None
    """Of the newest reading that is not dated ahead of our clock."""
    observed: float | None = None
    expected: float | None = None
    lower: float | None = None
    upper: float | None = None
    outside_experience: bool = False
    measures: dict[str, float] = field(default_factory=dict)
    forecast: tuple[tuple[float, float, float, float], ...] = ()
    """For each lead in seconds: the lead, the prediction, and its lower and upper limits."""
    pace: float | None = None
    allowed_silence: float | None = None
    upload_gaps: tuple[float, ...] = ()
    """How old its newest row had grown when each of the last few uploads came."""
    row_time: float | None = None
    """Of the newest row of any kind: a gauge that sends nonsense is faulty, not overdue."""
    waiting_from: float | None = None
    """The first reading whose residual waits for its loads."""
    ahead_from: float | None = None
    """The first reading that is dated ahead of our clock."""
    forecaster: int | None = None
    unreadable: tuple[int, ...] = ()
    """Stored models that could not be read or applied."""

    @property
    def is_stuck(self) -> bool:
        return any(fault.rule == "stuck" for fault in self.faults)

    @property
    def look_failed(self) -> bool:
        return bool(self.faults) and self.faults[0].rule == "not_assessed"

    @property
    def is_only_history(self) -> bool:
        """Whether it had been silent for over a year when we first saw it. That is news to nobody."""
        return self.row_time is not None and self.watched_since - self.row_time > YEAR

    def is_overdue(self, now: float, share: float = 1.0) -> bool:
        if self.row_time is None or self.allowed_silence is None:
            return False
        return now - self.row_time > share * self.allowed_silence


_STATUS = TypeAdapter(Status)


def all_statuses(connection: Connection) -> dict[str, Status]:
    rows = fetch_many(connection, "SELECT name, status FROM statuses JOIN series ON id = series_id")
    return {name: _STATUS.validate_json(text) for name, text in rows}


def get_status(connection: Connection, series_id: int) -> Status | None:
    rows = fetch_many(connection, "SELECT status FROM statuses WHERE series_id = ?", series_id)
    return _STATUS.validate_json(rows[0][0]) if rows else None


def put_statuses(connection: Connection, found: Mapping[int, Status]) -> None:
    rows = [(number, _STATUS.dump_json(status).decode()) for number, status in found.items()]
    sql = "INSERT INTO statuses VALUES (?, ?) ON CONFLICT (series_id) DO UPDATE SET status = excluded.status"
    execute_many(connection, sql, rows)


def breaches_since(connection: Connection, series_id: int, since: float) -> dict[float, int]:
    sql = "SELECT time, level FROM breaches WHERE series_id = ? AND time >= ?"
    return dict(fetch_many(connection, sql, series_id, since))


def put_breaches(connection: Connection, series_id: int, since: float, levels: Mapping[float, int]) -> None:
    connection.execute(delete(breaches).where(breaches.c.series_id == series_id, breaches.c.time >= since))
    rows = [(series_id, time, level) for time, level in levels.items()]
    insert_many(connection, breaches, ["series_id", "time", "level"], rows)
