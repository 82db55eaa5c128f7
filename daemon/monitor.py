"""The steps of the daemon, put together. Nothing here waits for a time to come: `service` does that."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from daemon.config.schema import Config
from daemon.cycle.assessor import Assessor
from daemon.cycle.courier import Courier
from daemon.cycle.digest import queue_digest_if_due
from daemon.cycle.ingest import Poller
from daemon.cycle.outage import Outage
from daemon.cycle.round import Urgency
from daemon.errors import UserError, say_error
from daemon.report.attachments import attachments_for
from daemon.report.mailing import Reporter
from daemon.store.database import Store
from daemon.store.jobs import Job
from daemon.training.trainer import Pool, Trainer
from daemon.training.workers import workers_for

log = logging.getLogger(__name__)


class Monitor:
    def __init__(
        self,
        config: Config,
        store: Store,
        clock: Callable[[], float],
        *,
        workers: Pool | None = None,
        failed_polls_allowed: int = 1,
    ) -> None:
        self.config, self.store, self.clock = config, store, clock
        self.stopping = threading.Event()
        self.pollers = [Poller(source, config, store, clock) for source in config.sources]
        self.courier = Courier(config, store, clock, attachments_for(config, store))
        self.reporter = Reporter(config, store, clock, self.stopping)
        self.outage = Outage(config, self.courier.channels)
        self._assessor = Assessor(config, store, clock, failed_polls_allowed)
        self._trainer = Trainer(config, store, clock, workers or workers_for(config.training))
        self._poll_errors: dict[str, str | None] = {}

    def poll(self, poller: Poller) -> Job:
        job = poller.poll(self.stopping.is_set)
        if job.error != self._poll_errors.get(poller.name):
            log.warning(
                "Source %s %s", poller.name, f"cannot be read: {job.error}" if job.error else "is back"
            )
        self._poll_errors[poller.name] = job.error
        return job

    def poll_and_assess(self, poller: Poller) -> bool:
        """Gives whether histories still wait. They are left to `assess`, so as to put off no poll."""
        job = self.poll(poller)
        more = self.assess(Urgency.NEW_READINGS)
        if not job.error and poller.sweep_if_due(self.stopping.is_set):
            more = self.assess(Urgency.NEW_READINGS)
        return more

    def assess(self, down_to: Urgency = Urgency.HISTORY) -> bool:
        """Pass after pass, until nothing so urgent is left. Gives whether anything is."""
        while not self.stopping.is_set():
            left = self._assessor.run_pass()
            self.courier.dispatch()
            if left < down_to:
                return bool(left)
        return False

    def keep_house(self) -> None:
        queue_digest_if_due(self.store, self.config, self.clock())
        self.courier.refresh_firing_alerts()
        self.reporter.start_if_due()

    def train(self, progress: Callable[[int, int], None] = lambda *_: None) -> None:
        if self._trainer.train(self.stopping.is_set, progress):
            self.assess()

    def run_once(self, progress: Callable[[int, int], None] = lambda *_: None) -> list[Job]:
        """Poll, assess, train what is due, and try the outbox. Gives each source's poll."""

        def read(poller: Poller) -> Job:
            job = self.poll(poller)
            if not job.error:
                poller.sweep_if_due(self.stopping.is_set, every=0)
            return job

        with ThreadPoolExecutor(max(len(self.pollers), 1)) as pool:
            polls = list(pool.map(read, self.pollers))
        self.assess()  # the limits do not wait for training
        self.train(progress)
        self.assess()
        self.keep_house()
        self.reporter.wait()
        self.courier.wait()
        self.courier.dispatch()
        self.courier.wait()
        return polls

    @contextmanager
    def minding(self, step: str) -> Iterator[None]:
        """A step that fails is tried again at its next turn. If it keeps failing, people are told."""
        try:
            yield
        except Exception as error:
            if not isinstance(error, UserError):
                log.exception("The step %r failed", step)
            self.outage.failed(step, say_error(error), self.clock())
        else:
            self.outage.worked(step)

    def close(self) -> None:
        self.stopping.set()
        self.reporter.wait()
        self.courier.stop()
        for poller in self.pollers:
            poller.close()
