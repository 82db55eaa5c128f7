"""Take the store at start-up. If that cannot be done, people must hear of it without the store."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from alerts.channels.catalogue import open_channel
from daemon.config.schema import Config
from daemon.cycle.outage import Outage
from daemon.errors import say_error
from daemon.store.database import Store, StoreError, open_store
from daemon.store.jobs import Job, put_job
from daemon.store.lock import DaemonLock

_RETRY_EVERY = 2.0
_PATIENCE = 60.0
"""Long enough for a database that boots with us."""


@contextmanager
def claim_store(
    config: Config,
    *,
    wait: bool,
    clock: Callable[[], float] = time.time,
    sleep: Callable[[float], None] = time.sleep,
) -> Iterator[tuple[Store, DaemonLock]]:
    """With `wait`, try until it works. Exiting instead would send the same notice at every restart."""
    outage = Outage(
        config, {each.name: open_channel(each, config.notices.templates) for each in config.channels}
    )
    outage.resume()
    with ExitStack() as claimed:
        while True:
            try:
                store = claimed.enter_context(open_store(config, create=True))
                lock = claimed.enter_context(closing(DaemonLock(store)))
                lock.hold()
                if outage.owes_all_clear:  # no all-clear for a store that opens but is still full
                    with store.write() as connection:
                        put_job(connection, Job("start").succeeded(clock()))
                break
            except StoreError as error:
                claimed.close()
                outage.failed("start", say_error(error), clock())
                outage.tell(clock(), _PATIENCE if wait else 0)
                if not wait:
                    raise
                sleep(_RETRY_EVERY)
        outage.worked("start")
        if wait:  # a receiver that stalls must not put off the watch
            threading.Thread(target=_finish_telling, args=(outage, clock), daemon=True).start()
        else:
            outage.tell(clock())
        yield store, lock


def _finish_telling(outage: Outage, clock: Callable[[], float]) -> None:
    while not outage.tell(clock()):
        time.sleep(_RETRY_EVERY)
