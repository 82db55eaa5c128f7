"""Everything that stands wrong just now, apart from what an instrument's own readings show."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from alerts.findings import Finding
from alerts.incidents.conditions import Condition
from alerts.incidents.incident import Incident
from alerts.levels import Level
from alerts.rules.slope.load_limits import judge_loads
from daemon.config.instruments import Instrument
from daemon.config.roster import Roster
from daemon.config.schema import Config
from daemon.cycle.snapshot import Snapshot
from daemon.health import CHANNEL_PATIENCE
from daemon.sources.interface import UNREADABLE
from daemon.store.jobs import Job, all_jobs, get_job
from daemon.store.models import ROLES
from daemon.store.outbox import backlogs
from daemon.store.rejects import rejects_between
from daemon.store.statuses import Status
from daemon.times import say_time
from models.durations import DAY, MINUTE, say_duration

_LOAD_OF_RULE = {"rain": "rainfall", "drawdown": "level"}
_COPYING = 2 * MINUTE  # a file may be unreadable for this long only because it is still being written
_MOST_FILES = 20
_SILENT_TOO = 0.5  # of its allowed silence: a gauge this quiet is counted in with an overdue neighbour


@dataclass(frozen=True)
class Survey:
    config: Config
    roster: Roster
    snapshot: Snapshot
    statuses: Mapping[str, Status]
    known_through: Mapping[str, float | None]
    """The time of each load's newest row before this pass."""
    incidents: Sequence[Incident]
    now: float
    failed_polls_allowed: int

    def conditions(self) -> Iterator[Condition]:
        sources = {source.name for source in self.config.sources}
        polls = [job for job in self._polls.values() if job.failures]
        yield from self._dead_sources(polls)
        yield from self._silences({job.name for job in polls})
        yield from self._of_gauges()
        yield from self._failed_models(all_jobs(self.snapshot.connection, *ROLES, failing=True))
        yield from self._dead_cluster()
        yield from self._failed_report()
        yield from self._load_thresholds()
        yield from self._bad_rows(sources)
        yield from self._unreadable_files()
        yield from self._stuck_channels()
        if self._has_heard_from_all(sources):
            for message in self.roster.unmatched:
                finding = Finding("unmatched", Level.YELLOW, f"The config's {message}.")
                yield Condition(message.partition(":")[0], finding, self.now, shared_cause="config")

    def asked_at(self, name: str) -> float:
        """When a series' source was last polled. Silence since then may be ours, as after a restart."""
        job = self._polls.get(self.snapshot.series[name].source)
        return min((job and job.tried_at) or self.now, self.now)

    @cached_property
    def _polls(self) -> dict[str, Job]:
        sources = {source.name for source in self.config.sources}
        return {name: job for name, job in self.snapshot.polls.items() if name in sources}

    def _has_heard_from_all(self, sources: set[str]) -> bool:
        if not self.roster.unmatched or not self.snapshot.series:
            return False
        return sources <= self.snapshot.sources_read

    def _dead_sources(self, polls: list[Job]) -> Iterator[Condition]:
        for job in polls:
            level = Level.YELLOW if job.failures > self.failed_polls_allowed else Level.UNKNOWN
            finding = Finding("dead_source", level, f"The source cannot be read: {job.error}")
            yield Condition(job.name, finding, job.succeeded_at or self.now)

    def _silences(self, dead_sources: set[str]) -> Iterator[Condition]:
        """A dead logger's gauges fall overdue at different polls, but are told of together."""
        open_for = {
            name for i in self.incidents if {"overdue", "missing_load"} & set(i.rules) for name in i.members
        }
        quiet = {
            name: status for name, status in self.statuses.items() if status.is_overdue(self.now, _SILENT_TOO)
        }
        newly: dict[str, list[float]] = {}
        for name, status in quiet.items():
            if name not in open_for and status.is_overdue(self.asked_at(name)):
                newly.setdefault(self.snapshot.series[name].source, []).append(status.row_time or 0.0)
        for name, status in quiet.items():
            source, since, pace = (
                self.snapshot.series[name].source,
                status.row_time or 0.0,
                status.pace or 0.0,
            )
            with_others = any(abs(since - other) <= pace for other in newly.get(source, [])[:50])
            still = name in open_for and self._silent_since_told(name, since)
            if status.is_overdue(self.asked_at(name)) or with_others or still:
                instrument = self.roster.instruments.get(name)
                text = (
                    f"No reading since {say_time(since, self.config.site.timezone)}"
                    + (f"; one was expected every {say_duration(pace)}." if pace else ".")
                    + ("" if instrument else " Residuals that need this load cannot be assessed.")
                )
                level = Level.BLUE if status.is_only_history else Level.YELLOW
                # While its source is down, that incident speaks for it.
                level = Level.UNKNOWN if source in dead_sources else level
                finding = Finding("overdue" if instrument else "missing_load", level, text, {"since": since})
                group = instrument.group if instrument else None
                yield Condition(name, finding, since, group=group, shared_cause=source, together_within=pace)

    def _silent_since_told(self, name: str, since: float) -> bool:
        told = (finding for incident in self.incidents for finding in incident.members.get(name, ()))
        return any(f.rule in ("overdue", "missing_load") and f.facts["since"] == since for f in told)

    def _of_gauges(self) -> Iterator[Condition]:
        for name, status in self.statuses.items():
            if status.faults or status.first_day:
                instrument = self.roster.instruments.get(name)
                group, source = instrument.group if instrument else None, self.snapshot.series[name].source
                for fault in status.faults:
                    yield Condition(name, fault, fault.facts["since"], group=group, shared_cause=source)
                if status.first_day:
                    yield Condition(name, status.first_day, status.time or self.now, "structure", group)

    def _failed_models(self, failing: list[Job]) -> Iterator[Condition]:
        problems = {
            name: ("A stored model cannot be used, and is being fitted again.", Level.YELLOW)
            for name, status in self.statuses.items()
            if status.unreadable
        }
        for job in sorted(failing, key=lambda job: job.kind):
            if job.name in self.roster.instruments and job.name in self.snapshot.series:
                has_one = (self.snapshot.series[job.name].id, job.kind) in self.snapshot.in_force
                rest = "The last good one stays in force." if has_one else "The limits still apply."
                text = f"Its {job.kind} could not be fitted: {job.error}. {rest}"
                level = max(
                    Level.BLUE if has_one and job.failures < 3 else Level.YELLOW,
                    problems.get(job.name, ("", Level.BLUE))[1],
                )
                problems[job.name] = (text, level)
        for name, (text, level) in problems.items():
            finding = Finding("failed_model", level, text)
            yield Condition(name, finding, self.now, shared_cause="models", together_within=DAY)

    def _dead_cluster(self) -> Iterator[Condition]:
        job = get_job(self.snapshot.connection, "train")
        if self.config.training.scheduler and job.failures:
            level = Level.YELLOW if job.failures > self.failed_polls_allowed else Level.UNKNOWN
            text = f"The cluster cannot be used: {job.error}. Warnings go on, with the models in force."
            yield Condition("training", Finding("dead_cluster", level, text), job.succeeded_at or self.now)

    def _failed_report(self) -> Iterator[Condition]:
        if any(channel.report for channel in self.config.channels):
            job = get_job(self.snapshot.connection, "report")
            if job.failures:
                text = f"The report could not be made, and will be tried again: {job.error}"
                yield Condition(
                    "report", Finding("failed_report", Level.YELLOW, text), job.tried_at or self.now
                )

    def _load_thresholds(self) -> Iterator[Condition]:
        judged: dict[object, list[Finding]] = {}
        for name, instrument in self.roster.instruments.items():
            if instrument.slope.rain or instrument.slope.drawdown:
                key = (instrument.loads, instrument.slope)
                if key not in judged:
                    judged[key] = self._judge_loads(instrument)
                for finding in judged[key]:
                    load = getattr(instrument.loads, _LOAD_OF_RULE[finding.rule])
                    yield Condition(
                        name, finding, self.now, "structure", instrument.group, load.id if load else None
                    )

    def _judge_loads(self, instrument: Instrument) -> list[Finding]:
        """A storm counts even if it is over by the time that its rows arrive."""
        loads, findings = self.snapshot.loads(instrument.loads, self.now), []
        for position, finding in enumerate(judge_loads(loads, instrument.slope, self.now)):
            role = _LOAD_OF_RULE[finding.rule]
            load, series = getattr(instrument.loads, role), getattr(loads, role)
            known = self.known_through.get(load.id) if load else None
            if known is not None and len(arrived := series.times[series.times > known]) > 1:
                then = judge_loads(loads, instrument.slope, arrived[0])[position]
                finding = then if then.level > max(finding.level, Level.NORMAL) else finding
            findings.append(finding)
        return findings

    def _bad_rows(self, sources: set[str]) -> Iterator[Condition]:
        # One that was seen while the clock was far ahead would stand until that day came.
        for found in rejects_between(self.snapshot.connection, self.now - DAY, self.now + DAY):
            if found.source in sources:
                text = (
                    f"{found.rows} of its rows were set aside in the last day. {found.place}: {found.reason}."
                )
                finding = Finding("bad_rows", Level.YELLOW, text, {"count": found.rows})
                yield Condition(found.source, finding, found.since)

    def _unreadable_files(self) -> Iterator[Condition]:
        for source, job in self._polls.items():
            for name, (since, cause) in list(job.state.get(UNREADABLE, {}).items())[:_MOST_FILES]:
                lasting = abs((job.tried_at or since) - since) >= _COPYING or not self.failed_polls_allowed
                text = f"Its readings are not assessed until it can be read. {cause}."
                finding = Finding("unreadable_file", Level.YELLOW if lasting else Level.UNKNOWN, text)
                yield Condition(f"{source}/{name}", finding, since, shared_cause=source, together_within=DAY)

    def _stuck_channels(self) -> Iterator[Condition]:
        channels = {channel.name for channel in self.config.channels}
        for backlog in backlogs(self.snapshot.connection):
            if backlog.channel in channels and backlog.error and self.now - backlog.oldest > CHANNEL_PATIENCE:
                text = f"Notices are not getting through, and will be tried until they do: {backlog.error}"
                yield Condition(backlog.channel, Finding("channel", Level.YELLOW, text), backlog.oldest)
