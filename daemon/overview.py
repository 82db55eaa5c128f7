"""The site at a glance, for `status`, metrics, pages and the digest. It loads no numeric library."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import Connection

from alerts.incidents.incident import Incident
from alerts.levels import Level
from daemon.config.instruments import Instrument
from daemon.config.roster import roster_of
from daemon.config.schema import Config
from daemon.declarations import retired_names
from daemon.store.incidents import open_incidents
from daemon.store.jobs import Job, all_jobs
from daemon.store.models import ModelRow, Role, find_models, ids_in_force
from daemon.store.outbox import Backlog, backlogs
from daemon.store.series import all_declarations, all_series
from daemon.store.statuses import Status, all_statuses, get_status
from models.durations import MINUTE

_NEVER_ASSESSED = Status("", 0.0)


@dataclass(frozen=True)
class InstrumentView:
    settings: Instrument
    status: Status
    level: Level
    """Never below its open structural incidents, and never normal while it cannot be assessed."""
    reporting: bool
    """Whether `status.observed` is current."""
    remark: str
    """Why it has this level, or what is wrong with its gauge or models."""
    incidents: list[Incident]
    models: dict[Role, ModelRow]

    @property
    def name(self) -> str:
        return self.settings.id

    @property
    def urgency(self) -> tuple[float, int]:
        return rank_of(self.level), len(self.incidents)


@dataclass(frozen=True)
class Overview:
    instruments: list[InstrumentView]
    """Worst first."""
    loads: dict[str, Status]
    incidents: list[Incident]
    jobs: list[Job]
    backlogs: list[Backlog]
    proposals: list[ModelRow]
    assessed_at: float | None
    stalled: bool
    """No pass has finished lately: the daemon is stopped or stuck."""

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(view.level for view in self.instruments)
        return {str(level): counts[level] for level in sorted(Level, reverse=True)}


def rank_of(level: Level) -> float:
    """For putting the worst first: unknown ranks just above normal."""
    return 0.5 if level == Level.UNKNOWN else level


def longest_pause(config: Config) -> float:
    return max(3 * config.schedule.poll, 2 * MINUTE)


def is_stalled(config: Config, assessed_at: float | None, now: float) -> bool:
    return assessed_at is None or now - assessed_at > longest_pause(config)


def overview_of(
    connection: Connection, config: Config, now: float, around: str | None = None, *, with_models: bool = True
) -> Overview:
    """Quicker on a large site without models, or `around` one instrument, for its group and their models."""
    series, jobs = all_series(connection), all_jobs(connection)
    roster = roster_of(config, series).without(retired_names(all_declarations(connection), now))
    if around is None:
        statuses = all_statuses(connection)
        in_force = find_models(connection, standing="in force") if with_models else []
    else:
        roster = roster.around(around)
        rows = [series[name] for name in (*roster.instruments, *roster.loads) if name in series]
        statuses = {row.name: status for row in rows if (status := get_status(connection, row.id))}
        in_force = [m for row in rows for m in find_models(connection, standing="in force", series_id=row.id)]
    fitted = {(model.series_id, model.role) for model in in_force} or ids_in_force(connection)
    incidents = open_incidents(connection)
    incidents_of: dict[str, list[Incident]] = {}
    for incident in incidents:
        for name in incident.members:
            incidents_of.setdefault(name, []).append(incident)
    models_of: dict[int, dict[Role, ModelRow]] = {}
    for model in in_force:
        models_of.setdefault(model.series_id, {})[model.role] = model
    sources = {source.name for source in config.sources}
    dead = {job.name for job in jobs if job.kind == "poll" and job.failures and job.name in sources}
    waiting = {job.name: job.state.get("waiting", "") for job in jobs if job.kind == "reference"}
    assessed_at = next((job.succeeded_at for job in jobs if job.kind == "assess"), None)
    stalled = is_stalled(config, assessed_at, now)

    views = []
    for name, instrument in roster.instruments.items():
        status, own, row = statuses.get(name, _NEVER_ASSESSED), incidents_of.get(name, []), series.get(name)
        number, source = (row.id, row.source) if row else (0, None)
        blind = _why_blind(status, source in dead, now)
        on_models = _on_models(status, (number, "reference") in fitted, waiting.get(name, ""))
        level, remarks = _level_and_remarks(name, status, own, blind, stalled)
        remark = " ".join(filter(None, remarks if blind or status.is_stuck else [*remarks, on_models]))
        views.append(
            InstrumentView(instrument, status, level, not blind, remark, own, models_of.get(number, {}))
        )

    return Overview(
        instruments=sorted(views, key=lambda view: view.urgency, reverse=True),
        loads={name: statuses.get(name, _NEVER_ASSESSED) for name in roster.loads},
        incidents=incidents,
        jobs=jobs,
        backlogs=backlogs(connection),
        proposals=find_models(connection, standing="proposed"),
        assessed_at=assessed_at,
        stalled=stalled,
    )


def _level_and_remarks(
    name: str, status: Status, incidents: list[Incident], blind: str, stalled: bool
) -> tuple[Level, list[str]]:
    standing = [
        f for incident in incidents if incident.category == "structure" for f in incident.members[name]
    ]
    findings = [*status.findings, *standing, *([status.first_day] if status.first_day else [])]
    raised = [incident.level for incident in incidents if incident.topic == "readings"]
    level = max([Level.NORMAL, *raised, *(finding.level for finding in findings)])
    remarks = [max(findings, key=lambda finding: finding.level).text] if findings else []
    remarks += [blind, *(fault.text for fault in status.faults)]
    if level == Level.NORMAL and (blind or status.is_stuck or status.level == Level.UNKNOWN):
        return Level.UNKNOWN, remarks
    if level == Level.NORMAL and stalled:
        return Level.UNKNOWN, ["It has not been assessed lately."]
    return level, remarks


def _why_blind(status: Status, source_is_dead: bool, now: float) -> str:
    if status.time is None:
        return "It has no reading yet."
    if status.is_overdue(now):
        return "It is overdue."
    if (status.row_time or 0) > status.time:
        return "Its newest row is faulty or excluded."
    return "Its source cannot be read." if source_is_dead else ""


def _on_models(status: Status, has_reference: bool, waiting: str) -> str:
    if not has_reference:
        return f"No reference yet{f': {waiting}' if waiting else ''}."
    if status.unreadable:
        return "A stored model cannot be used."
    if status.level == Level.UNKNOWN:
        return "Its residual waits for its loads." if status.waiting_from else "It cannot be assessed yet."
    return "Its loads are outside the reference's experience." if status.outside_experience else ""
