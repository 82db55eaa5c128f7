"""The reference's band at an instrument's latest readings, kept so that a poll only extends it."""

import numpy as np

from models.interface import Band
from models.record import Floats


class Expectations:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._times, self._band = np.empty(0), Band.unknown(0)

    def recall(self, times: Floats) -> Band | None:
        """The band at these successive readings, if it is held for all of them."""
        if not len(times):
            return None
        end = int(self._times.searchsorted(times[-1], "right"))
        start = end - len(times)
        if start < 0 or self._times[start] != times[0] or self._times[end - 1] != times[-1]:
            return None
        return self._band[start:end]

    def keep(self, times: Floats, band: Band, most: int) -> None:
        if len(times) > most:
            # Copies, or a look at the whole history would keep all of it in memory.
            times, band = times[-most:].copy(), Band(*[part.copy() for part in band[-most:].parts])
        self._times, self._band = times, band
