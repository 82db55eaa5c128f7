"""`crestwatch run`."""

import signal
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
    """Run the daemon. SIGHUP reloads the config, and SIGTERM stops it."""
    if not once and hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # or a reload during the start would end it

    from daemon.config.loading import load_config
    from daemon.logs import start_logging
    from daemon.startup import claim_store

    settings = load_config(config)
    start_logging()
    with claim_store(settings, wait=not once) as (store, lock):
        if once:
            run_once(settings, store)
        else:
            from daemon.service import serve

            serve(settings, store, lock, reread=lambda: load_config(config))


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
