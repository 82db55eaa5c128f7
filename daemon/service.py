"""The running daemon: the schedule, the web server and the signals."""

import logging
import signal
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from alerts.channels.heartbeat import ping
from alerts.channels.interface import DeliveryError
from daemon.config.schema import Config
from daemon.health import problems
from daemon.monitor import Monitor
from daemon.store.database import Store
from daemon.store.lock import AlreadyRunningError, DaemonLock
from daemon.web.server import serving
from models.durations import MINUTE

log = logging.getLogger(__name__)

_OUTBOX_TICK = 1.0
_OUTAGE_TICK = 10.0
_HEARTBEAT_TIMEOUT = 15.0


def serve(config: Config, store: Store, lock: DaemonLock, clock: Callable[[], float] = time.time) -> None:
    """Run until SIGTERM or SIGINT."""
    monitor = Monitor(config, store, clock)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: monitor.stopping.set())
    usurped = threading.Event()

    def watch() -> None:
        try:
            lock.hold()
        except AlreadyRunningError:
            usurped.set()
            monitor.stopping.set()
            return
        monitor.assess()
        monitor.keep_house()

    scheduler = _schedule(monitor, watch)
    with serving(config, store, clock, lambda: monitor.outage.cause):
        scheduler.start()
        log.info("Watching %s; see %s", config.site.name, config.http.link("/"))
        while not monitor.stopping.wait(1):
            _follow_the_clock(scheduler)
        log.info("Stopping")
        scheduler.shutdown(wait=True)
        monitor.close()
    if usurped.is_set():
        raise AlreadyRunningError


def _schedule(monitor: Monitor, watch: Callable[[], None]) -> BackgroundScheduler:
    """Jobs only tick. Whether a retrain, a retune or a digest is due is read from the store."""
    config = monitor.config
    tick = min(config.schedule.poll, MINUTE)
    steps: dict[str, tuple[float, Callable[[], object]]] = {
        f"poll {poller.name}": (config.schedule.poll, partial(monitor.poll_and_assess, poller))
        for poller in monitor.pollers
    }
    steps |= {
        "watch": (tick, watch),
        "train": (min(tick, config.schedule.retrain), monitor.train),
        "deliver": (_OUTBOX_TICK, monitor.courier.dispatch),
        "tell of outage": (_OUTAGE_TICK, lambda: monitor.outage.tell(monitor.clock())),
        "heartbeat": (tick, partial(_beat, monitor)),
    }
    scheduler = BackgroundScheduler(
        timezone=UTC,
        executors={"default": ThreadPoolExecutor(len(steps))},
        job_defaults={"coalesce": True, "max_instances": 1, "misfire_grace_time": None},
    )
    for name, (every, step) in steps.items():
        scheduler.add_job(
            _run, "interval", (monitor, name, step), seconds=every, id=name, next_run_time=datetime.now(UTC)
        )
    return scheduler


def _run(monitor: Monitor, name: str, step: Callable[[], object]) -> None:
    with monitor.minding(name):
        step()


def _follow_the_clock(scheduler: BackgroundScheduler) -> None:
    """APScheduler waits for a time of day, so a clock set back by an hour would stop polling for an hour."""
    now = datetime.now(UTC)
    for job in scheduler.get_jobs():
        if job.next_run_time - now > 1.5 * job.trigger.interval:
            job.modify(next_run_time=now)


def _beat(monitor: Monitor) -> None:
    url = monitor.config.notices.heartbeat
    if url and not problems(monitor.config, monitor.store, monitor.clock(), monitor.outage.cause):
        try:
            ping(url.get_secret_value(), _HEARTBEAT_TIMEOUT)
        except DeliveryError as error:
            log.warning("The heartbeat did not get through: %s", error)
