"""Is it the instrument or the structure? Neighbours and shared loads help to tell."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from alerts.findings import Finding
from alerts.incidents.incident import Change, Incident
from alerts.levels import Level

_NEIGHBOURS_NAMED = 6


def follow_group(
    incident: Incident | None, group: str, members: Sequence[Incident], suspect_load: bool, now: float
) -> Change | None:
    """Two or more neighbours at yellow or above are one incident, of orange at least.

    `members` are the open incidents of the group's instruments. Agreement proves nothing, and so raises
    nothing, when a load that they share is suspect. Once open, it lasts while any of them is yellow.
    """
    troubled = [member for member in members if member.level >= Level.YELLOW]
    if incident and not troubled:
        note = "None of its instruments is at yellow or above."
        return Change("resolved", replace(incident, closed=now), incident.level, "cleared", note)
    if not troubled or (len(troubled) < 2 and incident is None):
        return None
    worst = max(troubled, key=lambda member: member.level)
    agree = len(troubled) > 1 and not suspect_load
    level = max(worst.level, Level.ORANGE) if agree else worst.level
    findings = _findings_of(members)
    note = f"{len(troubled)} neighbours agree, which points to the structure." if agree else ""
    cause = "neighbours" if agree else ""
    if incident is None:
        since = min(member.since for member in troubled)
        opened = Incident("structure", "group", group, level, since, findings, now, now, group, worst.reading)
        return Change("opened", opened, cause=cause, note=note)
    after = with_members(incident, members)
    if level > incident.level:
        return Change("escalated", after.raised_to(level, now), incident.level, cause, note)
    if level < incident.level:
        lowered = replace(after, level=level)
        return Change("updated", lowered, incident.level, "lowered", quiet=after.is_shelved(now))
    if _standing(after) == _standing(incident):
        return None
    note = f"It now covers {', '.join(findings)}."
    known = {name: max(f.level for f in own) for name, own in incident.members.items()}
    spread = any(member.level > known.get(member.subject, Level.NORMAL) for member in troubled)
    new_rule = bool(_standing(after).keys() - _standing(incident).keys())
    # People who have answered it get no reminders, so they have to be told that it is spreading.
    if (spread and incident.acknowledged) or ((spread or new_rule) and incident.is_shelved(now)):
        woken = replace(after, acknowledged=False, shelved_until=None, told_at=now)
        return Change("updated", woken, level, "woken", note)
    return Change("updated", after, level, note=note, quiet=True)


def with_members(incident: Incident, members: Sequence[Incident]) -> Incident:
    """The group's incident with its members' latest figures."""
    worst = max(members, key=lambda member: member.level)
    return replace(incident, members=_findings_of(members), reading=worst.reading)


def _findings_of(members: Sequence[Incident]) -> dict[str, tuple[Finding, ...]]:
    return {member.subject: tuple(member.findings) for member in members if member.level >= Level.YELLOW}


def _standing(incident: Incident) -> dict[tuple[str, str], Level]:
    return {(name, f.rule): f.level for name, own in incident.members.items() for f in own}


def in_company(change: Change, group_incident: Incident | None, neighbours: Mapping[str, Level]) -> Change:
    """A member's rise, as its neighbours' levels qualify it."""
    incident = change.incident
    if change.type not in ("opened", "escalated") or change.cause == "gauge_lost":
        return change
    # A red, or an engineer's limit, is told in its own right unless the group's notice goes out with it.
    if group_incident and incident.subject in group_incident.members:
        told_together = group_incident.raised_at == incident.raised_at
        return replace(change, quiet=told_together or _is_statistical(incident))
    calm = [name for name, level in neighbours.items() if level == Level.NORMAL]
    if calm and all(level < Level.BLUE for level in neighbours.values()):
        more = f" and {len(calm) - _NEIGHBOURS_NAMED} more" if calm[_NEIGHBOURS_NAMED:] else ""
        named = ", ".join(calm[:_NEIGHBOURS_NAMED]) + more
        return change.noting("lone", f"Its neighbours ({named}) are normal, so it may be the instrument.")
    return change


def _is_statistical(incident: Incident) -> bool:
    return incident.level < Level.RED and not {"limit", "rate"} & set(incident.rules)
