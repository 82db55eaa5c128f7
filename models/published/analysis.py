"""A look at one record before modelling it: its phase space and its wavelet parts."""

from dataclasses import dataclass

import numpy as np

from models.interface import FitError
from models.published import chaos, wavelets
from models.published.inputs import is_creeping
from models.record import Floats, Record, Series
from models.requirements import require_history

MOST_STEPS = 2000
"""The neighbour search grows with the square of the steps, so it takes the latest so many."""


@dataclass(frozen=True, eq=False)
class Analysis:
    readings: Series
    wavelet_order: int
    parts: dict[str, Floats]
    increments: bool
    """Whether the phase space is that of the changes between steps, because the record creeps."""
    steps: int
    autocorrelation: Floats
    delay: int
    false_neighbours: Floats
    dimension: int
    divergence: chaos.Divergence

    @property
    def horizon(self) -> float | None:
        """The seconds over which an error grows by a factor e; None if neighbours do not part."""
        exponent = self.divergence.exponent
        return self.readings.pace / exponent if exponent * self.steps > 1 else None

    @property
    def noisy(self) -> bool:
        return bool(self.false_neighbours.min() > chaos.FEW_FALSE_NEIGHBOURS)


def analyse(record: Record) -> Analysis:
    """The phase space needs even steps, so the readings are interpolated at their usual pace."""
    require_history(record)
    readings, creeping = record.readings, is_creeping(record)
    count = min(int(np.ptp(readings.times) / readings.pace) + 1, MOST_STEPS)
    even = np.interp(
        readings.times[-1] - readings.pace * np.arange(count)[::-1], readings.times, readings.values
    )
    values = np.diff(even) if creeping else even
    if values.std() <= 1e-13 * np.abs(even).max():
        raise FitError("its latest readings are constant or on a straight line, so they have no phase space")
    delay = chaos.delay(values, max(len(values) // 20, 1))
    false_shares = chaos.false_neighbours(values, delay)
    dimension, order = chaos.embedding_dimension(false_shares), wavelets.order_for(len(readings))
    return Analysis(
        readings,
        order,
        wavelets.split(readings.values, order),
        creeping,
        len(values),
        chaos.autocorrelation(values, min(4 * delay + 10, len(values) // 2)),
        delay,
        false_shares,
        dimension,
        chaos.divergence(values, dimension, delay),
    )
