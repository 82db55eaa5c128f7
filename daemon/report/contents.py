"""What a report says, gathered from the store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from alerts.incidents.incident import Incident
from alerts.levels import Level
from daemon.config.instruments import Instrument
from daemon.config.schema import Config
from daemon.declarations import retired_names
from daemon.history import Agreement, History, Period
from daemon.overview import rank_of
from daemon.report.behaviour import Creep, Drift, creep_of, drift_of, sketch_of
from daemon.report.completeness import PACE_READINGS, Completeness, completeness_of
from daemon.store.incidents import incidents_between, timeline
from daemon.store.models import ModelRow, find_models
from daemon.store.series import all_declarations, all_series, current_roster

PLOTS = 12


@dataclass(frozen=True)
class Request:
    start: float
    end: float
    groups: tuple[str, ...] = ()
    """Only these groups of instruments; all of them when empty."""
    plots: int = PLOTS


@dataclass(frozen=True)
class Episode:
    """An incident as the period saw it, whatever has happened since."""

    number: int
    worst: Incident
    last: Incident
    note: str
    """The last thing that a person wrote on it."""


@dataclass(frozen=True)
class Entry:
    instrument: Instrument
    level: Level
    """The worst in the period. Never normal for one that was silent at the end."""
    completeness: Completeness
    drift: Drift | None
    creep: Creep | None
    agreement: Agreement | None
    reference: ModelRow | None
    forecaster: ModelRow | None
    problem: str
    sketch: str

    @property
    def urgency(self) -> tuple[float, float]:
        return rank_of(self.level), self.drift.strength if self.drift else 0


@dataclass(frozen=True)
class Contents:
    request: Request
    entries: list[Entry]
    """Worst first, as are the episodes."""
    loads: list[Completeness]
    episodes: list[Episode]
    plotted: list[tuple[Entry, History]]


def gather(connection: Connection, config: Config, request: Request) -> Contents:
    start, end = request.start, request.end
    period, series, declared = (
        Period(connection, start, end),
        all_series(connection),
        all_declarations(connection),
    )
    roster = current_roster(connection, config).without(retired_names(declared, start))
    instruments = [i for i in roster.instruments.values() if not request.groups or i.group in request.groups]
    episodes = sorted(
        _episodes(connection, request), key=lambda e: (-e.worst.level, e.worst.category == "data")
    )
    raised = {
        name: episode.worst.level
        for episode in reversed(episodes)
        if episode.worst.category == "structure" and episode.worst.topic != "group"
        for name in episode.worst.members
    }
    models = {(m.series_id, m.role): m for m in find_models(connection, standing="in force")}

    def completeness(name: str) -> Completeness:
        until = min([end, *(each.start for each in declared.get(name, ()) if each.kind == "retire")])
        readings = period.readings(roster.gauge(name), PACE_READINGS).before(until)
        return completeness_of(name, readings, start, until)

    def entry(instrument: Instrument) -> Entry:
        """Histories are let go as they are summed up, so that memory does not grow with the site."""
        history, came = period.history(instrument), completeness(instrument.id)
        number = series[instrument.id].id if instrument.id in series else 0
        level = max(
            Level(history.levels.max(initial=Level.UNKNOWN)), raised.get(instrument.id, Level.UNKNOWN)
        )
        return Entry(
            instrument,
            Level.UNKNOWN if level == Level.NORMAL and came.silent else level,
            came,
            drift_of(history),
            creep_of(history),
            history.agreement,
            models.get((number, "reference")),
            models.get((number, "forecaster")),
            history.problem,
            sketch_of(history.readings, start, end),
        )

    entries = sorted(map(entry, instruments), key=lambda each: each.urgency, reverse=True)
    plotted = [each for each in entries if each.completeness.received][: request.plots]
    loads = [completeness(name) for name in _loads_of(instruments) if name in roster.loads]
    return Contents(request, entries, loads, episodes, [(e, period.history(e.instrument)) for e in plotted])


def _loads_of(instruments: Sequence[Instrument]) -> list[str]:
    return sorted({load.id for each in instruments for load in each.loads.named().values()})


def _episodes(connection: Connection, request: Request) -> Iterator[Episode]:
    for incident in incidents_between(connection, request.start, request.end):
        site_wide = incident.group is None and incident.topic == "condition"
        if incident.id is None or (request.groups and incident.group not in request.groups and not site_wide):
            continue
        events = [(time, change) for time, change in timeline(connection, incident.id) if time <= request.end]
        before = sum(time < request.start for time, _ in events)
        states = [change.incident for _, change in events[max(before - 1, 0) :]] or [incident]
        notes = [f"{change.who}: {change.note}" for _, change in events if change.who and change.note]
        worst = max(reversed(states), key=lambda state: (state.level, bool(state.findings)))
        yield Episode(incident.id, worst, states[-1], notes[-1] if notes else "")
