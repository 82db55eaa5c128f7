"""Which fits are due. It follows from what is stored, so time spent switched off costs one fit, not many."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from alerts.levels import Level
from daemon.config.instruments import Instrument
from daemon.config.roster import roster_of
from daemon.config.schema import Config
from daemon.declarations import Declarations, retired_names
from daemon.store.incidents import open_incidents
from daemon.store.jobs import Job, all_jobs
from daemon.store.models import ROLES, ModelRow, Role, Standing, find_models
from daemon.store.series import SeriesRow, all_declarations, all_series
from daemon.store.statuses import all_statuses
from daemon.training.late_loads import LateLoads
from daemon.training.recipes import Recipes
from models.durations import HOUR, YEAR

RETRY_AFTER = HOUR


@dataclass(frozen=True)
class Order:
    role: Role
    instrument: Instrument
    series: SeriesRow
    job: Job
    declared: Declarations
    recipe: str
    why: str
    standing: Standing = "in force"
    former: ModelRow | None = None
    """The model in force that it is to replace."""
    same_period: bool = False
    """Learn from the former's period, or what has happened since would be learned as normal."""
    challenge: bool = False
    """Replace the former only if no worse on readings that neither has seen."""
    search: bool = True


def due_orders(connection: Connection, config: Config, now: float) -> list[Order]:
    """Missing references first: until they exist, only the limits watch."""
    return sorted(
        _orders(connection, config, now), key=lambda o: (o.standing != "in force", o.role != "reference")
    )


def _orders(connection: Connection, config: Config, now: float) -> Iterator[Order]:
    series, statuses, declared = (
        all_series(connection),
        all_statuses(connection),
        all_declarations(connection),
    )
    roster = roster_of(config, series).without(retired_names(declared, now))
    in_force = {
        (model.series_id, model.role): model for model in find_models(connection, standing="in force")
    }
    jobs = {(job.kind, job.name): job for job in all_jobs(connection, *ROLES)}
    troubled = {
        name for each in open_incidents(connection) if each.category == "structure" for name in each.members
    }
    schedule, late = config.schedule, LateLoads(connection, series, declared)
    for name, instrument in roster.instruments.items():
        recipes = Recipes(instrument)
        # A status shows that a series has finished loading its history.
        if name not in statuses or any(each in series and each not in statuses for each in recipes.series):
            continue
        row, status = series[name], statuses[name]
        for role in ROLES:
            job, model = jobs.get((role, name), Job(role, name)), in_force.get((row.id, role))
            wanted = recipes.of(role, declared, math.inf)
            same_settings = job.state.get("recipe") == wanted
            if job.failures and same_settings and not job.is_due(min(RETRY_AFTER, schedule.retrain), now):
                continue
            nothing_new = same_settings and job.state.get("revision") == row.revision and not job.failures
            order = partial(Order, role, instrument, row, job, declared, wanted)
            if model and model.id in status.unreadable:
                if job.state.get("repaired") != model.id or job.is_due(RETRY_AFTER, now):
                    yield order(
                        "the stored one could not be used", former=model, same_period=role == "reference"
                    )
            elif model and (
                (changed := _is_outdated(model, recipes, declared)) or late.have_arrived(instrument, model)
            ):
                if not (job.state.get("waiting") and nothing_new):
                    why = "its settings changed" if changed else "the history of a load has arrived"
                    yield order(why, former=model, same_period=role == "reference")
            elif nothing_new:
                continue
            elif model is None:
                yield order("the first")
            elif role == "forecaster":
                if job.is_due(schedule.retrain, now):
                    search = abs(now - job.state.get("tuned_at", model.tuned_at)) >= schedule.retune
                    yield order("on schedule", former=model, challenge=True, search=search)
            elif instrument.structure == "slope" and _has_outgrown(model, row):
                if status.level == Level.NORMAL and name not in troubled:
                    yield order("its quiet history has doubled", former=model)
            elif abs(now - job.state.get("tuned_at", model.tuned_at)) >= schedule.propose:
                yield order("on schedule", "proposed")


def _is_outdated(model: ModelRow, recipes: Recipes, declared: Declarations) -> bool:
    return model.recipe != recipes.of(model.role, declared, model.learned_to)


def _has_outgrown(model: ModelRow, row: SeriesRow) -> bool:
    """A slope cannot wait a year for its rules, so its reference is provisional until it has seen one."""
    learned = model.learned_to - model.learned_from
    return (
        not model.accepted and learned < YEAR and (row.last_time or 0.0) - model.learned_from >= 2 * learned
    )
