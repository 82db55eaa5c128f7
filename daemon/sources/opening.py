"""From a `[[sources]]` entry to a source that cannot hang."""

from collections.abc import Iterator
from concurrent.futures import Future, wait

from alerts.threads import in_a_thread
from daemon.config.schema import SourceSettings
from daemon.sources.database.source import DatabaseSource
from daemon.sources.files.folder import FolderSource
from daemon.sources.files.settings import FolderSettings
from daemon.sources.interface import Batch, Contents, Cursor, Source, SourceError
from models.durations import MINUTE, say_duration

LONGEST_SILENCE = 10 * MINUTE
"""For one batch, which may be a workbook of the largest size."""
_STATEMENTS_A_BATCH = 10


def open_source(settings: SourceSettings, timezone: str) -> Source:
    if isinstance(settings, FolderSettings):
        return _Bounded(FolderSource(settings, timezone), 0)
    return _Bounded(DatabaseSource(settings, timezone), _STATEMENTS_A_BATCH * settings.timeout)


class _Bounded:
    """A read from a stalled network disk never returns, and a poll that never ends would tell nobody."""

    def __init__(self, source: Source, needs: float) -> None:
        self._source, self._needs = source, needs
        self._latest: Future[Batch | None] | None = None

    def poll(self, cursor: Cursor, now: float) -> Iterator[Batch]:
        return self._each_in_time(self._source.poll(cursor, now))

    def sweep(self, cursor: Cursor, now: float) -> Iterator[Batch]:
        return self._each_in_time(self._source.sweep(cursor, now))

    def contents(self) -> Contents:
        return self._source.contents()

    def close(self) -> None:
        self._source.close()

    def _each_in_time(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        while batch := self._next_in_time(batches):
            yield batch

    def _next_in_time(self, batches: Iterator[Batch]) -> Batch | None:
        patience = max(LONGEST_SILENCE, self._needs)
        # While an earlier read still hangs, another would only hang beside it.
        if self._latest is None or self._latest.done():
            self._latest = reading = in_a_thread(lambda: next(batches, None))
            if wait([reading], patience).done:
                self._latest = None
                return reading.result()
        raise SourceError(f"there was no answer within {say_duration(patience)}, as from a stalled disk")
