"""When each recurring job last ran and how it went. What is due is worked out from this."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from sqlalchemy import Connection, select

from daemon.store.database import storable_text, upsert
from daemon.store.schema import jobs


@dataclass(frozen=True)
class Job:
    kind: str
    name: str = ""
    tried_at: float | None = None
    succeeded_at: float | None = None
    failures: int = 0
    """In a row."""
    error: str | None = None
    state: dict[str, Any] = field(default_factory=dict)

    def is_due(self, every: float, now: float) -> bool:
        """A try that is dated ahead means that the clock was set back, and is no reason to wait."""
        return self.tried_at is None or abs(now - self.tried_at) >= every

    def succeeded(self, now: float) -> "Job":
        return replace(self, tried_at=now, succeeded_at=now, failures=0, error=None)

    def failed(self, error: str, now: float) -> "Job":
        return replace(self, tried_at=now, failures=self.failures + 1, error=storable_text(error))


def get_job(connection: Connection, kind: str, name: str = "") -> Job:
    row = connection.execute(select(jobs).where(jobs.c.kind == kind, jobs.c.name == name)).first()
    return Job(*row) if row else Job(kind, name)


def all_jobs(connection: Connection, *kinds: str, failing: bool = False) -> list[Job]:
    query = select(jobs).where(jobs.c.kind.in_(kinds)) if kinds else select(jobs)
    return [Job(*row) for row in connection.execute(query.where(jobs.c.failures > 0) if failing else query)]


def put_job(connection: Connection, job: Job) -> None:
    upsert(connection, jobs, [asdict(job)])
