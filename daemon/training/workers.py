"""The processes that run fits. A hung or killed fit costs only that fit."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import Future
from multiprocessing.connection import wait

from pebble import ProcessPool

from daemon.config.schema import Training
from daemon.training.cluster import Cluster
from daemon.training.fits import Fit, Task, fit


class Workers:
    """They exist only while there is work, so an idle daemon holds no memory for them."""

    def __init__(self, settings: Training) -> None:
        self._timeout = settings.timeout
        self.count = settings.workers or _cores()
        self._pool: ProcessPool | None = None

    def submit(self, task: Task) -> "Future[Fit]":
        if self._pool is None:
            self._pool = background_processes(self.count)
        future: Future[Fit] = self._pool.schedule(fit, args=[task], timeout=self._timeout)
        return future

    def release(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.stop()  # type: ignore[no-untyped-call]
            pool.join()


def workers_for(settings: Training) -> Workers | Cluster:
    return Cluster(settings.scheduler, settings.timeout) if settings.scheduler else Workers(settings)


def background_processes(count: int) -> ProcessPool:
    # Forking a process that has threads can leave the child stuck on a lock.
    return ProcessPool(count, initializer=_settle_in, context=multiprocessing.get_context("spawn"))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _settle_in() -> None:
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
    if hasattr(os, "nice"):
        os.nice(10)  # a poll comes first
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_daemon, daemon=True).start()


def _end_with_the_daemon() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)
