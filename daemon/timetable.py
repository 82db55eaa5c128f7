"""Run the monitor's steps, each at its own pace, for as long as one config is in force."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from alerts.channels.heartbeat import ping
from alerts.channels.interface import DeliveryError
from daemon.config.schema import Config
from daemon.health import problems
from daemon.monitor import Monitor
from daemon.store.database import Store, TakenBackError
from daemon.store.jobs import get_job
from daemon.systemd import notify
from models.durations import MINUTE

log = logging.getLogger(__name__)

_OUTBOX_TICK = 1.0
_OUTAGE_TICK = 10.0
_HEARTBEAT_TIMEOUT = 15.0
_TIME_TO_FINISH = 2.0


class Timetable:
    """Steps only tick. Whether a retrain, a retune or a digest is due is read from the store."""

    def __init__(
        self, config: Config, store: Store, clock: Callable[[], float], may_watch: Callable[[], bool]
    ) -> None:
        self._store, self._may_watch = store.lend(), may_watch
        self.monitor = Monitor(config, self._store, clock)
        self._assessed_at: float | None = None
        steps = self._steps()
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(len(steps))},
            job_defaults={"coalesce": True, "max_instances": 1, "misfire_grace_time": None},
        )
        for name, (every, step) in steps.items():
            trigger = _FromNow(seconds=every, timezone=UTC)
            self._scheduler.add_job(self._run, trigger, (name, step), next_run_time=datetime.now(UTC))

    def take_over_from(self, former: "Timetable") -> None:
        """People who were told that monitoring is down must hear that it is back, and not before it is."""
        self.monitor.outage.take_over_from(former.monitor.outage, self._steps())

    def start(self) -> None:
        self._scheduler.start()

    def follow_the_clock(self) -> None:
        """APScheduler waits for a time of day, so a clock set back an hour would stop it for an hour."""
        now = datetime.now(UTC)
        for job in self._scheduler.get_jobs():
            if job.next_run_time - now > 1.5 * job.trigger.interval:
                job.modify(next_run_time=now)

    def stop(self) -> None:
        """A step that is slow to end, such as a hung poll, is left behind and can write no more."""
        self.monitor.stopping.set()
        ending = threading.Thread(target=self._scheduler.shutdown, daemon=True)
        ending.start()
        ending.join(_TIME_TO_FINISH)
        self.monitor.close()
        self._store.take_back()

    def _steps(self) -> dict[str, tuple[float, Callable[[], object]]]:
        monitor, schedule = self.monitor, self.monitor.config.schedule
        tick = min(schedule.poll, MINUTE)
        return {
            **{
                f"poll {poller.name}": (schedule.poll, partial(monitor.poll_and_assess, poller))
                for poller in monitor.pollers
            },
            "watch": (tick, self._watch),
            "train": (min(tick, schedule.retrain), monitor.train),
            "deliver": (_OUTBOX_TICK, monitor.courier.dispatch),
            "tell of outage": (_OUTAGE_TICK, lambda: monitor.outage.tell(monitor.clock())),
            "heartbeat": (tick, self._beat),
            "watchdog": (tick, self._vouch_for_a_long_assessment),
        }

    def _run(self, name: str, step: Callable[[], object]) -> None:
        with self.monitor.minding(name), suppress(TakenBackError):
            step()

    def _watch(self) -> None:
        try:
            if self._may_watch():
                self.monitor.assess()
                self.monitor.keep_house()
        finally:
            # After a failure too: a restart mends no full disk, and would put off telling people of it.
            notify(WATCHDOG=1)

    def _vouch_for_a_long_assessment(self) -> None:
        """Years of history can keep `_watch` busy for longer than the watchdog waits, pass after pass."""
        with self._store.read() as connection:
            former, self._assessed_at = self._assessed_at, get_job(connection, "assess").succeeded_at
        if self._assessed_at != former:
            notify(WATCHDOG=1)

    def _beat(self) -> None:
        monitor = self.monitor
        url = monitor.config.notices.heartbeat
        if url and not problems(monitor.config, self._store, monitor.clock(), monitor.outage.cause):
            try:
                ping(url.get_secret_value(), _HEARTBEAT_TIMEOUT)
            except DeliveryError as error:
                log.warning("The heartbeat did not get through: %s", error)


class _FromNow(IntervalTrigger):  # type: ignore[misc]
    """APScheduler's own lists every tick that it missed: a billion, when a clock leaps from 1970."""

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        after: datetime = now + self.interval
        return after
