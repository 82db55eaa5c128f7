"""What a person does to an incident, from the command line or a page."""

from collections.abc import Callable

from alerts.incidents.incident import Change, Incident
from daemon.config.schema import Config
from daemon.cycle.notices import record
from daemon.errors import UserError
from daemon.store.database import Store
from daemon.store.incidents import get_incident


def answer(
    store: Store, config: Config, number: int, act: Callable[[Incident], Change], now: float
) -> Incident:
    """`act` is one of `alerts.incidents.people`, given the incident as it stands under the write lock."""
    with store.write() as connection:
        incident = get_incident(connection, number)
        change = act(incident)
        if incident.closed is not None and change.type != "commented":
            raise UserError(f"incident {number} is already over")
        if change.type == "shelved" and (change.incident.shelved_until or 0) <= now:
            raise UserError("an incident can only be shelved until a time in the future")
        return record(connection, config, change, now)
