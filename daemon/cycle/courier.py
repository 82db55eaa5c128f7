"""Empty the outbox. Each channel and recipient is a lane of its own, so a dead one holds up no other."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import Row

from alerts.channels.catalogue import open_channel
from alerts.channels.interface import Attachment, Delivery, DeliveryError
from alerts.channels.settings import AlertmanagerSettings
from alerts.notice import Notice
from daemon.config.schema import Config
from daemon.config.secrets import mask
from daemon.store.database import Store, StoreError
from daemon.store.outbox import Lane, mark_failed, mark_sent, readdress, send_again, unsent, waiting_lanes
from models.durations import MINUTE

log = logging.getLogger(__name__)

LONGEST_WAIT = MINUTE
_ALARMS = ("incident.opened", "incident.escalated", "incident.reminder")


class _Setback(NamedTuple):
    """Held in memory only, so that everything is tried at once after a restart."""

    refusal: DeliveryError
    wait: float
    next_try: float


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
        self._setbacks: dict[int, _Setback] = {}
        self._sent_unmarked: set[int] = set()
        self._stopping = threading.Event()

    def dispatch(self) -> None:
        """Start on each lane that has something to send, and return at once."""
        with self._one_dispatch:
            with self._store.read() as connection:
                lanes = waiting_lanes(connection)
            for lane in self._follow_the_config(lanes):
                if lane[0] in self.channels and not (lane in self._busy and self._busy[lane].is_alive()):
                    self._busy[lane] = threading.Thread(target=self._work, args=lane, daemon=True)
                    self._busy[lane].start()

    def refresh_firing_alerts(self) -> None:
        for channel in self._config.channels:
            if isinstance(channel, AlertmanagerSettings):
                with self._store.write() as connection:
                    send_again(connection, channel.name, channel.resend, self._clock())

    def wait(self, timeout: float | None = None) -> None:
        for thread in list(self._busy.values()):
            thread.join(timeout)

    def stop(self) -> None:
        self._stopping.set()
        self.wait(timeout=2)

    def _follow_the_config(self, lanes: list[Lane]) -> list[Lane]:
        """A mistyped address that has been mended must get what waited for it."""
        gone = [
            (channel, recipient)
            for channel in self._config.channels
            for name, recipient in lanes
            if name == channel.name and recipient not in channel.recipients()
        ]
        if not gone:
            return lanes
        with suppress(StoreError), self._store.write() as connection:
            for channel, recipient in gone:
                readdress(connection, channel, recipient)
            lanes = waiting_lanes(connection)
        return [lane for lane in lanes if lane not in [(channel.name, who) for channel, who in gone]]

    def _work(self, channel: str, recipient: str) -> None:
        """What is said of one instrument arrives in order, so an all-clear never overtakes an alarm."""
        ahead: dict[object, list[_Setback]] = {}
        done: set[int] = set()
        while rows := [row for row in self._unsent(channel, recipient) if row.id not in done]:
            for row in rows:
                done.add(row.id)
                if self._stopping.is_set():
                    return
                data = row.notice["data"]
                subject = (data.get("category"), data["instrument"]) if "instrument" in data else row.id
                # A notice that the receiver will never take must not keep a worse one from it.
                may_pass = row.notice["type"] in _ALARMS
                if any(not (may_pass and each.refusal.permanent) for each in ahead.get(subject, ())):
                    continue
                setback = self._setbacks.get(row.id)
                # A wait of over a minute means that the clock was set back.
                if setback and 0 < setback.next_try - self._clock() <= LONGEST_WAIT:
                    if setback.refusal.retry_after:
                        return
                elif (setback := self._send(row)) and not setback.refusal.permanent:
                    return
                if setback:
                    ahead.setdefault(subject, []).append(setback)

    def _unsent(self, channel: str, recipient: str) -> Sequence[Row[Any]]:
        with suppress(StoreError), self._store.read() as connection:
            return unsent(connection, channel, recipient)
        return ()

    def _send(self, row: Row[Any]) -> _Setback | None:
        """A store that cannot be written stops no notice, and has none repeated. The cycle reports it."""
        if row.id not in self._sent_unmarked:
            try:
                delivery = Delivery(row.message_id, row.notice, row.recipient, self._attachments_for(row))
                self.channels[row.channel].send(delivery, self._clock())
            except DeliveryError as refusal:
                return self._put_off(row, refusal)
            except Exception as error:  # a fault of ours in one notice must not stop the rest
                return self._put_off(row, DeliveryError(repr(error), permanent=True))
            log.info("Sent %s to %s", row.notice["type"], f"{row.channel} {row.recipient}".strip())
            self._setbacks.pop(row.id, None)
            self._sent_unmarked.add(row.id)
        with suppress(StoreError):
            with self._store.write() as connection:
                mark_sent(connection, row.id, self._clock())
            self._sent_unmarked.discard(row.id)
        return None

    def _attachments_for(self, row: Row[Any]) -> Sequence[Attachment]:
        if row.channel not in self._mailboxes:
            return ()
        try:
            return self._attachments(row.notice)
        except Exception:
            if not row.notice["type"].startswith("incident."):
                raise  # a report is its attachment
            log.exception("A notice goes without its plot")
            return ()

    def _put_off(self, row: Row[Any], refusal: DeliveryError) -> _Setback:
        former, text = self._setbacks.get(row.id), mask(str(refusal))
        if former is None or str(former.refusal) != str(refusal):
            log.warning("Could not send to %s, and will keep trying: %s", row.channel, text)
        wait = min(max(2 * former.wait if former else 1.0, refusal.retry_after or 0), LONGEST_WAIT)
        setback = self._setbacks[row.id] = _Setback(refusal, wait, self._clock() + wait)
        with suppress(StoreError), self._store.write() as connection:
            mark_failed(connection, row.id, text)
        return setback
