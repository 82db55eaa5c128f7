"""When the cycle cannot run, the outbox cannot say so. This tells people directly."""

import hashlib
import logging
import os
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from alerts.channels.interface import Channel, Delivery
from alerts.notice import Notice, NoticeType
from daemon.config.schema import Config
from daemon.config.secrets import mask
from daemon.cycle.notices import about_site, plain_notice
from daemon.store.database import Store
from daemon.store.outbox import Lane, new_message_id
from daemon.store.upgrade import backup_folder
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
        # Everyone, whatever their routing: none of them can be warned of anything until it is mended.
        self._lanes = [(each.name, recipient) for each in config.channels for recipient in each.recipients()]
        self._failing: dict[str, _Failure] = {}
        self._down: Notice | None = None
        self.owes_all_clear = False
        self._unsent: dict[Lane, list[Delivery]] = {}
        self._refusals: dict[Lane, str] = {}

    @property
    def cause(self) -> str | None:
        return next((failure.cause for failure in list(self._failing.values())), None)

    def resume(self) -> None:
        """Take on the all-clear that an earlier process left unsent."""
        self.owes_all_clear = os.path.exists(self._mark)  # noqa: PTH110 (Path's raises on a closed folder)

    def take_over_from(self, former: "Outage", steps: Collection[str]) -> None:
        """Go on under a new config. A recipient who is new in it hears of an outage that stands."""
        self._failing = {step: each for step, each in dict(former._failing).items() if step in steps}
        self._down, self.owes_all_clear = former._down, former.owes_all_clear
        self._unsent = {lane: list(own) for lane, own in dict(former._unsent).items() if lane in self._lanes}
        if self._down:
            self._queue(self._down, [lane for lane in self._lanes if lane not in self._unsent])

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
        if lasting and not self._down:
            self._down = self._notice("monitoring.down", now, min(lasting).since, min(lasting).cause)
            self.owes_all_clear = True
            self._queue(self._down, self._lanes)
        elif self.owes_all_clear and not self._failing:
            self._down, self.owes_all_clear = None, False
            self._queue(self._notice("monitoring.restored", now, now, ""), self._lanes)
        if not self._unsent:
            return True
        with suppress(OSError):
            self._mark.touch()
        with ThreadPoolExecutor(len(self._unsent)) as pool:
            list(pool.map(lambda lane: self._send(lane, now), self._unsent))
        if any(self._unsent.values()):
            return False
        if not self._down:
            self._unsent.clear()
            with suppress(OSError):
                self._mark.unlink()
        return True

    @cached_property
    def _mark(self) -> Path:
        """An empty file, which even a full disk takes. It stands until everyone has had the all-clear."""
        with closing(Store(self._config.store.url.get_secret_value())) as store:
            digest = hashlib.sha256(str(store.url).encode()).hexdigest()[:8]  # str hides the password
            return backup_folder(store, self._config.store.backups) / f"crestwatch-{digest}.outage"

    def _notice(self, kind: NoticeType, now: float, since: float, note: str) -> Notice:
        data = about_site(self._config)
        data |= {"note": note, "since": iso(round(since), self._config.site.timezone)}
        return plain_notice(kind, self._config, now, data)

    def _queue(self, notice: Notice, lanes: list[Lane]) -> None:
        ids = {channel: new_message_id() for channel, _ in lanes}
        for channel, recipient in lanes:
            self._unsent.setdefault((channel, recipient), []).append(
                Delivery(ids[channel], notice, recipient)
            )

    def _send(self, lane: Lane, now: float) -> None:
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
