"""Incidents, in brief and in full."""

from dataclasses import dataclass

from fastapi import HTTPException

from alerts.incidents.incident import Incident
from alerts.incidents.people import awaits_answer
from alerts.settings import Category
from daemon.config.secrets import mask
from daemon.errors import UserError
from daemon.explanation import explain, standing_of
from daemon.store.incidents import get_incident
from daemon.store.outbox import deliveries_of
from daemon.store.series import current_roster
from daemon.web.served import Daemon


@dataclass(frozen=True)
class IncidentBrief:
    """`members` are the instruments, loads or sources that it covers, and `text` is its worst finding."""

    id: int
    category: Category
    subject: str
    members: list[str]
    level: str
    rules: list[str]
    text: str
    since: float
    closed: float | None
    acknowledged: bool
    shelved_until: float | None
    awaits_answer: bool
    standing: str


@dataclass(frozen=True)
class IncidentInFull:
    """`action` is what the site's config says to do at this level. Times in the rows are the site's."""

    incident: IncidentBrief
    action: str
    instruments: list[str]
    reasons: list[str]
    basis: list[str]
    readings: list[tuple[str, str]]
    timeline: list[tuple[str, str]]
    deliveries: list[tuple[str, str]]
    unsent: int


def brief_of(incident: Incident, zone: str, now: float) -> IncidentBrief:
    findings = incident.findings
    return IncidentBrief(
        id=incident.id or 0,
        category=incident.category,
        subject=incident.subject,
        members=list(incident.members),
        level=str(incident.level),
        rules=incident.rules,
        text=_safe(findings[0].text, incident) if findings else "",
        since=incident.since,
        closed=incident.closed,
        acknowledged=incident.acknowledged,
        shelved_until=incident.shelved_until if incident.is_shelved(now) else None,
        awaits_answer=awaits_answer(incident, now),
        standing=standing_of(incident, zone, now),
    )


def find_incident(daemon: Daemon, number: int) -> Incident:
    with daemon.store.read() as connection:
        try:
            return get_incident(connection, number)
        except UserError:
            raise HTTPException(404, f"there is no incident {number}") from None


def incident_in_full(daemon: Daemon, number: int) -> IncidentInFull:
    site, now = daemon.config.site, daemon.clock()
    find_incident(daemon, number)
    with daemon.store.read() as connection:
        told = explain(connection, number, site.timezone, now)
        unsent = sum(row.sent_at is None for row in deliveries_of(connection, number))
        instruments = current_roster(connection, daemon.config).instruments
    incident = told.incident
    actions = {str(level): text for level, text in site.actions.items()}
    calls_for_action = incident.category == "structure" and incident.closed is None
    return IncidentInFull(
        incident=brief_of(incident, site.timezone, now),
        action=actions.get(str(incident.level), "") if calls_for_action else "",
        instruments=[name for name in incident.members or [incident.subject] if name in instruments],
        reasons=[_safe(reason, incident) for reason in told.reasons],
        basis=told.basis,
        readings=told.readings,
        timeline=[(time, _safe(text, incident)) for time, text in told.timeline],
        deliveries=[(channel, mask(text)) for channel, text in told.deliveries],
        unsent=unsent,
    )


def _safe(text: str, incident: Incident) -> str:
    """A data incident may quote a driver's error, and that may quote a password."""
    return mask(text) if incident.category == "data" else text
