"""What is new in one file of a watched folder.

A file that has changed is read whole, since its top and its other rows decide what a row means. If it
begins with the readings that it gave last time, only the rest are passed on.
"""

import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from daemon.sources.files.layout import NoRowsYet
from daemon.sources.files.reader import read_file
from daemon.sources.files.settings import FolderSettings
from daemon.sources.files.table import QUOTED_LENGTH, FileBatch
from daemon.sources.interface import Batch, Reject
from models.durations import DAY, MINUTE

SETTLE = 5 * MINUTE
"""How long a file must rest before a last line with no line end is taken to be all there will be."""
NO_ROWS = pd.DataFrame(columns=["instrument", "time", "value", "fault"]).astype(
    {"instrument": str, "time": float, "value": float, "fault": str}
)
_CLOCK_SLACK = 5 * MINUTE


@dataclass(frozen=True)
class Progress:
    """How far one file has been read."""

    stamp: str = ""
    inode: int = 0
    rows: int = 0
    rows_digest: str = ""
    rejects: int = 0
    rejects_digest: str = ""
    holding_since: float | None = None
    """When its last line was found without a line end, while that line is held back."""
    ends_lines: bool = False
    """Whether it has been seen to finish with a line end, so that a last line without one is cut short."""
    second_pass: bool = False
    ahead_from: float | None = None
    """Its earliest time that was over a day ahead, and so set aside. The wrong clock may have been ours."""


@dataclass(frozen=True)
class WatchedFile:
    """A file as one poll finds it."""

    path: Path
    name: str
    """Within the folder, as text that can be stored."""
    status: os.stat_result
    settings: FolderSettings
    timezone: str

    def read(self, hold_last_line: bool) -> FileBatch:
        try:
            return read_file(self.path, self.settings, self.timezone, hold_last_line=hold_last_line)
        except NoRowsYet:
            # Its only row may be the one held back, so it is worth another look once it has settled.
            return FileBatch(NO_ROWS, unfinished="?" if hold_last_line else "")

    def looked_at(self, before: Progress) -> Progress:
        """So that it is not read again until it changes."""
        return replace(
            before, stamp=self._stamp, inode=self.status.st_ino, holding_since=None, ahead_from=None
        )

    def news(self, before: Progress, latest: dict[str, float], now: float) -> tuple[Batch, Progress] | None:
        """Updates `latest`, the newest time of each instrument in the folder."""
        at_rest = self._stamp == before.stamp
        settled = at_rest and (before.holding_since is None or abs(now - before.holding_since) >= SETTLE)
        due = before.ahead_from is not None and before.ahead_from <= now + DAY
        if at_rest and not due and not (settled and before.holding_since is not None):
            return None
        batch = self.read(hold_last_line=not settled or before.ends_lines)

        hashes = pd.util.hash_pandas_object(batch.rows, index=False).to_numpy()
        known = before.rows if _digest(hashes[: before.rows].tobytes()) == before.rows_digest else 0
        # A file that has been replaced may come from another writer.
        ends_lines = (before.ends_lines and known > 0) or not (batch.unfinished or batch.rows.empty)
        rejects = batch.rejects
        if batch.unfinished and settled and ends_lines:
            content = batch.unfinished[:QUOTED_LENGTH]
            rejects = [*rejects, Reject(f"{self.name} last line", content, "it has no line end")]
        told = before.rejects if _digest_of(rejects[: before.rejects]) == before.rejects_digest else 0

        second_pass = before.second_pass if known else _is_second_pass(batch, latest, self.status.st_mtime)
        rows = batch.rows
        if second_pass and batch.delays is not None:
            rows = rows.assign(time=rows["time"] + batch.delays)
        ahead = rows["time"][rows["time"] > now + DAY]
        rows = rows[(np.arange(len(rows)) >= known) | (due and rows["time"] >= before.ahead_from)]
        for instrument, time in rows[rows["time"] < now + SETTLE].groupby("instrument")["time"].max().items():
            latest[str(instrument)] = max(time, latest.get(str(instrument), time))
        return Batch(rows, rejects[told:]), replace(
            self.looked_at(before),
            rows=len(hashes),
            rows_digest=_digest(hashes.tobytes()),
            rejects=len(rejects),
            rejects_digest=_digest_of(rejects),
            holding_since=now if batch.unfinished and not settled else None,
            ends_lines=ends_lines,
            second_pass=second_pass,
            ahead_from=float(ahead.min()) if len(ahead) else None,
        )

    @property
    def _stamp(self) -> str:
        # The change time moves even when a copy keeps its size and date. New settings mean a new reading.
        status = self.status
        state = status.st_size, status.st_mtime_ns, status.st_ctime_ns, self.settings, self.timezone
        return _digest(repr(state).encode())


def _is_second_pass(batch: FileBatch, latest: dict[str, float], written: float) -> bool:
    """Whether a file that begins in the repeated autumn hour was begun after the clock went back."""
    if batch.delays is None or batch.rows.empty:
        return False
    first = int(np.argmin(batch.rows["time"]))
    instrument, time = batch.rows["instrument"].iloc[first], batch.rows["time"].iloc[first]
    return bool(
        latest.get(instrument, -np.inf) >= time and written + _CLOCK_SLACK >= time + batch.delays[first]
    )


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def _digest_of(rejects: list[Reject]) -> str:
    return _digest(repr([(reject.content, reject.reason) for reject in rejects]).encode())
