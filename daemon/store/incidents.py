"""Incidents and their timelines."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, insert, select, update

from alerts.incidents.incident import Change, Incident
from daemon.errors import UserError
from daemon.store.schema import events, incidents

_INCIDENT = TypeAdapter(Incident)
_CHANGE = TypeAdapter(Change)


def live_incidents(connection: Connection) -> list[Incident]:
    """The open ones, and those that a person closed while their condition still stands."""
    return _decoded(connection.execute(select(incidents).where(incidents.c.live).order_by(incidents.c.id)))


def open_incidents(connection: Connection) -> list[Incident]:
    """Worst first."""
    found = [incident for incident in live_incidents(connection) if incident.closed is None]
    return sorted(found, key=lambda incident: (-incident.level, incident.category != "structure"))


def incidents_between(
    connection: Connection, start: float, end: float, subject: str | None = None
) -> list[Incident]:
    """Those that were open at any time in the period, newest first."""
    overlaps = (incidents.c.opened_at <= end) & (
        incidents.c.closed_at.is_(None) | (incidents.c.closed_at >= start)
    )
    query = select(incidents).where(overlaps).order_by(incidents.c.id.desc())
    return _decoded(
        connection.execute(query if subject is None else query.where(incidents.c.subject == subject))
    )


def get_incident(connection: Connection, number: int) -> Incident:
    found = 0 < number < 2**31 and _decoded(
        connection.execute(select(incidents).where(incidents.c.id == number))
    )
    if not found:
        raise UserError(f"there is no incident {number}; `crestwatch incidents` lists them")
    return found[0]


def put_incident(connection: Connection, incident: Incident, now: float) -> Incident:
    """Gives it back with its number."""
    values = {
        "live": incident.closed is None or incident.lingering,
        "closed_at": incident.closed,
        "state": _INCIDENT.dump_json(incident, exclude={"id"}).decode(),
    }
    if incident.id is not None:
        connection.execute(update(incidents).where(incidents.c.id == incident.id).values(values))
        return incident
    added = insert(incidents).values(subject=incident.subject, opened_at=now, **values)
    return replace(incident, id=connection.execute(added.returning(incidents.c.id)).scalar_one())


def put_event(connection: Connection, change: Change, now: float) -> None:
    text = _CHANGE.dump_json(change).decode()
    connection.execute(insert(events).values(incident_id=change.incident.id, time=now, change=text))


def timeline(connection: Connection, number: int) -> list[tuple[float, Change]]:
    """Each change with its time, and with the incident as it then stood."""
    query = select(events).where(events.c.incident_id == number).order_by(events.c.id)
    return [(row.time, _CHANGE.validate_json(row.change)) for row in connection.execute(query)]


def _decoded(rows: Iterable[Any]) -> list[Incident]:
    return [replace(_INCIDENT.validate_json(row.state), id=row.id) for row in rows]
