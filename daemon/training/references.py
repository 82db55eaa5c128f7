"""A reference is frozen, so replacing one is a person's decision."""

import math
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import Connection

from alerts.levels import Level
from alerts.rules.assess import Assessment, assess
from alerts.rules.baselines import AnyBaseline
from alerts.rules.dam.baseline import DamBaseline
from alerts.rules.expected import expected_band
from alerts.rules.verdict import Evidence
from daemon.config.instruments import Instrument
from daemon.cycle.records import stored_model, stored_record
from daemon.errors import UserError
from daemon.history import History
from daemon.store.database import Store
from daemon.store.models import ModelRow, add_model
from daemon.store.references import references_of
from daemon.store.series import all_declarations, series_id
from daemon.training.fits import Task, fit
from daemon.training.recipes import Recipes
from models.durations import YEAR
from models.interface import FitError
from models.record import Record
from models.storage import UnreadableModelError


@dataclass(frozen=True, eq=False)
class Showing:
    """How a reference does on the instrument's last year of readings."""

    model: ModelRow
    assessment: Assessment
    level: Level
    """That the newest reading has under it."""
    figures: dict[str, float]
    """For a dam: bias, rmse, coverage, the irreversible rate, and the least change that it notices."""
    finding: str
    """What was already wrong in the period it learned from, or why it cannot be used."""


def propose(
    store: Store,
    instrument: Instrument,
    who: str,
    why: str,
    now: float,
    start: float = -math.inf,
    end: float = math.inf,
) -> ModelRow:
    with store.read() as connection:
        record, number = stored_record(connection, instrument, start), series_id(connection, instrument.id)
        declared = all_declarations(connection)
    readings = record.readings.before(min(end, now))
    if number is None or not len(readings):
        raise UserError(f"{instrument.id} has no readings to learn from in that period")
    try:
        made = fit(Task("reference", instrument, replace(record, readings=readings)))
    except FitError as error:
        raise UserError(f"{instrument.id}: {error}") from None
    model = ModelRow(
        series_id=number,
        role="reference",
        standing="proposed",
        recipe=Recipes(instrument).of("reference", declared, made.learned_to),
        learned_from=made.learned_from,
        learned_to=made.learned_to,
        fitted_at=now,
        tuned_at=now,
        accepted=False,
        summary=made.summary,
        history=[{"time": now, "what": "proposed", "who": who, "why": why}],
    )
    with store.write() as connection:
        return add_model(connection, model, made.data)


def compare(connection: Connection, instrument: Instrument) -> list[Showing]:
    """The reference in force, and then the proposed one if there is one."""
    record, models = stored_record(connection, instrument), references_of(connection, instrument.id)
    if not len(record.readings):
        raise UserError(f"{instrument.id} has no readings to try a reference on")
    shown = [model for standing in ("in force", "proposed") for model in models if model.standing == standing]
    return [
        _showing(model, *_baseline_of(connection, model, instrument), record, instrument) for model in shown
    ]


def _baseline_of(
    connection: Connection, model: ModelRow, instrument: Instrument
) -> tuple[AnyBaseline | None, str]:
    """With its finding; or None, and why it cannot be used."""
    try:
        baseline: AnyBaseline = stored_model(connection, model.id)
    except UnreadableModelError as error:
        return None, f"It cannot be used: {error}."
    if not Recipes(instrument).can_apply(model.recipe, all_declarations(connection), model.learned_to):
        return None, "It cannot be used: it was fitted on another scale, zero or choice of loads."
    return baseline, baseline.first_day_finding.text if baseline.first_day_finding else ""


def _showing(
    model: ModelRow, baseline: AnyBaseline | None, finding: str, record: Record, instrument: Instrument
) -> Showing:
    readings = record.readings
    first = int(readings.times.searchsorted(readings.times[-1] - YEAR))
    band = expected_band(baseline, record.loads, readings.times)
    assessment = assess(Evidence(record, band, instrument.unit, first), instrument, baseline)
    figures = {"share_unseen": float(np.mean(readings.times[first:] > model.learned_to))}
    if agreement := History.assessed(assessment, instrument).agreement:
        figures |= {"bias": agreement.bias, "rmse": agreement.rmse, "coverage": agreement.in_band}
    if isinstance(baseline, DamBaseline):
        if rate := baseline.reference.irreversible_rate:
            figures |= {"irreversible_rate_a_year": rate[0], "irreversible_rate_error": rate[1]}
        figures |= baseline.sensitivity(instrument.dam, record.loads)
    level = Level(assessment.levels[-1]) if baseline else Level.UNKNOWN
    return Showing(model, assessment, level, figures, finding)
