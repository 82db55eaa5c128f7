"""A forecast is the last reading, plus its drift, plus the learned change in each part of it."""

from dataclasses import dataclass

import numpy as np

from models.published.inputs import Inputs
from models.published.learner import Learned
from models.record import Bools, Floats, Indices, Record
from models.storage import storable


@storable("forecast-part")
@dataclass(frozen=True, eq=False)
class Part:
    inputs: Inputs
    next: Learned
    """The change to the next reading, knowing the loads by then."""
    ahead: Learned | None
    """The change at each lead, from what is known at the origin. None if no horizon was asked for."""
    leads: Floats

    def change(
        self, record: Record, last: Indices, times: Floats, origins: Floats | None
    ) -> tuple[Floats, Bools]:
        lead = times - record.readings.times[last]
        if origins is None or self.ahead is None:
            table = self.inputs.for_next(record, last, times if origins is None else origins)
            learned, change = self.next, self.next.predict(table)[:, 0]
        else:
            # All the leads from one origin share a row of inputs.
            distinct, row = np.unique(last, return_inverse=True)
            learned, table = self.ahead, self.inputs.at_origin(record, distinct)
            knots = np.append(0, self.leads)
            shares = np.array([np.interp(lead, knots, one) for one in np.eye(len(knots))[1:]]).T
            change, table = (learned.predict(table)[row] * shares).sum(axis=1), table[row]
        return change, learned.beyond(table, slice(self.inputs.embedding.shape[1], None))


@storable("sum-of-parts")
@dataclass(frozen=True, eq=False)
class SumOfParts:
    parts: tuple[Part, ...]
    drift: float

    @property
    def memory(self) -> int:
        return max(len(part.inputs.embedding) for part in self.parts)

    def predict(
        self, record: Record, last: Indices, times: Floats, origins: Floats | None
    ) -> tuple[Floats, Bools]:
        predicted = record.readings.values[last] + self.drift * (times - record.readings.times[last])
        outside = np.zeros(len(times), dtype=bool)
        for part in self.parts:
            change, beyond = part.change(record, last, times, origins)
            predicted, outside = predicted + change, outside | beyond
        return predicted, outside

    def measures(self, record: Record) -> dict[str, float]:
        return {}
