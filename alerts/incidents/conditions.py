"""Incidents that last as long as a condition does: data faults, load thresholds and first-day findings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from alerts.findings import Finding
from alerts.incidents.incident import Change, Incident
from alerts.levels import Level
from alerts.settings import Category


@dataclass(frozen=True)
class Condition:
    name: str
    """The instrument, load, source or channel that it is about."""
    finding: Finding
    """At `Level.UNKNOWN` it keeps an open incident as it is, and opens none."""
    since: float
    category: Category = "data"
    group: str | None = None
    shared_cause: str | None = None
    """Conditions that begin together under one rule with the same shared cause are one incident."""
    together_within: float = 0.0
    """One that began this close to an open incident with its shared cause joins that one quietly."""

    @property
    def key(self) -> tuple[str, str]:
        return self.finding.rule, self.name


def reconcile(
    incidents: Iterable[Incident], conditions: Iterable[Condition], now: float
) -> tuple[list[Incident], list[Change]]:
    """Bring incidents into line with the conditions that stand now.

    Gives the incidents that changed without a line in their timeline, and the changes.
    """
    waiting = {condition.key: condition for condition in conditions}
    known = [(incident, _claim(incident, waiting)) for incident in incidents]
    fresh = [condition for condition in waiting.values() if condition.finding.level > Level.NORMAL]
    silent, changes = [], []
    for incident, members in known:
        joining = [c for c in fresh if members and not incident.lingering and _same_outage(incident, c)]
        members |= {condition.name: (condition.finding,) for condition in joining}
        joined = {condition.key for condition in joining}
        fresh = [condition for condition in fresh if condition.key not in joined]
        outcome = _moved(incident, members, now)
        if isinstance(outcome, Change):
            changes.append(outcome)
        elif outcome:
            silent.append(outcome)

    def cause(condition: Condition) -> tuple[str, str, str]:
        # A fault across groups is told to them all; a structural warning only to those that it concerns.
        group = condition.group if condition.category == "structure" else None
        return _kind(condition.finding.rule), condition.shared_cause or condition.name, group or ""

    changes += [_opened(list(together), now) for _, together in groupby(sorted(fresh, key=cause), cause)]
    return silent, changes


def _kind(rule: str) -> str:
    """A logger's instruments and loads fall silent together."""
    return "overdue" if rule == "missing_load" else rule


def _claim(incident: Incident, waiting: dict[tuple[str, str], Condition]) -> dict[str, tuple[Finding, ...]]:
    members: dict[str, tuple[Finding, ...]] = {}
    for name, (former,) in incident.members.items():
        if condition := waiting.pop((former.rule, name), None):
            finding = former if condition.finding.level == Level.UNKNOWN else condition.finding
            if finding.level > Level.NORMAL:
                members[name] = (finding,)
    return members


def _same_outage(incident: Incident, condition: Condition) -> bool:
    return (
        _kind(incident.rules[0]) == _kind(condition.finding.rule)
        and incident.group in (None, condition.group)
        and incident.reading.get("shared_cause") == (condition.shared_cause or condition.name)
        and abs(incident.since - condition.since) < condition.together_within
    )


def _moved(
    incident: Incident, members: dict[str, tuple[Finding, ...]], now: float
) -> Change | Incident | None:
    if not members:
        if incident.lingering:
            return replace(incident, lingering=False)
        return Change(
            "resolved", replace(incident, closed=now), incident.level, "cleared", "It no longer holds."
        )
    after = replace(incident, members=members)
    level = after.findings[0].level
    if level > incident.level:
        reopened = replace(after.raised_to(level, now), closed=None, lingering=False)
        return Change("escalated", reopened, incident.level)
    if incident.lingering:
        # It follows its condition down, so that a return to the level that was closed is news.
        eased = level < incident.level or members.keys() != incident.members.keys()
        return replace(after, level=level) if eased else None
    if level < incident.level:
        return Change(
            "updated", replace(after, level=level), incident.level, "lowered", quiet=after.is_shelved(now)
        )
    if members.keys() != incident.members.keys():
        return Change("updated", after, level, note=f"It now covers {', '.join(members)}.", quiet=True)
    return None


def _opened(together: Sequence[Condition], now: float) -> Change:
    first = together[0]
    cause = first.shared_cause or first.name
    group = first.group if all(condition.group == first.group for condition in together) else None
    incident = Incident(
        category=first.category,
        topic="condition",
        subject=first.name if len(together) == 1 else group or cause,
        level=max(condition.finding.level for condition in together),
        since=min(condition.since for condition in together),
        members={condition.name: (condition.finding,) for condition in together},
        raised_at=now,
        told_at=now,
        group=group,
        reading={"shared_cause": cause},
    )
    return Change("opened", incident)
