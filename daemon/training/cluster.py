"""Fits on a Dask cluster. Trouble with the cluster is told apart from trouble with one fit."""

import time
from asyncio import CancelledError
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from alerts.threads import in_a_thread
from daemon.training.fits import Fit, Task, fit

PATIENCE = 15.0
"""Seconds for the scheduler to answer, and for a worker to come back after a restart."""
_COUNT_HOLDS = 1.0


class ClusterError(Exception):
    """No fit can be made just now, whichever instrument it is for."""


@dataclass(frozen=True)
class _Overran:
    worker: str


class Cluster:
    """It is connected only during a round of training, so each round starts afresh."""

    def __init__(self, address: str, timeout: float, patience: float = PATIENCE) -> None:
        self._address, self._timeout, self._patience = address, timeout, patience
        self._client: Any = None
        self._count, self._counted_at = 0, 0.0
        self._version = version("crestwatch")

    @property
    def count(self) -> int:
        """The cluster's threads, which may come and go. Raises `ClusterError` if there are none."""
        if self._client is None or time.monotonic() - self._counted_at > _COUNT_HOLDS:
            self._count, self._counted_at = self._threads(self._connected()), time.monotonic()
        return self._count

    def submit(self, task: Task) -> "Future[Fit]":
        client = self._connected()
        return in_a_thread(lambda: self._fit(client, task))

    def release(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(OSError):  # a scheduler that has gone cannot be told goodbye
                client.close(timeout=2)

    def _connected(self) -> Any:
        if self._client is None:
            try:
                from distributed import Client

                self._client = Client(self._address, timeout=self._patience, set_as_default=False)  # type: ignore[no-untyped-call]
            except ImportError:
                raise ClusterError("training.scheduler needs crestwatch's `dask` extra") from None
            except Exception as error:
                raise ClusterError(f"its scheduler cannot be reached ({_said(error)})") from None
        return self._client

    def _threads(self, client: Any) -> int:
        deadline = time.monotonic() + self._patience
        while time.monotonic() < deadline:
            try:
                threads = client.sync(client.scheduler.ncores, callback_timeout=self._patience)
            except Exception as error:
                raise ClusterError(f"its scheduler has stopped answering ({_said(error)})") from None
            if threads:
                return int(sum(threads.values()))
            time.sleep(0.2)
        raise ClusterError("it has no workers")

    def _fit(self, client: Any, task: Task) -> Fit:
        from distributed import KilledWorker

        try:
            running = client.submit(_fit_in_time, task, self._timeout, self._version, pure=False)
            outcome = None
            while outcome is None:
                try:
                    outcome = running.result(timeout=self._patience)
                except TimeoutError:
                    self._threads(client)  # with no worker left, Dask would keep the fit waiting for ever
        except (KilledWorker, ClusterError):
            raise
        except (Exception, CancelledError) as error:  # a fit's own errors come back as values
            raise ClusterError(f"it could not run a fit ({_said(error)})") from None
        if isinstance(outcome, _Overran):
            # Nothing else stops a thread. Dask runs the worker's other fits again.
            with suppress(Exception):  # it may have no nanny, or be restarting already
                client.restart_workers([outcome.worker], timeout=self._patience, raise_for_error=False)
            raise TimeoutError
        if isinstance(outcome, Exception):
            raise outcome
        return outcome  # type: ignore[no-any-return]


def _said(error: BaseException) -> str:
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__


def _fit_in_time(task: Task, timeout: float, daemon_version: str) -> Fit | BaseException | _Overran:
    """Runs on a worker, so that time spent in the cluster's queue does not count."""
    from distributed import get_worker
    from threadpoolctl import threadpool_limits

    if (own := version("crestwatch")) != daemon_version:
        return ClusterError(f"a worker has crestwatch {own}, and the daemon has {daemon_version}")
    threadpool_limits(1)  # as in local workers: the number of threads changes the rounding
    fitting = in_a_thread(lambda: fit(task))
    if not wait([fitting], timeout).done:
        return _Overran(get_worker().address)
    return fitting.exception() or fitting.result()
