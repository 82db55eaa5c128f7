"""When the cycle cannot run, the outbox cannot say so. This tells people directly."""

import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from alerts.channels.interface import Channel, Delivery, DeliveryError
from alerts.notice import Notice, NoticeType
from daemon.config.schema import Config
from daemon.cycle.notices import about_site, plain_notice
from daemon.store.outbox import new_message_id
from daemon.times import iso
from models.durations import MINUTE

log = logging.getLogger(__name__)

PATIENCE = 2 * MINUTE
"""Long enough for a backup's lock or a database restart to pass unremarked."""


class Outage:
    def __init__(self, config: Config, channels: Mapping[str, Channel]) -> None:
        self._config, self._channels = config, channels
        self._failing: dict[str, tuple[float, str]] = {}
        self._told = False
        self._unsent: dict[tuple[str, str], list[Delivery]] = {}

    @property
    def cause(self) -> str | None:
        return next((cause for _, cause in list(self._failing.values())), None)

    def failed(self, step: str, cause: str, now: float) -> None:
        since, former = self._failing.get(step, (now, None))
        self._failing[step] = (since, cause)
        if cause != former:
            log.error("Monitoring is held up: %s", cause)

    def worked(self, step: str) -> None:
        self._failing.pop(step, None)

    def tell(self, now: float, patience: float = PATIENCE) -> None:
        overdue = [each for each in list(self._failing.values()) if abs(now - each[0]) >= patience]
        if overdue and not self._told:
            self._told = True
            self._queue("monitoring.down", now, *min(overdue))
        elif self._told and not self._failing:
            self._told = False
            self._queue("monitoring.restored", now, now, "")
        if lanes := [lane for lane, waiting in self._unsent.items() if waiting]:
            with ThreadPoolExecutor(len(lanes)) as pool:
                list(pool.map(lambda lane: self._send(lane, now), lanes))

    def _queue(self, kind: NoticeType, now: float, since: float, note: str) -> None:
        data = about_site(self._config)
        data |= {"note": note, "since": iso(round(since), self._config.site.timezone)}
        notice: Notice = plain_notice(kind, self._config, now, data)
        # Everyone, whatever their routing: none of them can be warned of anything until it is mended.
        for channel in self._config.channels:
            message_id = new_message_id()
            for recipient in channel.recipients():
                self._unsent.setdefault((channel.name, recipient), []).append(
                    Delivery(message_id, notice, recipient)
                )

    def _send(self, lane: tuple[str, str], now: float) -> None:
        waiting = self._unsent[lane]
        try:
            while waiting:
                self._channels[lane[0]].send(waiting[0], now)
                waiting.pop(0)
        except DeliveryError as error:
            log.warning("Could not tell %s of the outage, and will keep trying: %s", lane[0], error)
