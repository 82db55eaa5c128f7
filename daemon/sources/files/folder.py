"""A watched folder as a source."""

import logging
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import PurePath
from typing import Any

import pandas as pd

from daemon.errors import UserError, say_error
from daemon.sources.files.progress import NO_ROWS, Progress, WatchedFile
from daemon.sources.files.reader import printable
from daemon.sources.files.settings import FolderSettings
from daemon.sources.interface import UNREADABLE, Batch, Contents, Cursor, SourceError

log = logging.getLogger(__name__)

BATCH_ROWS = 20_000
_BATCH_FILES = 1000
_NOT_FOR_READING = (".tmp", ".part", ".filepart", ".partial", ".crdownload", "~", "Thumbs.db", "desktop.ini")
_MOST_REMARKS = 20


class FolderSource:
    def __init__(self, settings: FolderSettings, timezone: str) -> None:
        self._settings, self._timezone = settings, timezone

    def poll(self, cursor: Cursor, now: float) -> Iterator[Batch]:
        before = {name: Progress(**entry) for name, entry in cursor.get("files", {}).items()}
        by_inode = {progress.inode: progress for progress in before.values()}
        found = self._files()
        names = {file.name for file in found}
        state: dict[str, dict[str, Any]] = {
            key: {name: entry for name, entry in cursor.get(key, {}).items() if name in names}
            for key in ("files", UNREADABLE)
        }
        state["latest"] = dict(cursor.get("latest", {}))
        waiting: list[Batch] = []
        waiting_rows = 0
        for file in found:
            progress = before.get(file.name)
            # Rotation renames a file, and gives its old name to a new one.
            if progress is None or progress.inode != file.status.st_ino:
                progress = by_inode.get(file.status.st_ino, progress or Progress())
            if batch := _take_in(file, progress, state, now):
                waiting.append(batch)
                waiting_rows += len(batch.rows)
            if waiting_rows >= BATCH_ROWS or len(waiting) >= _BATCH_FILES:
                yield from _batches(waiting, state)
                waiting, waiting_rows = [], 0
        if waiting or not before.keys() <= names:
            yield from _batches(waiting, state)

    def sweep(self, cursor: Cursor, now: float) -> Iterator[Batch]:
        """Nothing: a poll sees every change, however old its rows."""
        return iter(())

    def contents(self) -> Contents:
        names, problems, notes = set[str](), [], []
        for file in self._files():
            try:
                batch = file.read(hold_last_line=False)
            except UserError as error:
                problems.append(str(error))
                continue
            names.update(batch.rows["instrument"].unique())
            notes += [f"{file.name}: {note}" for note in batch.notes[1:]]
            notes += [
                f"rows set aside: {len(batch.rejects):,}, such as {first.where}: {first.reason}"
                for first in batch.rejects[:1]
            ]
        return Contents(sorted(names), _newest(problems), _newest(notes))

    def close(self) -> None:
        """No file stays open between polls."""

    def _files(self) -> list[WatchedFile]:
        """Oldest first, so that a later file's correction stands."""
        folder, found = self._settings.folder, []
        try:
            # A glob finds nothing, and says nothing, in a folder that is missing or forbidden.
            os.scandir(folder).close()
            for path in folder.glob(self._settings.pattern):
                name = path.relative_to(folder)
                with suppress(FileNotFoundError):
                    if _is_for_reading(name) and stat.S_ISREG((status := path.stat()).st_mode):
                        shown = printable(name.as_posix())
                        found.append(WatchedFile(path, shown, status, self._settings, self._timezone))
        except OSError as error:
            raise SourceError(f"{error.filename or folder} cannot be read: {error.strerror}") from None
        return sorted(found, key=lambda file: (file.status.st_mtime_ns, file.name))


def _is_for_reading(name: PurePath) -> bool:
    hidden = any(part.startswith((".", "~$")) for part in name.parts)
    return not hidden and not name.name.endswith(_NOT_FOR_READING)


def _take_in(file: WatchedFile, before: Progress, state: Cursor, now: float) -> Batch | None:
    """The file's new rows, with `state` moved past them. None if there is nothing to note."""
    try:
        news = file.news(before, state["latest"], now)
    except Exception as error:  # even a fault of ours in one file must not keep the others from being read
        if isinstance(error.__cause__, FileNotFoundError):
            return None
        if not isinstance(error, UserError):
            log.exception("%s could not be read", file.name)
        since = state[UNREADABLE].get(file.name, [now])[0]
        state[UNREADABLE][file.name] = [since, say_error(error)]
        after = file.looked_at(before)
        # A file that is locked or forbidden may open next time without having changed.
        may_open = isinstance(error.__cause__, OSError)
        state["files"][file.name] = asdict(replace(after, stamp="") if may_open else after)
        return Batch(NO_ROWS)
    if news is None:
        return None
    state[UNREADABLE].pop(file.name, None)
    state["files"][file.name] = asdict(news[1])
    return news[0]


def _batches(waiting: list[Batch], state: Cursor) -> Iterator[Batch]:
    """The cursor goes with the last, so a crash part-way repeats rows and loses none."""
    rows = pd.concat([NO_ROWS, *(batch.rows for batch in waiting)], ignore_index=True)
    *starts, last = range(0, max(len(rows), 1), BATCH_ROWS)
    for start in starts:
        yield Batch(rows.iloc[start : start + BATCH_ROWS].reset_index(drop=True))
    rejects = [reject for batch in waiting for reject in batch.rejects]
    cursor = {key: dict(part) for key, part in state.items()}
    yield Batch(rows.iloc[last:].reset_index(drop=True), rejects, cursor)


def _newest(remarks: list[str]) -> list[str]:
    older = len(remarks) - _MOST_REMARKS
    return [*remarks[older:], f"{older:,} more such, in older files"] if older > 0 else remarks
