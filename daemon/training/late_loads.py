"""A reference that was fitted before a load's history arrived would do without that load for good."""

from functools import cache, partial

import numpy as np
from sqlalchemy import Connection

from daemon.config.instruments import Instrument
from daemon.cycle.records import stored_series
from daemon.declarations import Declarations
from daemon.store.models import ModelRow
from daemon.store.series import SeriesRow
from daemon.training.fits import LACKING

_LONGEST_GAP = 0.05  # of the period
_PACES_IN_A_GAP = 3


class LateLoads:
    def __init__(self, connection: Connection, series: dict[str, SeriesRow], declared: Declarations) -> None:
        self._series = series
        self._readings_of = cache(partial(stored_series, connection, declared=declared))

    def have_arrived(self, instrument: Instrument, reference: ModelRow) -> bool:
        """Whole: a history that is still arriving has a gap where the rest will go."""
        start, end = reference.learned_from, reference.learned_to
        middle = (start + end) / 2
        for role in reference.summary.get(LACKING, ()):
            load = getattr(instrument.loads, role)
            row = self._series.get(load.id) if load else None
            if row and row.first_time is not None and row.first_time <= middle:
                covering = self._readings_of(load).since(start).through(end)
                if len(covering) > 1 and covering.times[0] <= middle:
                    allowed = max(_LONGEST_GAP * (end - start), _PACES_IN_A_GAP * covering.pace)
                    if np.diff(covering.times, append=end).max() <= allowed:
                        return True
        return False
