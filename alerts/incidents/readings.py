"""The life of the incident that one instrument's readings drive."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

from alerts.findings import Finding
from alerts.incidents.incident import Change, ChangeType, Incident
from alerts.levels import Level


@dataclass(frozen=True)
class Observation:
    """What the rules say at one reading."""

    time: float
    findings: tuple[Finding, ...]
    can_tell: frozenset[str]
    """The rules that had what they need. The others can clear nothing."""
    news: bool = True
    """False when this reading was assessed before, at no lower a level."""
    late: bool = False
    undoes: bool = False
    """Whether it undoes the move that the reading before it made."""
    follows_red: bool = False
    """Whether the reading before it was red."""
    run_since: float | None = None
    """For a breach found already standing: when it began."""
    reading: dict[str, Any] = field(default_factory=dict)

    @property
    def level(self) -> Level:
        return _worst(self.findings)


def follow(
    incident: Incident | None,
    name: str,
    observations: Sequence[Observation],
    now: float,
    *,
    clear_after: int,
    group: str | None = None,
) -> tuple[Incident | None, list[Change]]:
    """Take in one poll's observations, oldest first. Gives the open incident, if any, and the changes.

    Readings that arrive together raise an incident once, to their worst level, and cannot also end it:
    people get one notice, and the all-clear waits for a later reading.
    """
    changes: list[Change] = []
    raised: int | None = None
    incident = incident and replace(incident, group=group)
    # A reading that is no news cannot raise the incident again, so nothing before it may lower it.
    known = [Level.NORMAL if seen.news else seen.level for seen in observations]
    still_to_come = [*accumulate(reversed(known), max)][::-1]
    for seen, ahead in zip(observations, still_to_come, strict=True):
        before = incident.level if incident else Level.NORMAL
        repeats_red = _repeats_red(incident, seen, now)
        if seen.news and (seen.level > before or (incident and _outruns(seen, incident, now))):
            incident = _raise(incident, name, seen, now, group)
            kind: ChangeType = "updated" if seen.level == before else "escalated" if before else "opened"
            if raised is None:
                raised = len(changes)
                changes.append(Change(kind, incident, before, late=seen.late))
            else:
                first = changes[raised]
                kind = kind if first.type == "updated" else first.type
                changes[raised] = replace(first, type=kind, incident=incident, late=first.late or seen.late)
        elif incident:
            incident, step = _weigh(incident, seen, now, clear_after, raised is None and ahead <= seen.level)
            if step and (raised is None or not step.quiet):
                changes.append(step)
            incident = None if incident.closed is not None else incident
        if repeats_red and incident and incident.level == Level.RED and seen.time >= incident.since:
            incident = replace(incident, latched=True, confirmed=True)
    if raised is not None and incident:
        changes[raised] = replace(changes[raised], incident=incident)
        if incident.calm:
            changes[raised] = changes[raised].noting("", "Readings since then are back below this level.")
    elif incident and (withdrawn := _withdrawn(incident, observations, now)):
        return None, [*changes, withdrawn]
    return incident, changes


def lose_gauge(incident: Incident, how: str, now: float) -> Change | None:
    """A failure breaks its gauges, so silence during trouble is news to that incident's people."""
    accelerating = bool({"acceleration", "failure"} & set(incident.rules))
    if incident.gauge_lost or not (accelerating or incident.level >= Level.YELLOW):
        return None
    lost = replace(incident, gauge_lost=True, told_at=now, shelved_until=None)
    if accelerating and incident.level < Level.RED and not incident.raised_for_loss:
        lost = replace(
            lost.raised_to(Level(incident.level + 1), now), confirmed=True, calm=0, raised_for_loss=True
        )
        note = f"The slope was accelerating when its gauge was lost. {how}"
        return Change("escalated", lost, incident.level, "gauge_lost", note)
    return Change("updated", lost, incident.level, "gauge_lost", f"Its gauge is lost. {how}")


def _outruns(seen: Observation, incident: Incident, now: float) -> bool:
    """A breach in the present is news, though a row dated ahead had already raised its level."""
    return seen.level == incident.level and seen.time <= now < incident.reading["time"]


def _raise(
    incident: Incident | None, name: str, seen: Observation, now: float, group: str | None
) -> Incident:
    since = seen.time if seen.run_since is None else seen.run_since
    if incident is None:
        incident = Incident("structure", "readings", name, seen.level, since, {name: ()}, now, now, group)
    return replace(
        incident.raised_to(seen.level, now),
        since=min(incident.since, since),
        members={name: (*seen.findings, *_unanswered(incident, seen))},
        reading=seen.reading,
        raised_for_loss=False,
        confirmed=since < seen.time,
        calm=0,
    )


def _weigh(
    incident: Incident, seen: Observation, now: float, clear_after: int, may_lower: bool
) -> tuple[Incident, Change | None]:
    """A reading at no higher a level confirms the incident, counts against it, or settles nothing."""
    name, unanswered = incident.subject, _unanswered(incident, seen)
    counts = _counts(incident, seen, now)
    joined = tuple(f for f in seen.findings if f.rule not in incident.rules and (seen.news or counts))
    standing = (*seen.findings, *unanswered)
    after = replace(incident, members={name: (*incident.members[name], *joined)})
    if counts and seen.level >= incident.level:
        after = replace(after, members={name: standing}, reading=seen.reading)
        after = replace(after, confirmed=True, counted_through=seen.time, calm=0)
    elif counts and _worst(unanswered) < min(incident.level, _worst(incident.findings)):
        # A slope's rate is normal again after a slip, but the slip is real unless the reading undoes it.
        stands = not incident.calm and not seen.undoes and "velocity" in incident.rules
        after = replace(after, calm=incident.calm + 1, counted_through=seen.time)
        after = replace(after, confirmed=incident.confirmed or stands)
        if may_lower and not incident.latched and (after.calm >= clear_after or not after.confirmed):
            change = _lower(after, standing, seen, now)
            return change.incident, change
    if not joined:
        return after, None
    note = f"Also: {' '.join(finding.text for finding in joined)}"
    if incident.is_shelved(now):
        after = replace(after, shelved_until=None, told_at=now)
        return after, Change("updated", after, incident.level, "woken", note)
    return after, Change("updated", after, incident.level, note=note, quiet=True)


def _lower(incident: Incident, standing: tuple[Finding, ...], seen: Observation, now: float) -> Change:
    level = _worst(standing)
    if not incident.confirmed:
        cause, note = (
            "contradicted",
            f"The next reading contradicts the one that raised it to {incident.level}.",
        )
    elif level:
        cause, note = "lowered", f"{incident.calm} readings in a row are below {incident.level}."
    else:
        cause, note = "cleared", f"{incident.calm} readings in a row are normal."
    after = replace(incident, reading=seen.reading, calm=0, confirmed=True, raised_for_loss=False)
    if not level:
        return Change("resolved", replace(after, closed=now), incident.level, cause, note)
    after = replace(after, level=level, members={incident.subject: standing})
    return Change("updated", after, incident.level, cause, note, quiet=incident.is_shelved(now))


def _withdrawn(incident: Incident, observations: Sequence[Observation], now: float) -> Change | None:
    """Resolve an incident whose every reading, assessed again after a correction, is normal."""
    covered = [seen for seen in observations if seen.time >= incident.since]
    if incident.latched or not covered or observations[0].time > incident.since or covered[0].time > now:
        return None
    if any(seen.findings or _unanswered(incident, seen) for seen in covered):
        return None
    note = "Assessed again after a correction, its readings are normal."
    return Change("resolved", replace(incident, closed=now), incident.level, "corrected", note)


def _unanswered(incident: Incident, seen: Observation) -> tuple[Finding, ...]:
    return tuple(finding for finding in incident.findings if finding.rule not in seen.can_tell)


def _counts(incident: Incident, seen: Observation, now: float) -> bool:
    """A reading neither confirms itself nor contradicts a later one."""
    return bool(max(incident.counted_through, incident.reading["time"]) < seen.time <= now)


def _repeats_red(incident: Incident | None, seen: Observation, now: float) -> bool:
    """A red of its own, after a red reading or after a red incident that no reading has spoken against."""
    if not any(finding.level == Level.RED and not finding.facts.get("held") for finding in seen.findings):
        return False
    if seen.follows_red or incident is None:
        return seen.follows_red
    return incident.level == Level.RED and not incident.calm and _counts(incident, seen, now)


def _worst(findings: Sequence[Finding]) -> Level:
    return max((finding.level for finding in findings), default=Level.NORMAL)
