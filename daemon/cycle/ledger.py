"""Move the incidents on, inside the one transaction that reads them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from alerts.incidents.conditions import Condition, reconcile
from alerts.incidents.groups import follow_group, in_company, with_members
from alerts.incidents.incident import Change, Incident
from alerts.incidents.people import remind, unanswered
from alerts.incidents.readings import Observation, follow, lose_gauge
from alerts.levels import Level
from alerts.routing import is_owed
from daemon.config.roster import Roster
from daemon.config.schema import Config
from daemon.cycle.notices import record
from daemon.store.incidents import live_incidents, put_incident
from daemon.store.jobs import get_job
from daemon.store.outbox import channels_told
from daemon.store.statuses import Status
from daemon.times import say_time

_RISES = ("opened", "escalated")


@dataclass(frozen=True)
class Ledger:
    connection: Connection
    config: Config
    roster: Roster
    statuses: Mapping[str, Status]
    asked_at: Mapping[str, float]
    """When each instrument's source was last polled."""
    now: float

    def settle(
        self,
        observations: Mapping[str, Sequence[Observation]],
        conditions: Iterable[Condition],
        suspect_loads: Mapping[str, Condition],
    ) -> None:
        """`suspect_loads` gives, for each instrument that it may have misled, a load that jumped."""
        live = live_incidents(self.connection)
        by_name = {incident.subject: incident for incident in live if incident.topic == "readings"}
        changes = self._follow_readings(by_name, self._without_retellings(observations))
        groups = self._follow_groups(live, by_name, suspect_loads)
        for change in changes:
            if change.type in _RISES:
                change = self._qualified(change, groups, suspect_loads)
            group = groups.get(change.incident.group or "")
            if group and change.cause == "gauge_lost" and change.incident.subject in group.members:
                note = f"{change.incident.subject}: {change.note}"
                self._record(Change("updated", group, group.level, change.cause, note))
                change = replace(change, quiet=change.type == "updated")
            self._record(change)
        stored = {incident.id: incident for incident in live}
        for incident in by_name.values():
            if incident.id is not None and incident != stored[incident.id]:
                put_incident(self.connection, incident, self.now)
        standing = [incident for incident in live if incident.topic == "condition"]
        silent, changes = reconcile(standing, [*conditions, *suspect_loads.values()], self.now)
        for incident in silent:
            put_incident(self.connection, incident, self.now)
        for change in changes:
            self._record(change)
        if live:
            self._chase()

    def _without_retellings(
        self, observations: Mapping[str, Sequence[Observation]]
    ) -> Mapping[str, Sequence[Observation]]:
        """A restore has the source read again, with breaches that people have already heard of."""
        told = get_job(self.connection, "restore").state if observations else {}
        known = {(name, time): level for name, own in told.items() for time, level in own}
        return {
            name: [
                replace(seen, news=False) if seen.level <= known.get((name, seen.time), -1) else seen
                for seen in own
            ]
            for name, own in observations.items()
        }

    def _follow_readings(
        self, by_name: dict[str, Incident], observations: Mapping[str, Sequence[Observation]]
    ) -> list[Change]:
        """Updates `by_name` to the incidents that are open afterwards."""
        changes = []
        for name in sorted(observations.keys() | by_name.keys()):
            instrument = self.roster.instruments.get(name)
            incident, own = follow(
                by_name.pop(name, None),
                name,
                observations.get(name, ()),
                self.now,
                clear_after=self.config.notices.clear_after,
                group=instrument.group if instrument else None,
            )
            if incident:
                by_name[name], own = self._mind_gauge(incident, own)
            changes += own
        return changes

    def _mind_gauge(self, incident: Incident, changes: list[Change]) -> tuple[Incident, list[Change]]:
        how = self._how_gauge_is_lost(incident.subject)
        if how is None:
            return replace(incident, gauge_lost=False), changes
        lost = lose_gauge(incident, how, self.now)
        if lost is None:
            return incident, changes
        if changes and changes[-1].type in _RISES:
            return lost.incident, [
                *changes[:-1],
                replace(changes[-1], incident=lost.incident).noting(lost.cause, lost.note),
            ]
        return lost.incident, [*changes, lost]

    def _how_gauge_is_lost(self, name: str) -> str | None:
        status = self.statuses.get(name)
        if status is None or status.time is None or status.is_only_history:
            return None
        for fault in status.faults:
            if fault.rule == "stuck" or (fault.rule == "out_of_range" and fault.facts["since"] > status.time):
                return fault.text
        if (
            status.allowed_silence
            and self.asked_at.get(name, self.now) - status.time > status.allowed_silence
        ):
            return f"It has given no reading since {say_time(status.time, self.config.site.timezone)}."
        return None

    def _follow_groups(
        self, live: list[Incident], by_name: dict[str, Incident], suspect_loads: Mapping[str, Condition]
    ) -> dict[str, Incident]:
        groups = {incident.subject: incident for incident in live if incident.topic == "group"}
        for group in sorted(groups.keys() | {i.group for i in by_name.values() if i.group}):
            members = [incident for incident in by_name.values() if incident.group == group]
            suspects = [
                suspect_loads[member.subject] for member in members if member.subject in suspect_loads
            ]
            change = follow_group(groups.get(group), group, members, bool(suspects), self.now)
            if change:
                blamed = suspects and change.type in _RISES
                groups[group] = self._record(_blaming(change, suspects[0]) if blamed else change)
            elif group in groups and (current := with_members(groups[group], members)) != groups[group]:
                groups[group] = put_incident(self.connection, current, self.now)
        return {group: incident for group, incident in groups.items() if incident.closed is None}

    def _qualified(
        self, change: Change, groups: dict[str, Incident], suspect_loads: Mapping[str, Condition]
    ) -> Change:
        name, group = change.incident.subject, change.incident.group
        if name in suspect_loads:
            change = _blaming(change, suspect_loads[name])
        if group is None:
            return change
        neighbours = {
            other: Level.UNKNOWN if status.is_overdue(self.now) else status.level
            for other, instrument in self.roster.instruments.items()
            if instrument.group == group and other != name and (status := self.statuses.get(other))
        }
        return in_company(change, groups.get(group), neighbours)

    def _chase(self) -> None:
        """Remind people, and turn to the next contact, while nobody answers."""
        every = {str(level): interval for level, interval in self.config.notices.remind.items()}
        incidents = [incident for incident in live_incidents(self.connection) if incident.closed is None]
        spoken_for = {
            name for incident in incidents if incident.topic == "group" for name in incident.members
        }
        for incident in incidents:
            if incident.topic == "readings" and incident.subject in spoken_for:
                continue
            if reminder := remind(incident, every, self.now):
                incident = self._record(reminder)
            if due := [channel for channel in self.config.channels if is_owed(channel, incident, self.now)]:
                told = channels_told(self.connection, incident.id)
                if due := [channel for channel in due if channel.name not in told]:
                    record(self.connection, self.config, unanswered(incident, self.now), self.now, only=due)

    def _record(self, change: Change) -> Incident:
        return record(self.connection, self.config, change, self.now)


def _blaming(change: Change, load: Condition) -> Change:
    return change.noting("load", f"The likely cause is a fault in the load {load.name}. {load.finding.text}")
