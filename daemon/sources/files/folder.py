"""A watched folder as a source."""

from collections.abc import Iterator

from daemon.sources.files.reader import read_file
from daemon.sources.files.settings import FolderSettings
from daemon.sources.interface import Batch, Cursor


class FolderSource:
    def __init__(self, settings: FolderSettings, timezone: str) -> None:
        self._settings, self._timezone = settings, timezone

    def poll(self, cursor: Cursor, now: float) -> Iterator[Batch]:
        for path in sorted(self._settings.folder.glob(self._settings.pattern)):
            yield read_file(path, self._settings, self._timezone)

    def sweep(self, cursor: Cursor, now: float) -> Iterator[Batch]:
        return iter(())

    def instruments(self) -> list[str]:
        return sorted({name for batch in self.poll({}, 0) for name in batch.rows["instrument"].unique()})

    def close(self) -> None:
        """No file stays open between polls."""
