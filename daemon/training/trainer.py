"""Run the fits that are due, and store what comes of them."""

import logging
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import Protocol

from sqlalchemy import Connection

from daemon.config.instruments import LoadChoice
from daemon.config.schema import Config
from daemon.cycle.records import stored_loads, stored_series
from daemon.store.database import Store
from daemon.store.jobs import Job, get_job, put_job
from daemon.store.models import ModelRow, add_model, find_models, model_data
from daemon.training.cluster import ClusterError
from daemon.training.fits import UNSEEN_READINGS, Fit, Task
from daemon.training.plan import Order, due_orders
from daemon.training.recipes import Recipes
from models.durations import DAY, say_duration
from models.interface import FEWEST_READINGS, FitError
from models.record import Loads, Record, Series

log = logging.getLogger(__name__)

_FEWEST_FOR_A_SLOPE = 24
_KEPT_FROM_A_FIRST_REFERENCE = 90 * DAY


class Pool(Protocol):
    @property
    def count(self) -> int: ...

    def submit(self, task: Task) -> "Future[Fit]": ...

    def release(self) -> None: ...


class NotYetError(Exception):
    """There is too little to learn from so far. That is no failure."""


class Trainer:
    def __init__(self, config: Config, store: Store, clock: Callable[[], float], workers: Pool) -> None:
        self._config, self._store, self._clock, self._workers = config, store, clock, workers

    def train(
        self, stopping: Callable[[], bool] = bool, progress: Callable[[int, int], None] = lambda *_: None
    ) -> int:
        """Gives how many fits were made. Records are read only as workers come free."""
        with self._store.read() as connection:
            orders = due_orders(connection, self._config, self._clock())
        waiting, fitted = orders[::-1], 0
        running: dict[Future[Fit], Order] = {}
        loads: dict[LoadChoice, Loads] = {}
        try:
            _ = self._workers.count  # it asks a cluster, whose loss then shows even with no fit due
            while (waiting or running) and not stopping():
                while waiting and len(running) <= self._workers.count and not stopping():
                    order = waiting.pop()
                    try:
                        running[self._workers.submit(self._task(order, loads))] = order
                    except NotYetError as reason:
                        self._note(self._job(order, waiting=str(reason)))
                for future in wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done:
                    if not stopping():
                        fitted += self._finish(running.pop(future), future)
                progress(len(orders) - len(waiting) - len(running), len(orders))
        except ClusterError as error:
            self._note_cluster_lost(str(error))
            return fitted
        finally:
            self._workers.release()
        if not stopping():
            with self._store.write() as connection:
                put_job(connection, Job("train").succeeded(self._clock()))
        return fitted

    def _task(self, order: Order, loads: dict[LoadChoice, Loads]) -> Task:
        instrument, former = order.instrument, order.former
        with self._store.read() as connection:
            readings = stored_series(connection, instrument, order.declared).through(self._clock())
            if instrument.loads not in loads:
                loads[instrument.loads] = stored_loads(connection, instrument.loads, order.declared)
            incumbent = model_data(connection, former.id) if former and order.challenge else None
        if former and order.same_period:
            readings = readings.since(former.learned_from).through(former.learned_to)
        self._require_enough(order, readings)
        is_first = former is None and order.standing == "in force"
        if is_first and (instrument.structure, order.role) == ("dam", "reference"):
            readings = self._without_the_newest(readings)
        settings = None if former is None or order.search else former.summary["settings"]
        record = Record(readings, loads[instrument.loads], instrument.structure)
        return Task(order.role, instrument, record, settings, incumbent)

    def _without_the_newest(self, readings: Series) -> Series:
        """A first reference would take a recent step for normal. Kept from it, it shows it."""
        spare = readings.times[-1] - readings.times[0] - self._config.training.first_reference_after
        learned = readings.through(readings.times[-1] - min(_KEPT_FROM_A_FIRST_REFERENCE, spare / 2))
        return readings[: max(len(learned), FEWEST_READINGS)]

    def _require_enough(self, order: Order, readings: Series) -> None:
        kind, former = (order.instrument.structure, order.role), order.former
        fewest = _FEWEST_FOR_A_SLOPE if kind == ("slope", "reference") else FEWEST_READINGS
        if len(readings) < fewest:
            raise NotYetError(f"it has {len(readings)} of the {fewest} readings that one needs")
        span, needed = readings.times[-1] - readings.times[0], self._config.training.first_reference_after
        if kind == ("dam", "reference") and former is None and span < needed:
            raise NotYetError(f"it has {say_duration(span)} of the {say_duration(needed)} that one needs")
        if former and order.challenge and (readings.times > former.learned_to).sum() <= UNSEEN_READINGS:
            raise NotYetError("too few new readings to try a new one on")

    def _finish(self, order: Order, future: "Future[Fit]") -> bool:
        now = self._clock()
        try:
            fit = future.result()
        except ClusterError:
            raise  # no fault of this instrument's, whose fit stays due
        except Exception as error:
            cause = _cause(error, self._config.training.timeout)
            log.warning("The %s of %s could not be fitted: %s", order.role, order.instrument.id, cause)
            self._note(self._job(order).failed(cause, now))
            return False
        job = self._job(order, **({"tuned_at": now} if order.search else {})).succeeded(now)
        with self._store.write() as connection:
            model = self._keep(connection, order, fit, job.state.get("tuned_at", now), now)
            repaired = {"repaired": model.id} if order.former and not order.challenge else {}
            put_job(connection, replace(job, state=job.state | repaired))
            if (rounds := get_job(connection, "train")).failures:
                put_job(connection, rounds.succeeded(now))  # the cluster is back, and a round can be long
        log.info("Fitted the %s of %s (%s): %s", order.role, order.instrument.id, order.why, model.standing)
        return True

    def _keep(self, connection: Connection, order: Order, fit: Fit, tuned_at: float, now: float) -> ModelRow:
        standing, former = order.standing if fit.takes_over else "declined", order.former
        current = find_models(connection, series_id=order.series.id, role=order.role, standing="in force")
        if standing == "in force" and [each.id for each in current] != ([former.id] if former else []):
            standing = "proposed"  # a person has chosen a reference meanwhile
        model = ModelRow(
            series_id=order.series.id,
            role=order.role,
            standing=standing,
            recipe=Recipes(order.instrument).of(order.role, order.declared, fit.learned_to),
            learned_from=fit.learned_from,
            learned_to=fit.learned_to,
            fitted_at=now,
            tuned_at=tuned_at,
            accepted=standing == "in force" and bool(former and former.accepted),
            summary=fit.summary | ({"trial": fit.trial} if fit.trial else {}),
            history=[{"time": now, "what": "fitted", "who": "crestwatch", "why": order.why}],
        )
        return add_model(connection, model, fit.data)

    def _job(self, order: Order, **state: object) -> Job:
        """The job, with a note of the rows and settings that this try was made on."""
        tried = {"revision": order.series.revision, "recipe": order.recipe, "waiting": ""}
        job = replace(order.job, state=order.job.state | tried | state)
        return replace(job, failures=0, error=None, tried_at=self._clock()) if state.get("waiting") else job

    def _note_cluster_lost(self, cause: str) -> None:
        with self._store.write() as connection:
            rounds = get_job(connection, "train")
            put_job(connection, rounds.failed(cause, self._clock()))
        if cause != rounds.error:
            log.warning("The training cluster cannot be used: %s", cause)

    def _note(self, job: Job) -> None:
        with self._store.write() as connection:
            put_job(connection, job)


def _cause(error: Exception, timeout: float) -> str:
    if isinstance(error, TimeoutError):
        return f"it took longer than training.timeout ({say_duration(timeout)})"
    return str(error).rstrip(".") if isinstance(error, FitError) else f"its worker failed with {error!r}"
