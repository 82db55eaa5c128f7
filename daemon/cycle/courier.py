"""Empty the outbox. Each channel and recipient is a lane of its own, so a dead one holds up no other."""

import logging
import threading
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Row

from alerts.channels.catalogue import open_channel
from alerts.channels.interface import Attachment, Delivery, DeliveryError
from alerts.channels.settings import AlertmanagerSettings
from alerts.notice import Notice
from daemon.config.schema import Config
from daemon.config.secrets import mask
from daemon.store.database import Store, StoreError
from daemon.store.outbox import mark_failed, mark_sent, send_again, unsent, waiting_lanes
from models.durations import MINUTE

log = logging.getLogger(__name__)

LONGEST_WAIT = MINUTE
Lane = tuple[str, str]


class Courier:
    def __init__(
        self,
        config: Config,
        store: Store,
        clock: Callable[[], float],
        attachments: Callable[[Notice], Sequence[Attachment]] = lambda _: (),
    ) -> None:
        self._config, self._store, self._clock, self._attachments = config, store, clock, attachments
        self.channels = {each.name: open_channel(each, config.notices.templates) for each in config.channels}
        self._mailboxes = {each.name for each in config.channels if each.kind == "email"}
        self._busy: dict[Lane, threading.Thread] = {}
        self._one_dispatch = threading.Lock()
        self._tried: set[int] = set()
        self._sent_unmarked: set[int] = set()
        self._stopping = threading.Event()

    def dispatch(self) -> None:
        """Start on each lane that has something to send, and return at once."""
        with self._one_dispatch:
            with self._store.read() as connection:
                lanes = [lane for lane in waiting_lanes(connection) if lane[0] in self.channels]
            for lane in lanes:
                if not (lane in self._busy and self._busy[lane].is_alive()):
                    self._busy[lane] = threading.Thread(target=self._work, args=lane, daemon=True)
                    self._busy[lane].start()

    def refresh_firing_alerts(self) -> None:
        for channel in self._config.channels:
            if isinstance(channel, AlertmanagerSettings):
                with self._store.write() as connection:
                    send_again(connection, channel.name, self._clock() - channel.resend)

    def wait(self, timeout: float | None = None) -> None:
        for thread in list(self._busy.values()):
            thread.join(timeout)

    def stop(self) -> None:
        self._stopping.set()
        self.wait(timeout=2)

    def _work(self, channel: str, recipient: str) -> None:
        """In order, so that an all-clear never overtakes its alarm."""
        try:
            held_back: set[int | None] = set()
            done: set[int] = set()
            while True:
                with self._store.read() as connection:
                    rows = [row for row in unsent(connection, channel, recipient) if row.id not in done]
                if not rows:
                    return
                for row in rows:
                    done.add(row.id)
                    if self._stopping.is_set():
                        return
                    if row.incident_id in held_back:
                        continue
                    if self._is_waiting(row):
                        held_back.add(row.incident_id)
                    elif refusal := self._send(row):
                        if not refusal.permanent:
                            return
                        held_back.add(row.incident_id)
        except StoreError as error:
            log.warning("The outbox has to wait: %s", error)

    def _is_waiting(self, row: Row[Any]) -> bool:
        """Not at start, and never for longer than a minute, whatever the clock has done."""
        return row.id in self._tried and 0 < row.next_try - self._clock() <= LONGEST_WAIT

    def _send(self, row: Row[Any]) -> DeliveryError | None:
        try:
            if row.id not in self._sent_unmarked:
                attachments = self._attachments(row.notice) if row.channel in self._mailboxes else ()
                delivery = Delivery(row.message_id, row.notice, row.recipient, attachments)
                self.channels[row.channel].send(delivery, self._clock())
                log.info("Sent %s to %s", row.notice["type"], f"{row.channel} {row.recipient}".strip())
        except Exception as error:  # a fault of ours in one notice must not stop the rest
            refusal = (
                error if isinstance(error, DeliveryError) else DeliveryError(repr(error), permanent=True)
            )
            wait = min(max(2.0 ** min(row.tries, 6), refusal.retry_after or 0), LONGEST_WAIT)
            if row.error != (text := mask(str(refusal))):
                log.warning("Could not send to %s, and will keep trying: %s", row.channel, text)
            self._tried.add(row.id)
            with self._store.write() as connection:
                mark_failed(connection, row.id, text, self._clock() + wait)
            return refusal
        # While the store cannot be written, people must not get the same notice every second.
        self._sent_unmarked.add(row.id)
        with self._store.write() as connection:
            mark_sent(connection, row.id, self._clock())
        self._sent_unmarked.discard(row.id)
        self._tried.discard(row.id)
        return None
