"""`crestwatch run`."""

import time
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

from typer import Option

from daemon.cli.options import DEFAULT_CONFIG, ConfigPath
from daemon.errors import UserError

if TYPE_CHECKING:
    from daemon.config.schema import Config
    from daemon.store.database import Store


def run(
    config: ConfigPath = DEFAULT_CONFIG,
    once: Annotated[bool, Option("--once", help="Poll, train what is due, assess, send, and exit.")] = False,
) -> None:
    """Run the daemon."""
    from daemon.config.loading import load_config
    from daemon.logs import start_logging
    from daemon.store.database import open_store
    from daemon.store.lock import DaemonLock

    settings = load_config(config)
    start_logging()
    with open_store(settings, create=True) as store, closing(DaemonLock(store)) as lock:
        lock.hold()
        if once:
            run_once(settings, store)
        else:
            from daemon.service import serve

            serve(settings, store, lock)


def run_once(config: "Config", store: "Store") -> None:
    """A source that has worked before and now fails is an incident. One that never has is a wrong config."""
    from daemon.cli.terminal import progress_bar
    from daemon.monitor import Monitor
    from daemon.store.database import StoreError
    from daemon.store.series import all_series, current_roster

    # With no next poll to wait for, one failure is enough to tell of.
    with closing(Monitor(config, store, time.time, failed_polls_allowed=0)) as monitor, progress_bar() as bar:
        step = bar.add_task("Reading", total=None)
        try:
            polls = monitor.run_once(
                lambda done, due: bar.update(step, description="Training", completed=done, total=due)
            )
        except StoreError as error:
            monitor.outage.failed("run", str(error), time.time())
            monitor.outage.tell(time.time(), patience=0)
            raise
    for job in polls:
        if job.error and job.succeeded_at is None:
            raise UserError(job.error)
    with store.read() as connection:
        unmatched = current_roster(connection, config).unmatched
        if unmatched and all_series(connection):
            raise UserError(unmatched[0])
