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
from daemon.store.jobs import Job, put_job
from daemon.store.models import ModelRow, add_model, ids_in_force, model_data
from daemon.store.series import all_declarations
from daemon.training.fits import UNSEEN_READINGS, Fit, Task
from daemon.training.plan import Order, due_orders, recipe_of
from models.durations import say_duration
from models.interface import FEWEST_READINGS, FitError
from models.record import Loads, Record

log = logging.getLogger(__name__)


class Pool(Protocol):
    count: int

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
        finally:
            self._workers.release()
        if not stopping():
            with self._store.write() as connection:
                put_job(connection, Job("train").succeeded(self._clock()))
        return fitted

    def _task(self, order: Order, loads: dict[LoadChoice, Loads]) -> Task:
        instrument, former = order.instrument, order.former
        with self._store.read() as connection:
            declared = all_declarations(connection)
            readings = stored_series(connection, instrument, declared).through(self._clock())
            if instrument.loads not in loads:
                loads[instrument.loads] = stored_loads(connection, instrument.loads, declared)
            challenge = former is not None and order.role == "forecaster" and order.why == "on schedule"
            incumbent = model_data(connection, former.id) if former and challenge else None
        if former and order.role == "reference":
            # The same period again, or what has happened since would be learned as normal.
            readings = readings.since(former.learned_from).through(former.learned_to)
        if len(readings) < FEWEST_READINGS:
            raise NotYetError(f"it has {len(readings)} of the {FEWEST_READINGS} readings that a model needs")
        span, needed = readings.times[-1] - readings.times[0], self._config.training.first_reference_after
        if order.role == "reference" and instrument.structure == "dam" and former is None and span < needed:
            raise NotYetError(
                f"it has {say_duration(span)} of the {say_duration(needed)} of history that one needs"
            )
        if (
            former
            and challenge
            and len(readings) - len(readings.through(former.learned_to)) <= UNSEEN_READINGS
        ):
            raise NotYetError("too few new readings to try a new one on")
        settings = None if former is None or order.search else former.summary["settings"]
        shared = loads[instrument.loads]
        record = Record(readings, replace(shared), instrument.structure)
        return Task(order.role, instrument, record, settings, incumbent)

    def _finish(self, order: Order, future: "Future[Fit]") -> bool:
        now = self._clock()
        try:
            fit = future.result()
        except Exception as error:
            cause = _cause(error, self._config.training.timeout)
            log.warning("The %s of %s could not be fitted: %s", order.role, order.instrument.id, cause)
            self._note(self._job(order).failed(cause, now))
            return False
        job = self._job(order, **({"tuned_at": now} if order.search else {})).succeeded(now)
        with self._store.write() as connection:
            model = self._keep(connection, order, fit, job.state.get("tuned_at", now), now)
            repaired = {"repaired": model.id} if order.former and order.why != "on schedule" else {}
            put_job(connection, replace(job, state=job.state | repaired))
        log.info("Fitted the %s of %s (%s): %s", order.role, order.instrument.id, order.why, model.standing)
        return True

    def _keep(self, connection: Connection, order: Order, fit: Fit, tuned_at: float, now: float) -> ModelRow:
        standing, former = order.standing if fit.takes_over else "declined", order.former
        current = ids_in_force(connection).get((order.series.id, order.role), (None,))[0]
        if standing == "in force" and current != (former.id if former else None):
            standing = (
                "proposed" if order.role == "reference" else "declined"
            )  # a person has chosen meanwhile
        model = ModelRow(
            series_id=order.series.id,
            role=order.role,
            standing=standing,
            recipe=recipe_of(order.instrument, order.role),
            learned_from=fit.learned_from,
            learned_to=fit.learned_to,
            fitted_at=now,
            tuned_at=tuned_at,
            accepted=bool(former and former.accepted),
            summary=fit.summary | ({"trial": fit.trial} if fit.trial else {}),
            history=[{"time": now, "what": "fitted", "who": "crestwatch", "why": order.why}],
        )
        return add_model(connection, model, fit.data)

    def _job(self, order: Order, **state: object) -> Job:
        """The job, with a note of the rows and settings that this try was made on."""
        tried = {
            "revision": order.series.revision,
            "recipe": recipe_of(order.instrument, order.role),
            "waiting": "",
        }
        job = replace(order.job, state=order.job.state | tried | state)
        return replace(job, failures=0, error=None, tried_at=self._clock()) if state.get("waiting") else job

    def _note(self, job: Job) -> None:
        with self._store.write() as connection:
            put_job(connection, job)


def _cause(error: Exception, timeout: float) -> str:
    if isinstance(error, TimeoutError):
        return f"it took longer than training.timeout ({say_duration(timeout)})"
    return str(error).rstrip(".") if isinstance(error, FitError) else f"its worker failed with {error!r}"
