"""Fits that hang. Each worker imports this, so it imports nothing slow."""

import os
import time
from pathlib import Path


class StallingTask:
    """A task whose first try writes its process's id to `marker`, and then hangs."""

    def __init__(self, task, marker):
        self.__dict__.update(vars(task), _record=task.record, _marker=marker)

    @property
    def record(self):
        if not self._marker.exists():
            draft = Path(f"{self._marker}.draft")
            draft.write_text(str(os.getpid()))
            draft.rename(self._marker)
            time.sleep(600)
        return self._record


class Stalling:
    """Real workers, on which the first try at P1's forecaster hangs."""

    def __init__(self, workers, marker):
        self._workers, self.marker, self.release = workers, marker, workers.release

    @property
    def count(self):
        return self._workers.count

    def submit(self, task):
        hangs = (task.instrument.id, task.role) == ("P1", "forecaster")
        return self._workers.submit(StallingTask(task, self.marker) if hangs else task)

    def stalled_process(self):
        return self.marker.exists() and int(self.marker.read_text())
