"""Is it the instrument or the structure? Neighbours and shared loads help to tell."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from alerts.incidents.incident import Change, Incident
from alerts.levels import Level


def follow_group(
    incident: Incident | None, group: str, members: Sequence[Incident], suspect_load: bool, now: float
) -> Change | None:
    """Two or more neighbours at yellow or above are one incident, of orange at least.

    `members` are the open incidents of the group's instruments. Agreement proves nothing, and so raises
    nothing, when a load that they share is suspect. Once open, it lasts while any of them is yellow.
    """
    troubled = [member for member in members if member.level >= Level.YELLOW]
    if incident and not troubled:
        ended = replace(incident, closed=incident.closed or now, lingering=False)
        note = "None of its instruments is at yellow or above."
        return Change("resolved", ended, incident.level, "cleared", note, quiet=incident.lingering)
    if not troubled or (len(troubled) < 2 and incident is None):
        return None
    worst = max(troubled, key=lambda member: member.level)
    agree = len(troubled) > 1 and not suspect_load
    level = max(worst.level, Level.ORANGE) if agree else worst.level
    findings = {member.subject: tuple(member.findings) for member in troubled}
    note = f"{len(troubled)} neighbours agree, which points to the structure." if agree else ""
    cause = "neighbours" if agree else ""
    if incident is None:
        since = min(member.since for member in troubled)
        opened = Incident("structure", "group", group, level, since, findings, now, now, group, worst.reading)
        return Change("opened", opened, cause=cause, note=note)
    after = replace(incident, members=findings, reading=worst.reading)
    if level > incident.level:
        reopened = replace(after.raised_to(level, now), closed=None, lingering=False)
        return Change("escalated", reopened, incident.level, cause, note)
    if incident.lingering or (level == incident.level and findings.keys() == incident.members.keys()):
        return None
    if level < incident.level:
        return Change(
            "updated", replace(after, level=level), incident.level, "lowered", quiet=after.is_shelved(now)
        )
    woken = incident.is_shelved(now) and not findings.keys() <= incident.members.keys()
    after = replace(after, shelved_until=None) if woken else after
    return Change(
        "updated",
        after,
        level,
        "woken" if woken else "",
        f"It now covers {', '.join(findings)}.",
        quiet=not woken,
    )


def in_company(change: Change, group_incident: Incident | None, neighbours: Mapping[str, Level]) -> Change:
    """A member's rise, as its neighbours' levels qualify it."""
    incident = change.incident
    if change.type not in ("opened", "escalated") or change.cause == "gauge_lost":
        return change
    # A red, or an engineer's limit, is told in its own right unless the group's notice goes out with it.
    if group_incident and incident.subject in group_incident.members and not group_incident.lingering:
        told_together = group_incident.raised_at == incident.raised_at
        return replace(change, quiet=told_together or _is_statistical(incident))
    calm = [name for name, level in neighbours.items() if level == Level.NORMAL]
    if calm and all(level < Level.BLUE for level in neighbours.values()):
        return change.noting(
            "lone", f"Its neighbours ({', '.join(calm[:6])}) are normal, so it may be the instrument."
        )
    return change


def _is_statistical(incident: Incident) -> bool:
    return incident.level < Level.RED and not {"limit", "rate"} & set(incident.rules)
