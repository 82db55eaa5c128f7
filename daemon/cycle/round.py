"""Which instruments one pass looks at, and in what order.

A look is cheap once an instrument's models and rows are in memory. The others, as after a restart or a change
to the config, share a time limit in each pass, the most urgent first, so that no warning waits for them all.
"""

import logging
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import IntEnum

from alerts.findings import Finding
from alerts.incidents.incident import Incident
from alerts.levels import Level
from daemon.cycle.look import Look, Outcome, conclude
from daemon.cycle.snapshot import Snapshot
from daemon.cycle.watch import Watch
from daemon.store.statuses import Status

log = logging.getLogger(__name__)

_SECONDS_FOR_COLD_LOOKS = 1.0
_COLD_AT_ONCE = 16
_READINGS_AT_ONCE = 400_000
"""Enough instruments to fill stacks, in about 40 MB."""


class Urgency(IntEnum):
    NONE = 0
    HISTORY = 1
    NEW_READINGS = 2
    BROKEN_LIMIT = 3
    OPEN_INCIDENT = 4
    """With new readings. It is never put off, or its gauge would seem to be lost."""


@dataclass(frozen=True)
class Round:
    snapshot: Snapshot
    watches: Mapping[str, Watch]
    statuses: Mapping[str, Status]
    incidents: Mapping[str, Incident]
    store_errors: tuple[type[Exception], ...]
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    put_off: dict[str, Urgency] = field(default_factory=dict)

    def make(self) -> None:
        warm, cold = self._due()
        self._look(warm)
        for name in cold:
            self.put_off[name] = self._urgency(name, glance=len(cold) > _COLD_AT_ONCE)
        deadline = time.monotonic() + _SECONDS_FOR_COLD_LOOKS
        for names in self._turns():
            self._look(names)
            for name in names:
                del self.put_off[name]
            if time.monotonic() > deadline and Urgency.OPEN_INCIDENT not in self.put_off.values():
                break

    @property
    def still_due(self) -> set[str]:
        """Those that were put off, and those whose look failed."""
        return self.put_off.keys() | {name for name, each in self.outcomes.items() if each.status.look_failed}

    def stale_from(self, name: str) -> float:
        row = self.snapshot.series[name]
        return self.watches[name].stale_from(self.snapshot, row, self.statuses.get(name))

    def _due(self) -> tuple[list[str], list[str]]:
        warm: list[str] = []
        cold: list[str] = []
        for name, watch in self.watches.items():
            row, status = self.snapshot.series.get(name), self.statuses.get(name)
            if row is None or (status is None and self.snapshot.is_loading(row)):
                continue
            if status is None or status.fingerprint != watch.fingerprint(self.snapshot, row):
                is_cheap = False
            elif row.changed_from is not None or self.stale_from(name) < math.inf:
                is_cheap = watch.is_warm
            else:
                continue
            # One that keeps failing must not keep taking the others' turn.
            (warm if is_cheap or (status and status.look_failed) else cold).append(name)
        return warm, cold

    def _urgency(self, name: str, glance: bool) -> Urgency:
        row, status = self.snapshot.series[name], self.statuses.get(name)
        has_news = status is not None and row.changed_from is not None
        if has_news and name in self.incidents:
            return Urgency.OPEN_INCIDENT
        with self._minding(None):  # the look itself will meet the same fault, and tell of it
            if glance and self.watches[name].breaks_a_limit(self.snapshot, row, status):
                return Urgency.BROKEN_LIMIT
        return Urgency.NEW_READINGS if has_news else Urgency.HISTORY

    def _turns(self) -> Iterator[list[str]]:
        """A group's members go together, because each is told of in the light of the others."""
        groups: dict[tuple[bool, str], list[str]] = {}
        for name in self.put_off:
            group = self.watches[name].instrument.group
            groups.setdefault((group is None, group or name), []).append(name)
        turn: list[str] = []
        for members in sorted(groups.values(), key=lambda names: -max(self.put_off[name] for name in names)):
            turn += members
            if len(turn) >= _COLD_AT_ONCE:
                yield turn
                turn = []
        if turn:
            yield turn

    def _look(self, names: list[str]) -> None:
        looks: list[Look] = []
        readings = 0
        for name in names:
            with self._minding(name):
                known = self.snapshot.series[name], self.statuses.get(name), self.incidents.get(name)
                looks.append(self.watches[name].begin_look(self.snapshot, *known))
                readings += len(looks[-1].record.readings)
            if readings > _READINGS_AT_ONCE:
                self._conclude(looks)
                looks, readings = [], 0
        if looks:
            self._conclude(looks)

    def _conclude(self, looks: list[Look]) -> None:
        """Those that fail together are halved, until the one at fault is alone."""
        if len(looks) == 1:
            self._conclude_alone(looks[0])
            return
        with self._minding(None):
            names = [look.instrument.id for look in looks]
            self.outcomes.update(zip(names, conclude(looks, self.snapshot.connection), strict=True))
            return
        self._conclude(looks[: len(looks) // 2])
        self._conclude(looks[len(looks) // 2 :])

    def _conclude_alone(self, look: Look) -> None:
        """A try that works replaces the outcome of those that failed."""
        name = look.instrument.id
        for attempt in (look, *look.with_fewer_models()):
            with self._minding(name):
                (self.outcomes[name],) = conclude([attempt], self.snapshot.connection)
                return
            look.expectations.forget()

    @contextmanager
    def _minding(self, name: str | None) -> Iterator[None]:
        """A fault of ours on one instrument must not blind us to the others."""
        try:
            yield
        except self.store_errors:
            raise
        except Exception as error:
            if name is not None:
                log.exception("A look at %s failed", name)
                text, now = f"It could not be assessed: {error!r}", self.snapshot.now
                fault = Finding("not_assessed", Level.ORANGE, text, {"since": now})
                former = self.statuses.get(name) or Status("", history_before=now)
                self.outcomes[name] = Outcome(replace(former, level=Level.UNKNOWN, faults=(fault,)))
