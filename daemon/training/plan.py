"""Which fits are due. It follows from what is stored, so time spent switched off costs one fit, not many."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection

from daemon.config.instruments import Instrument
from daemon.config.roster import roster_of
from daemon.config.schema import Config
from daemon.declarations import retired_names
from daemon.store.jobs import Job, all_jobs
from daemon.store.models import ModelRow, Role, Standing, find_models
from daemon.store.series import SeriesRow, all_declarations, all_series
from daemon.store.statuses import all_statuses
from models.durations import HOUR

RETRY_AFTER = HOUR


@dataclass(frozen=True)
class Order:
    role: Role
    instrument: Instrument
    series: SeriesRow
    job: Job
    why: str
    standing: Standing = "in force"
    former: ModelRow | None = None
    """The forecaster to beat, or the unreadable reference whose period is to be used again."""
    search: bool = True


def recipe_of(instrument: Instrument, role: Role) -> str:
    """The settings that a model cannot outlive."""
    keys = {
        "structure",
        "scale",
        "offset",
        "loads",
        *(["reference"] if role == "reference" else ["model", "horizon"]),
    }
    return instrument.model_dump_json(include=keys, exclude_defaults=True)


def due_orders(connection: Connection, config: Config, now: float) -> list[Order]:
    """Missing references first: until they exist, only the limits watch."""
    return sorted(
        _orders(connection, config, now), key=lambda o: (o.standing != "in force", o.role != "reference")
    )


def _orders(connection: Connection, config: Config, now: float) -> Iterator[Order]:
    series, statuses, schedule = all_series(connection), all_statuses(connection), config.schedule
    roster = roster_of(config, series).without(retired_names(all_declarations(connection), now))
    in_force = {
        (model.series_id, model.role): model for model in find_models(connection, standing="in force")
    }
    jobs = {(job.kind, job.name): job for job in all_jobs(connection, "reference", "forecaster")}
    roles: tuple[Role, ...] = ("reference", "forecaster")
    for name, instrument in roster.instruments.items():
        # A status shows that the instrument's history has finished loading.
        if name not in statuses or any(
            load.id in series and load.id not in statuses for load in instrument.loads.named().values()
        ):
            continue
        row = series[name]
        for role in roles:
            job, model = jobs.get((role, name), Job(role, name)), in_force.get((row.id, role))
            recipe = recipe_of(instrument, role)
            if (
                job.failures
                and job.state.get("recipe") == recipe
                and not job.is_due(min(RETRY_AFTER, schedule.retrain), now)
            ):
                continue
            grown = (
                job.state.get("revision") != row.revision or job.state.get("recipe") != recipe or job.failures
            )
            if model is None:
                if grown:
                    yield Order(role, instrument, row, job, "the first")
            elif model.id in statuses[name].unreadable:
                if abs(now - model.fitted_at) >= RETRY_AFTER or job.state.get("repaired") != model.id:
                    yield Order(role, instrument, row, job, "the stored one could not be used", former=model)
            elif model.recipe != recipe:
                if grown:
                    yield Order(role, instrument, row, job, "its settings changed", former=model)
            elif role == "reference":
                if grown and abs(now - job.state.get("tuned_at", math.inf)) >= schedule.propose:
                    yield Order(role, instrument, row, job, "on schedule", "proposed")
            elif grown and job.is_due(schedule.retrain, now):
                search = abs(now - job.state.get("tuned_at", model.tuned_at)) >= schedule.retune
                yield Order(role, instrument, row, job, "on schedule", former=model, search=search)
