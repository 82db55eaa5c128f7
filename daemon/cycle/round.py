"""Which instruments one pass looks at, and in what order.

A look is cheap once an instrument's models and rows are in memory. The others, as after a restart or a change
to the config, share a time limit in each pass, the most urgent first, so that no warning waits for them all.
"""

import logging
import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum

from alerts.findings import Finding
from alerts.incidents.incident import Incident
from alerts.levels import Level
from daemon.cycle.look import Outcome, conclude
from daemon.cycle.snapshot import Snapshot
from daemon.cycle.watch import Watch
from daemon.store.statuses import Status

log = logging.getLogger(__name__)

_SECONDS_FOR_COLD_LOOKS = 1.0
_WARM_AT_ONCE, _COLD_AT_ONCE = 500, 16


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
        for start in range(0, len(warm), _WARM_AT_ONCE):
            self._look(warm[start : start + _WARM_AT_ONCE])
        self.put_off.update((name, self._urgency(name, glance=len(cold) > _COLD_AT_ONCE)) for name in cold)
        deadline = time.monotonic() + _SECONDS_FOR_COLD_LOOKS
        for names in self._turns():
            self._look(names)
            for name in names:
                del self.put_off[name]
            if time.monotonic() > deadline and Urgency.OPEN_INCIDENT not in self.put_off.values():
                break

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
                cold.append(name)
            elif row.changed_from is not None or self.stale_from(name) < math.inf:
                (warm if watch.is_warm else cold).append(name)
        return warm, cold

    def _urgency(self, name: str, glance: bool) -> Urgency:
        row, status = self.snapshot.series[name], self.statuses.get(name)
        has_news = status is not None and row.changed_from is not None
        if has_news and name in self.incidents:
            return Urgency.OPEN_INCIDENT
        try:
            if glance and self.watches[name].breaks_a_limit(self.snapshot, row, status):
                return Urgency.BROKEN_LIMIT
        except self.store_errors:
            raise
        except Exception:  # the look itself will meet this fault, and tell of it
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
        """A fault of ours on one instrument must not blind us to the others."""
        snapshot, statuses = self.snapshot, self.statuses
        try:
            looks = [
                self.watches[name].begin_look(
                    snapshot, snapshot.series[name], statuses.get(name), self.incidents.get(name)
                )
                for name in names
            ]
            self.outcomes.update(zip(names, conclude(looks, snapshot.connection), strict=True))
            return
        except self.store_errors:
            raise
        except Exception as error:
            if len(names) == 1:
                log.exception("%s could not be assessed", names[0])
                self.outcomes[names[0]] = self._not_assessed(names[0], error)
                return
        self._look(names[: len(names) // 2])
        self._look(names[len(names) // 2 :])

    def _not_assessed(self, name: str, error: Exception) -> Outcome:
        text = f"It could not be assessed: {error!r}"
        fault = Finding("not_assessed", Level.ORANGE, text, {"since": self.snapshot.now})
        former = self.statuses.get(name) or Status("", history_before=self.snapshot.now)
        return Outcome(replace(former, level=Level.UNKNOWN, faults=(fault,)))
