"""Readings summed up in slots of time, so that the test for a ramp costs the same at any pace."""

from typing import NamedTuple

import numpy as np

from alerts.rules.dam.past_errors import predictions
from alerts.rules.dam.windows import running_totals
from models.durations import DAY
from models.interface import Reference
from models.record import Floats, Indices, Loads, Record, Series
from models.tracker.learning import fit_tracker
from models.tracker.tracker import Tracker

SLOT, MOST_IN_SLOT = 6 * DAY, 32


class Slots(NamedTuple):
    """Each ends at the first reading in a slot of time, and holds the readings since the one before."""

    starts: Indices
    ends: Indices
    counts: Floats
    residuals: Floats
    """Their mean. With the value expected at the end, it stands for a reading there that has less noise."""

    @classmethod
    def of(cls, times: Floats, residuals: Floats, slot: float) -> "Slots":
        numbers, known = np.floor(times / slot), np.isfinite(residuals)
        ends = (numbers[1:] != numbers[:-1]).nonzero()[0] + 1
        starts, ends = np.concatenate(([0], ends + 1))[:-1][known[ends]], ends[known[ends]]
        sums = running_totals(np.where(known, residuals, 0), known)
        totals, counts = sums.take(ends + 1, axis=1) - sums.take(starts, axis=1)
        return cls(starts, ends, counts, totals / counts)


def slot_at(pace: float) -> float:
    return max(min(SLOT, MOST_IN_SLOT * pace), 0.4 * pace)


def fit_slot_tracker(reference: Reference, record: Record, pace: float) -> Tracker | None:
    """It takes only the loads that the reference does, since readings wait for no others."""
    readings, slot = record.readings, slot_at(pace)
    predicted = predictions(reference, record.loads, readings.times)
    slots = Slots.of(readings.times, readings.values - predicted, slot)
    loads = Loads(**{name: getattr(record.loads, name) for name in reference.summary.loads})
    rows = Series(readings.times[slots.ends], predicted[slots.ends] + slots.residuals)
    return fit_tracker(Record(readings, loads), rows, slot)
