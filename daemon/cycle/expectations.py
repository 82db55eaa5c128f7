"""What the baseline said of an instrument's latest readings, kept so that a poll only extends it."""

import numpy as np

from models.interface import Band
from models.record import Bools, Floats

_CALM_KEPT = 8


class Expectations:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._times, self._band = np.empty(0), Band.unknown(0)
        self._calm: list[float] = []

    def recall(self, times: Floats) -> Band | None:
        """The band at these successive readings, if it is held for all of them."""
        if not len(times):
            return None
        end = int(self._times.searchsorted(times[-1], "right"))
        start = end - len(times)
        if start < 0 or self._times[start] != times[0] or self._times[end - 1] != times[-1]:
            return None
        return self._band[start:end]

    def was_calm(self, time: float) -> bool:
        return time in self._calm

    def keep_calm(self, times: Floats, is_calm: Bools) -> None:
        """Which of the readings that were just judged the baseline found normal."""
        calm = [time for time in self._calm if time < times[0]] + times[is_calm][-_CALM_KEPT:].tolist()
        self._calm = calm[-_CALM_KEPT:]

    def keep(self, times: Floats, band: Band, most: int) -> None:
        if len(times) > most:
            # Copies, or a look at the whole history would keep all of it in memory.
            times, band = times[-most:].copy(), Band(*[part.copy() for part in band[-most:].parts])
        self._times, self._band = times, band
