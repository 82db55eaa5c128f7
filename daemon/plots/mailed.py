"""The plot that an email carries. A warning waits only briefly for it, and goes without it if need be."""

import importlib
import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from alerts.channels.interface import Attachment
from alerts.notice import Notice
from daemon.config.roster import roster_of
from daemon.config.schema import Config
from daemon.history import history_of
from daemon.store.database import Store
from daemon.store.series import series_id
from daemon.store.statuses import get_status
from models.durations import DAY

log = logging.getLogger(__name__)

PATIENCE = 2.0
"""Seconds that notices may spend waiting for plots, between them, however many come at once."""
_REGAINED = 0.05
"""Seconds of that patience that come back each second."""
_PLOTS_KEPT = 32
_FEWEST_SHOWN, _MOST_SHOWN = 120, 5000


@dataclass
class _Drawing:
    deadline: float
    done: threading.Event = field(default_factory=threading.Event)
    picture: bytes | None = None


class MailedPlots:
    """Every recipient and every retry of a notice shares one drawing."""

    def __init__(
        self,
        draw: Callable[[Notice], bytes | None],
        patience: float = PATIENCE,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._draw, self._patience, self._clock = draw, patience, clock
        self._drawings: dict[object, _Drawing] = {}
        self._bookkeeping, self._one_at_a_time = threading.Lock(), threading.Lock()
        self._rested_at = clock()

    def attachments(self, notice: Notice) -> Sequence[Attachment]:
        data, began = notice["data"], self._clock()
        if "incident" not in data:
            return ()
        key = data["incident"], data.get("level"), notice["timestamp"]
        with self._bookkeeping:
            drawing = self._drawings.get(key)
            ours = drawing is None
            if drawing is None:
                left = self._patience - _REGAINED * max(self._rested_at - began, 0)
                if left < self._patience / 4:
                    return ()
                drawing = self._drawings[key] = _Drawing(began + left)
                if len(self._drawings) > _PLOTS_KEPT:
                    del self._drawings[next(iter(self._drawings))]
                threading.Thread(target=self._work, args=(notice, drawing), daemon=True).start()
        drawing.done.wait(max(drawing.deadline - began, 0))
        if ours:
            with self._bookkeeping:
                now = self._clock()
                self._rested_at = max(self._rested_at, now) + (now - began) / _REGAINED
        return [Attachment("plot.png", "image/png", drawing.picture)] if drawing.picture else ()

    def _work(self, notice: Notice, drawing: _Drawing) -> None:
        if self._one_at_a_time.acquire(timeout=self._patience):  # threads must not pile up behind a hung one
            try:
                drawing.picture = self._draw(notice)
            except Exception:
                log.exception("Incident %s goes without its plot", notice["data"].get("incident"))
            finally:
                self._one_at_a_time.release()
        drawing.done.set()


def load_plotting() -> None:
    """At start, or the first warning would spend its patience on loading matplotlib."""
    try:
        importlib.import_module("daemon.plots.record")
    except Exception:
        log.exception("Emails will go without plots")


def plot_of_notice(config: Config, store: Store, notice: Notice) -> bytes | None:
    """The incident's worst instrument, from well before it began. None if it is about no instrument."""
    from daemon.plots.record import draw_history, png_of

    data = notice["data"]
    names = [reason["instrument"] for reason in data.get("reasons", ())] or data.get("instruments", [])
    now, since = (datetime.fromisoformat(text).timestamp() for text in (notice["timestamp"], data["since"]))
    instrument = roster_of(config, names[:1]).instruments.get(names[0]) if names else None
    with store.read() as connection:
        number = series_id(connection, instrument.id) if instrument else None
        if instrument is None or number is None:
            return None
        status = get_status(connection, number)
        pace, newest = (status and status.pace) or DAY, min((status and status.time) or now, now)
        span = min(max(2 * (newest - since), _FEWEST_SHOWN * pace), _MOST_SHOWN * pace)
        # A reading dated up to a day ahead can raise an incident.
        history = history_of(connection, instrument, newest - span, now + DAY)
    if not len(history.readings):
        return None
    return png_of(draw_history(history, config.site.timezone, size=(7, 5.6), title=instrument.id))
