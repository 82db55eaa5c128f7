"""The scheduled report. It is made in a process of its own, so that polls and warnings never wait for it."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import replace
from typing import cast

from alerts.channels.interface import Attachment
from alerts.notice import Notice
from daemon.config.schema import Config
from daemon.config.secrets import mask
from daemon.cycle.notices import about_site, plain_notice
from daemon.report.contents import Request
from daemon.report.page import Report, make_report
from daemon.store.database import Store, StoreError
from daemon.store.jobs import Job, get_job, put_job
from daemon.store.outbox import enqueue
from daemon.training.workers import background_processes
from models.durations import HOUR

log = logging.getLogger(__name__)

RETRY_AFTER = HOUR
LONGEST_MAKING = HOUR


class _ReportNotice(Notice):
    """The page waits in the outbox with its notice, so that every retry sends the same one."""

    page: str


def report_attachments(notice: Notice) -> Sequence[Attachment]:
    if "page" not in notice:
        return ()
    page = cast(_ReportNotice, notice)["page"]
    return [Attachment(f"report-{notice['timestamp'][:10]}.html", "text/html", page.encode())]


class Reporter:
    def __init__(
        self, config: Config, store: Store, clock: Callable[[], float], stopping: threading.Event
    ) -> None:
        self._config, self._store, self._clock, self._stopping = config, store, clock, stopping
        self._channels = [channel for channel in config.channels if channel.report]
        self._thread: threading.Thread | None = None

    def start_if_due(self) -> None:
        """Returns at once. Each report begins where the last one ended, however long the daemon was off."""
        if not self._channels or (self._thread and self._thread.is_alive()):
            return
        now, every = self._clock(), self._config.schedule.report
        with self._store.read() as connection:
            job = get_job(connection, "report")
        start = job.state.get("through")
        if start is None or start - now >= every:  # the first day, or a clock that was far ahead
            self._note(replace(job, state={"through": now}))
        elif now - start >= every and (not job.failures or job.is_due(min(RETRY_AFTER, every), now)):
            self._thread = threading.Thread(target=self._report, args=(job, start, now), daemon=True)
            self._thread.start()

    def wait(self) -> None:
        if self._thread:
            self._thread.join()

    def _report(self, job: Job, start: float, end: float) -> None:
        try:
            if reports := self._make(start, end):
                self._queue(reports, end)
        except Exception as error:
            cause = "it took too long" if isinstance(error, TimeoutError) else mask(str(error) or repr(error))
            log.error("The report could not be made, and will be tried again: %s", cause)
            try:
                self._note(job.failed(cause, self._clock()))
            except StoreError as refusal:
                log.warning("Nor could that be noted: %s", refusal)

    def _make(self, start: float, end: float) -> dict[tuple[str, ...], Report]:
        """One for each choice of groups among the channels. None at all if the daemon is stopping."""
        pool = background_processes(1)
        try:
            making: dict[tuple[str, ...], Future[Report]] = {
                groups: pool.schedule(
                    _made, [self._config, Request(start, end, groups)], timeout=LONGEST_MAKING
                )
                for groups in {channel.groups for channel in self._channels}
            }
            while wait(making.values(), timeout=0.2).not_done:
                if self._stopping.is_set():
                    return {}
            return {groups: future.result() for groups, future in making.items()}
        finally:
            pool.stop()  # type: ignore[no-untyped-call]
            pool.join()

    def _queue(self, reports: dict[tuple[str, ...], Report], end: float) -> None:
        now = self._clock()
        with self._store.write() as connection:
            for channel in self._channels:
                report, data = reports[channel.groups], about_site(self._config)
                data["note"] = report.summary
                notice = plain_notice("report", self._config, now, data)
                if channel.kind == "email":
                    notice = _ReportNotice(**notice, page=report.html)
                enqueue(connection, channel, notice, now)
            put_job(connection, Job("report", state={"through": end}).succeeded(now))

    def _note(self, job: Job) -> None:
        with self._store.write() as connection:
            put_job(connection, job)


def _made(config: Config, request: Request) -> Report:
    with closing(Store(config.store.url.get_secret_value())) as store:
        return make_report(store, config, request, request.end)
