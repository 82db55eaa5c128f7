"""The daemon as a process: starting, reloading on SIGHUP, and stopping on SIGTERM or SIGINT."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from queue import Empty, SimpleQueue
from typing import Literal

from daemon.config.schema import Config
from daemon.errors import UserError, say_error
from daemon.store.database import Store, StoreError
from daemon.store.jobs import get_job, put_job
from daemon.store.lock import AlreadyRunningError, DaemonLock
from daemon.systemd import notify
from daemon.timetable import Timetable
from daemon.web.server import check_certificate, serving

log = logging.getLogger(__name__)

LONGEST_STOP = 5.0
Request = Literal["reload", "stop", "give way"]


def serve(
    config: Config,
    store: Store,
    lock: DaemonLock,
    clock: Callable[[], float] = time.time,
    *,
    reread: Callable[[], Config] | None = None,
) -> None:
    """Run until told to stop. With `reread`, SIGHUP brings the config that it gives into force."""
    requests: SimpleQueue[Request] = SimpleQueue()  # unlike an Event, safe in a signal handler

    def end(request: Request, status: int) -> None:
        requests.put(request)
        # Python waits for threads as it exits, and a hung one cannot be interrupted. Nothing is lost by
        # leaving it: a step's work is either committed whole or done again at the next start.
        deadline = threading.Timer(LONGEST_STOP, os._exit, [status])
        deadline.daemon = True
        deadline.start()

    def may_watch() -> bool:
        try:
            lock.hold()
        except AlreadyRunningError:
            end("give way", 2)
            return False
        return True

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: end("stop", 0))
    if reread and hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda *_: requests.put("reload"))

    with closing(_Service(config, store, clock, may_watch)) as service:
        while (request := service.run_until_asked(requests)) == "reload" and reread:
            service.reload(reread)
    if request == "give way":
        raise AlreadyRunningError


class _Service:
    """The pages and the timetable of the config in force."""

    def __init__(
        self, config: Config, store: Store, clock: Callable[[], float], may_watch: Callable[[], bool]
    ) -> None:
        self._config, self._store, self._clock, self._may_watch = config, store, clock, may_watch
        self._timetable = Timetable(config, store, clock, may_watch)
        self._pages = ExitStack()
        self._serve_pages(config)
        self._timetable.start()
        self._announce()

    def run_until_asked(self, requests: "SimpleQueue[Request]") -> Request:
        while True:
            with suppress(Empty):
                return requests.get(timeout=1)
            self._timetable.follow_the_clock()

    def reload(self, reread: Callable[[], Config]) -> None:
        """The old timetable runs on until everything that can fail in the new config has been tried."""
        notify(RELOADING=1)
        try:
            config = reread()
            if config.store.url != self._config.store.url:
                raise UserError("store.url: only a restart can change this")
            timetable = Timetable(config, self._store, self._clock, self._may_watch)
            self._move_pages(config)
        except Exception as error:  # no mistake in a file may end the watch
            self._announce(refusal=say_error(error))
            return
        self._timetable.stop()
        timetable.take_over_from(self._timetable)
        self._config, self._timetable = config, timetable
        timetable.start()
        log.info("Reloaded the config")
        self._announce()

    def close(self) -> None:
        log.info("Stopping")
        notify(STOPPING=1)
        with self._pages:
            self._timetable.stop()

    def _serve_pages(self, config: Config) -> None:
        self._pages.enter_context(
            serving(config, self._store, self._clock, lambda: self._timetable.monitor.outage.cause)
        )

    def _move_pages(self, config: Config) -> None:
        # First, because a spoilt certificate would also keep the old config from serving again.
        check_certificate(config.http)
        self._pages.close()
        try:
            self._serve_pages(config)
        except Exception:
            self._serve_pages(self._config)
            raise

    def _announce(self, refusal: str | None = None) -> None:
        if refusal:
            status = f"The new config was refused, and the old one stays in force: {refusal}"
        else:
            status = f"Watching {self._config.site.name}; see {self._config.http.link('/')}"
        # In a thread, so that a locked store holds up no signal.
        threading.Thread(target=self._record_reload, args=[refusal], daemon=True).start()
        log.log(logging.ERROR if refusal else logging.INFO, "%s", status)
        notify(READY=1, STATUS=status)

    def _record_reload(self, refusal: str | None) -> None:
        """For /metrics, because a refused file would also stop the next start."""
        with suppress(StoreError), self._store.write() as connection:
            job, now = get_job(connection, "reload"), self._clock()
            put_job(connection, job.failed(refusal, now) if refusal else job.succeeded(now))
