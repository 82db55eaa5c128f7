"""A watched folder as a source.

A file that has changed is read whole, since its top and its other rows decide what a row means. If it
begins with the readings that it gave last time, only the rest are passed on.
"""

import hashlib
import os
import stat
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from daemon.errors import UserError
from daemon.sources.files.layout import NoRowsYet
from daemon.sources.files.reader import printable, read_file
from daemon.sources.files.settings import FolderSettings
from daemon.sources.files.table import QUOTED_LENGTH, FileBatch
from daemon.sources.interface import Batch, Cursor, Reject, SourceError
from models.durations import DAY, MINUTE

SETTLE = 5 * MINUTE
"""How long a file must rest before a last line with no line end is taken to be all there will be."""
BATCH_ROWS = 20_000
_CLOCK_SLACK = 5 * MINUTE
_NOT_FOR_READING = (".tmp", ".part", ".filepart", ".partial", ".crdownload", "~", "Thumbs.db", "desktop.ini")
_NO_ROWS = pd.DataFrame(columns=["instrument", "time", "value", "fault"]).astype(
    {"instrument": str, "time": float, "value": float, "fault": str}
)


@dataclass(frozen=True)
class _Progress:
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


class FolderSource:
    def __init__(self, settings: FolderSettings, timezone: str) -> None:
        self._settings, self._timezone = settings, timezone

    def poll(self, cursor: Cursor, now: float) -> Iterator[Batch]:
        before = {name: _Progress(**entry) for name, entry in cursor.get("files", {}).items()}
        by_inode = {progress.inode: progress for progress in before.values()}
        found = self._files()
        files = {name: entry for name, entry in cursor.get("files", {}).items() if name in found}
        latest: dict[str, float] = dict(cursor.get("latest", {}))
        waiting: list[Batch] = []
        waiting_rows = 0
        for name, status in found.items():
            progress = before.get(name)
            # Rotation renames a file, and gives its old name to a new one.
            if progress is None or progress.inode != status.st_ino:
                progress = by_inode.get(status.st_ino, progress or _Progress())
            news = self._news(name, status, progress, latest, now)
            if news:
                files[name] = asdict(news[1])
                waiting.append(news[0])
                waiting_rows += len(news[0].rows)
            if waiting_rows >= BATCH_ROWS:
                yield from _batches(waiting, {"files": dict(files), "latest": dict(latest)})
                waiting, waiting_rows = [], 0
        if waiting or not before.keys() <= found.keys():
            yield from _batches(waiting, {"files": files, "latest": latest})

    def sweep(self, cursor: Cursor, now: float) -> Iterator[Batch]:
        """Nothing: a poll sees every change, however old its rows."""
        return iter(())

    def instruments(self) -> list[str]:
        names, failures = set[str](), []
        for name in self._files():
            try:
                names.update(self._read(name, hold_last_line=False).rows["instrument"].unique())
            except UserError as error:
                failures.append(str(error))
        if failures and not names:
            raise SourceError(failures[0])
        return sorted(names)

    def close(self) -> None:
        """No file stays open between polls."""

    def _files(self) -> dict[str, os.stat_result]:
        """Oldest first, so that a later file's correction stands."""
        folder, found = self._settings.folder, {}
        try:
            # A glob finds nothing, and says nothing, in a folder that is missing or forbidden.
            os.scandir(folder).close()
            for path in folder.glob(self._settings.pattern):
                name = path.relative_to(folder)
                if any(part.startswith((".", "~$")) for part in name.parts) or path.name.endswith(
                    _NOT_FOR_READING
                ):
                    continue
                try:
                    status = path.stat()
                except FileNotFoundError:
                    continue
                if stat.S_ISREG(status.st_mode):
                    found[name.as_posix()] = status
        except OSError as error:
            raise SourceError(f"the folder {folder} cannot be read: {error.strerror}") from None
        return dict(sorted(found.items(), key=lambda item: (item[1].st_mtime_ns, item[0])))

    def _read(self, name: str, hold_last_line: bool) -> FileBatch:
        path = self._settings.folder / name
        try:
            return read_file(path, self._settings, self._timezone, hold_last_line=hold_last_line)
        except NoRowsYet:
            # Its only row may be the one held back, so it is worth another look once it has settled.
            return FileBatch(_NO_ROWS, unfinished="?" if hold_last_line else "")

    def _news(
        self, name: str, status: os.stat_result, before: _Progress, latest: dict[str, float], now: float
    ) -> tuple[Batch, _Progress] | None:
        # The change time moves even when a copy keeps its size and date. New settings mean a new reading.
        state = status.st_size, status.st_mtime_ns, status.st_ctime_ns, self._settings, self._timezone
        stamp = _digest(repr(state).encode())
        at_rest = stamp == before.stamp
        settled = at_rest and (before.holding_since is None or abs(now - before.holding_since) >= SETTLE)
        due = before.ahead_from is not None and before.ahead_from <= now + DAY
        if at_rest and not due and not (settled and before.holding_since is not None):
            return None
        after = replace(before, stamp=stamp, inode=status.st_ino, holding_since=None, ahead_from=None)
        try:
            batch = self._read(name, hold_last_line=not settled or before.ends_lines)
        except UserError as error:
            if isinstance(error.__cause__, FileNotFoundError):
                return None
            # A file that is locked or forbidden may open next time without having changed.
            after = replace(after, stamp="" if isinstance(error.__cause__, OSError) else stamp)
            return Batch(_NO_ROWS, [Reject(printable(name), "", str(error))]), after

        hashes = pd.util.hash_pandas_object(batch.rows, index=False).to_numpy()
        known = before.rows if _digest(hashes[: before.rows].tobytes()) == before.rows_digest else 0
        # A file that has been replaced may come from another writer.
        ends_lines = (before.ends_lines and known > 0) or not (batch.unfinished or batch.rows.empty)
        rejects = batch.rejects
        if batch.unfinished and not settled:
            after = replace(after, holding_since=now)
        elif batch.unfinished and ends_lines:
            content = batch.unfinished[:QUOTED_LENGTH]
            rejects = [*rejects, Reject(f"{printable(name)} last line", content, "it has no line end")]
        told = before.rejects if _digest_of(rejects[: before.rejects]) == before.rejects_digest else 0
        second_pass = before.second_pass if known else _is_second_pass(batch, latest, status.st_mtime)
        rows = batch.rows
        if second_pass and batch.delays is not None:
            rows = rows.assign(time=rows["time"] + batch.delays)
        ahead = rows["time"][rows["time"] > now + DAY]
        rows = rows[(np.arange(len(rows)) >= known) | (due and rows["time"] >= before.ahead_from)]
        for instrument, time in rows[rows["time"] < now + SETTLE].groupby("instrument")["time"].max().items():
            latest[str(instrument)] = max(time, latest.get(str(instrument), time))
        return Batch(rows, rejects[told:]), replace(
            after,
            rows=len(hashes),
            rows_digest=_digest(hashes.tobytes()),
            rejects=len(rejects),
            rejects_digest=_digest_of(rejects),
            ends_lines=ends_lines,
            second_pass=second_pass,
            ahead_from=float(ahead.min()) if len(ahead) else None,
        )


def _is_second_pass(batch: FileBatch, latest: dict[str, float], written: float) -> bool:
    """Whether a file that begins in the repeated autumn hour was begun after the clock went back."""
    if batch.delays is None or batch.rows.empty:
        return False
    first = int(np.argmin(batch.rows["time"]))
    instrument, time = batch.rows["instrument"].iloc[first], batch.rows["time"].iloc[first]
    return bool(
        latest.get(instrument, -np.inf) >= time and written + _CLOCK_SLACK >= time + batch.delays[first]
    )


def _batches(waiting: list[Batch], cursor: Cursor) -> Iterator[Batch]:
    """The cursor goes with the last, so a crash part-way repeats rows and loses none."""
    rows = pd.concat([_NO_ROWS, *(batch.rows for batch in waiting)], ignore_index=True)
    *starts, last = range(0, max(len(rows), 1), BATCH_ROWS)
    for start in starts:
        yield Batch(rows.iloc[start : start + BATCH_ROWS].reset_index(drop=True))
    rejects = [reject for batch in waiting for reject in batch.rejects]
    yield Batch(rows.iloc[last:].reset_index(drop=True), rejects, cursor)


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def _digest_of(rejects: list[Reject]) -> str:
    return _digest(repr([(reject.content, reject.reason) for reject in rejects]).encode())
