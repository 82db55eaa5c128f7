"""When the cycle cannot run, the outbox cannot say so. This tells people directly."""

import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from alerts.channels.interface import Channel, Delivery
from alerts.notice import Notice, NoticeType
from daemon.config.schema import Config
from daemon.config.secrets import mask
from daemon.cycle.notices import about_site, plain_notice
from daemon.store.outbox import new_message_id
from daemon.times import iso
from models.durations import MINUTE

log = logging.getLogger(__name__)

PATIENCE = 2 * MINUTE
"""Long enough for a backup's lock or a database restart to pass unremarked."""


class _Failure(NamedTuple):
    since: float
    latest: float
    cause: str


class Outage:
    def __init__(self, config: Config, channels: Mapping[str, Channel]) -> None:
        self._config, self._channels = config, channels
        self._failing: dict[str, _Failure] = {}
        self.told = False
        self._unsent: dict[tuple[str, str], list[Delivery]] = {}
        self._refusals: dict[tuple[str, str], str] = {}

    @property
    def cause(self) -> str | None:
        return next((failure.cause for failure in list(self._failing.values())), None)

    def failed(self, step: str, cause: str, now: float) -> None:
        former = self._failing.get(step)
        self._failing[step] = _Failure(former.since if former else now, now, cause)
        if former is None or cause != former.cause:
            log.error("Monitoring is held up: %s", cause)

    def worked(self, step: str) -> None:
        self._failing.pop(step, None)

    def tell(self, now: float, patience: float = PATIENCE) -> bool:
        """Gives whether everything that there was to tell has got through."""
        # One failure of an hourly step says nothing about the hour that follows it.
        lasting = [each for each in list(self._failing.values()) if abs(each.latest - each.since) >= patience]
        if lasting and not self.told:
            self.told = True
            self._queue("monitoring.down", now, min(lasting).since, min(lasting).cause)
        elif self.told and not self._failing:
            self.told = False
            self._queue("monitoring.restored", now, now, "")
        if lanes := [lane for lane, waiting in self._unsent.items() if waiting]:
            with ThreadPoolExecutor(len(lanes)) as pool:
                list(pool.map(lambda lane: self._send(lane, now), lanes))
        return not any(self._unsent.values())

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
        except Exception as error:  # a fault in one channel must not keep the others from hearing
            if self._refusals.get(lane) != (text := mask(str(error))):
                log.warning("Could not tell %s of the outage, and will keep trying: %s", lane[0], text)
            self._refusals[lane] = text
        else:
            self._refusals.pop(lane, None)
