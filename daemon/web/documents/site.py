"""The site and its instruments as they stand now."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from fastapi import HTTPException

from alerts.levels import Level
from daemon.cycle.observations import finite
from daemon.overview import InstrumentView, Overview, overview_of
from daemon.store.incidents import incidents_between
from daemon.store.models import ModelRow
from daemon.store.series import all_series
from daemon.web.documents.incidents import IncidentBrief, brief_of
from daemon.web.served import Daemon
from models.durations import DAY, YEAR

RECENT = 7 * DAY

Pointer = Literal["neighbours agree", "load in doubt", "gauge fault", "alone", "undecided"]


@dataclass(frozen=True)
class InstrumentBrief:
    """`observed` is its newest reading, however old. `pointer` helps to tell instrument from structure."""

    name: str
    structure: str
    group: str | None
    unit: str
    level: str
    reporting: bool
    remark: str
    pointer: Pointer | None
    time: float | None
    observed: float | None
    expected: float | None
    lower: float | None
    upper: float | None
    velocity: float | None


@dataclass(frozen=True)
class LoadBrief:
    name: str
    reporting: bool
    time: float | None
    observed: float | None


@dataclass(frozen=True)
class Site:
    """Worst first. `ended` has the last week's incidents; `proposals` names instruments."""

    name: str
    timezone: str
    assessed_at: float | None
    stalled: bool
    counts: dict[str, int]
    instruments: list[InstrumentBrief]
    loads: list[LoadBrief]
    incidents: list[IncidentBrief]
    ended: list[IncidentBrief]
    proposals: list[str]


@dataclass(frozen=True)
class ModelBrief:
    id: int
    role: str
    standing: str
    name: str
    learned_from: float
    learned_to: float
    accepted: bool
    error: float | None
    notes: list[str]
    decisions: list[dict[str, Any]]


@dataclass(frozen=True)
class InstrumentInFull:
    """`incidents` are those open in the last year. `pace` is the usual time between its readings."""

    instrument: InstrumentBrief
    pace: float | None
    measures: dict[str, float]
    limits: dict[str, tuple[float | None, float | None]]
    rate_limits: dict[str, float]
    neighbours: list[InstrumentBrief]
    incidents: list[IncidentBrief]
    models: list[ModelBrief]
    has_proposal: bool


def site_of(daemon: Daemon) -> Site:
    site, now = daemon.config.site, daemon.clock()
    with daemon.store.read() as connection:
        overview = overview_of(connection, daemon.config, now, with_models=False)
        recent = incidents_between(connection, now - RECENT, now)
        series = all_series(connection) if overview.proposals else {}
    proposed = {model.series_id for model in overview.proposals}
    return Site(
        name=site.name,
        timezone=site.timezone,
        assessed_at=overview.assessed_at,
        stalled=overview.stalled,
        counts=overview.counts,
        instruments=_briefs(overview.instruments, overview),
        loads=[
            LoadBrief(name, not (status.time is None or status.is_overdue(now)), status.time, status.observed)
            for name, status in sorted(overview.loads.items())
        ],
        incidents=[brief_of(each, site.timezone, now) for each in overview.incidents],
        ended=[brief_of(each, site.timezone, now) for each in recent if each.closed is not None],
        proposals=[
            v.name for v in overview.instruments if v.name in series and series[v.name].id in proposed
        ],
    )


def instrument_in_full(daemon: Daemon, name: str) -> InstrumentInFull:
    now, zone = daemon.clock(), daemon.config.site.timezone
    with daemon.store.read() as connection:
        overview = overview_of(connection, daemon.config, now, around=name)
        view = next((view for view in overview.instruments if view.name == name), None)
        if view is None:
            daemon.instrument(connection, name)
            raise HTTPException(404, f"{name} is retired")
        past = incidents_between(connection, now - YEAR, now, name)
    settings, reference = view.settings, view.models.get("reference")
    others = [v for v in overview.instruments if v.settings.group == settings.group and v is not view]
    own, *neighbours = _briefs([view, *(others if settings.group else [])], overview)
    incidents = [*view.incidents, *(each for each in past if each.closed is not None)]
    return InstrumentInFull(
        instrument=own,
        pace=view.status.pace,
        measures=view.status.measures,
        limits={level: (finite(low), finite(high)) for level, (low, high) in settings.limits.items()},
        rate_limits={str(level): rate for level, rate in settings.rate_limits.items()},
        neighbours=neighbours,
        incidents=[brief_of(each, zone, now) for each in incidents],
        models=[model_brief(model) for model in view.models.values()],
        has_proposal=any(reference and p.series_id == reference.series_id for p in overview.proposals),
    )


def model_brief(model: ModelRow) -> ModelBrief:
    return ModelBrief(
        id=model.id,
        role=model.role,
        standing=model.standing,
        name=model.summary["name"],
        learned_from=model.learned_from,
        learned_to=model.learned_to,
        accepted=model.accepted,
        error=model.summary["scores"].get("rmse"),
        notes=list(model.summary["notes"]),
        decisions=model.history,
    )


def _briefs(views: list[InstrumentView], overview: Overview) -> list[InstrumentBrief]:
    levels = Counter((view.settings.group, view.level) for view in overview.instruments)
    doubted = {name for each in overview.incidents if each.category == "data" for name in each.members}
    return [
        InstrumentBrief(
            name=view.name,
            structure=view.settings.structure,
            group=view.settings.group,
            unit=view.settings.unit,
            level=str(view.level),
            reporting=view.reporting,
            remark=view.remark,
            pointer=_pointer(view, levels, doubted),
            time=view.status.time,
            observed=view.status.observed,
            expected=view.status.expected,
            lower=view.status.lower,
            upper=view.status.upper,
            velocity=view.status.measures.get("velocity"),
        )
        for view in views
    ]


def _pointer(
    view: InstrumentView, levels: Counter[tuple[str | None, Level]], doubted: set[str]
) -> Pointer | None:
    if view.level <= Level.NORMAL:
        return "gauge fault" if view.status.faults else None
    if any(load.id in doubted for load in view.settings.loads.named().values()):
        return "load in doubt"
    if any(each.topic == "group" and len(each.members) > 1 for each in view.incidents):
        return "neighbours agree"
    # A gauge that fails while it is moving may have been broken by the movement.
    if any(each.gauge_lost for each in view.incidents):
        return "undecided"
    if view.status.faults:
        return "gauge fault"
    group = view.settings.group
    raised = sum(levels[group, level] for level in Level if level > Level.NORMAL)
    return "alone" if group and raised == 1 and levels[group, Level.NORMAL] else "undecided"
