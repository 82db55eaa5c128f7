"""A fit is a pure function from a task to stored bytes, so any executor can run it, even twice."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from alerts.rules.baselines import fit_baseline
from alerts.rules.forecast import Lookout, fit_lookout
from daemon.config.instruments import Instrument
from models.catalogue import load_fitted, model_for
from models.interface import Summary
from models.record import Record
from models.storage import save

if TYPE_CHECKING:  # a worker need not load the store
    from daemon.store.models import Role

LACKING = "loads_lacking"
"""The key, in a reference's summary, of the roles of the loads that began too late for it."""
UNSEEN_READINGS = 12
"""A retrained forecaster is kept from this many of the newest readings, to be tried on them."""


@dataclass(frozen=True, eq=False)
class Task:
    role: "Role"
    instrument: Instrument
    record: Record
    settings: dict[str, Any] | None = None
    """Those of the forecaster in force, for a refit without a search."""
    incumbent: bytes | None = None


@dataclass(frozen=True)
class Fit:
    data: bytes
    summary: dict[str, Any]
    learned_from: float
    learned_to: float
    trial: dict[str, float] = field(default_factory=dict)
    """Its error and the incumbent's on readings that neither has seen."""

    @property
    def takes_over(self) -> bool:
        return not self.trial or self.trial["rmse"] <= self.trial["incumbent_rmse"]


def fit(task: Task) -> Fit:
    instrument, record = task.instrument, task.record
    if task.role == "reference":
        baseline = fit_baseline(record, model_for(instrument.reference))
        made = _fit_of(baseline, baseline.summary, record)
        return replace(made, summary=made.summary | {LACKING: _loads_lacking(task)})
    unseen = record.readings[-UNSEEN_READINGS:]
    learned = record.before(unseen.times[0]) if task.incumbent else record
    lookout = fit_lookout(learned, model_for(instrument.model), instrument, task.settings)
    trial = {}
    if task.incumbent:
        trial = {
            "rmse": _error(lookout, record),
            "incumbent_rmse": _error(load_fitted(task.incumbent), record),
        }
    return _fit_of(lookout, lookout.forecaster.summary, learned, trial)


def _loads_lacking(task: Task) -> list[str]:
    loads, middle = task.record.loads, task.record.readings.times[[0, -1]].mean()
    return [role for role in task.instrument.loads.named() if not len(getattr(loads, role).through(middle))]


def _error(lookout: Lookout, record: Record) -> float:
    """A model that can predict none of the readings loses to any that can."""
    unseen = record.readings[-UNSEEN_READINGS:]
    errors = lookout.forecaster.next_reading(record, unseen.times).predicted - unseen.values
    known = errors[np.isfinite(errors)]
    return float(np.sqrt(np.mean(known**2))) if len(known) else float(np.finfo(np.float32).max)


def _fit_of(fitted: object, summary: Summary, record: Record, trial: dict[str, float] | None = None) -> Fit:
    # JSON has no NaN, and PostgreSQL holds us to that.
    plain = json.loads(json.dumps(asdict(summary), default=float), parse_constant=lambda _: None)
    times = record.readings.times
    return Fit(save(fitted), plain, float(times[0]), float(times[-1]), trial or {})
