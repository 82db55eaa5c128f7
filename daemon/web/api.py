"""The routes that read. An instrument is named in the query, where any character is safe."""

import math
from typing import Annotated

from fastapi import APIRouter, Query

from daemon.errors import UserError
from daemon.history import history_of
from daemon.store.incidents import incidents_between, open_incidents
from daemon.web.documents.curves import POINTS, Curves, curves_of
from daemon.web.documents.health import Health, health_of
from daemon.web.documents.incidents import IncidentBrief, IncidentInFull, brief_of, incident_in_full
from daemon.web.documents.references import Comparison, comparison_of
from daemon.web.documents.site import InstrumentInFull, Site, instrument_in_full, site_of
from daemon.web.served import ONE_AT_A_TIME, Served

router = APIRouter(tags=["read"])
Instant = Annotated[float | None, Query(ge=-1e10, le=1e11, description="Seconds since 1970 UTC.")]


@router.get("/health")
def health(daemon: Served) -> Health:
    """Whether a breach would reach people just now."""
    return health_of(daemon)


@router.get("/site")
def site(daemon: Served) -> Site:
    """Every instrument, load and open incident."""
    return site_of(daemon)


@router.get("/instrument")
def instrument(daemon: Served, name: str) -> InstrumentInFull:
    """One instrument, with its limits, neighbours, incidents and models."""
    return instrument_in_full(daemon, name)


@router.get("/history", dependencies=[ONE_AT_A_TIME])
def history(
    daemon: Served,
    name: str,
    start: Instant = None,
    end: Instant = None,
    points: Annotated[int, Query(ge=4, le=20_000, description="Kept for each curve's peaks.")] = POINTS,
) -> Curves:
    """An instrument's record from `start` up to `end`, as the reference now in force judges it."""
    period = -math.inf if start is None else start, math.inf if end is None else end
    if period[0] >= period[1]:
        raise UserError("start must be before end")
    with daemon.store.read() as connection:
        found = history_of(connection, daemon.instrument(connection, name), *period)
    return curves_of(found, points)


@router.get("/references", dependencies=[ONE_AT_A_TIME])
def references(daemon: Served, name: str) -> Comparison:
    """An instrument's reference in force beside the proposed one, on its last year."""
    return comparison_of(daemon, name)


@router.get("/incidents")
def incidents(daemon: Served, since: Instant = None) -> list[IncidentBrief]:
    """The open incidents, worst first; or with `since`, all that were open since then, newest first."""
    now = daemon.clock()
    with daemon.store.read() as connection:
        found = open_incidents(connection) if since is None else incidents_between(connection, since, now)
    return [brief_of(each, daemon.config.site.timezone, now) for each in found]


@router.get("/incidents/{number}")
def incident(daemon: Served, number: int) -> IncidentInFull:
    """An incident's explanation, timeline and notices."""
    return incident_in_full(daemon, number)
