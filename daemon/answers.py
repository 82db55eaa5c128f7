"""What a person does to an incident, from the command line or a page."""

from collections.abc import Callable, Collection

from sqlalchemy import Connection

from alerts.incidents.incident import Change, Incident
from alerts.incidents.people import close
from daemon.config.schema import Config
from daemon.cycle.notices import record
from daemon.errors import UserError
from daemon.store.database import Store
from daemon.store.incidents import get_incident, open_incidents
from models.durations import DAY

_LONGEST_SHELVING = 366 * DAY


def answer(
    store: Store, config: Config, number: int, act: Callable[[Incident], Change], now: float
) -> Incident:
    """`act` is one of `alerts.incidents.people`, given the incident as it stands under the write lock."""
    with store.write() as connection:
        incident = get_incident(connection, number)
        change = act(incident)
        _refuse_if_wrong(incident, change, now)
        if change.type == "resolved" and incident.topic == "group":
            close_incidents_of(connection, config, incident.members, change.who, "With its group.", now)
        return record(connection, config, change, now)


def close_incidents_of(
    connection: Connection, config: Config, names: Collection[str], who: str, why: str, now: float
) -> None:
    for incident in open_incidents(connection):
        if incident.topic == "readings" and incident.subject in names:
            record(connection, config, close(incident, who, why, now), now)


def _refuse_if_wrong(incident: Incident, change: Change, now: float) -> None:
    if not change.who.strip():
        raise UserError("who: name the person, as it goes on the record")
    if change.type == "commented":
        if not change.note.strip():
            raise UserError("write the comment first")
    elif incident.closed is not None:
        raise UserError(f"incident {incident.id} is already over")
    if change.type == "shelved" and not 0 < (change.incident.shelved_until or 0) - now <= _LONGEST_SHELVING:
        raise UserError("an incident can only be shelved until a time in the future, and for a year at most")
