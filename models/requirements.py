"""What the plain and published models ask of a record before they learn from it."""

from dataclasses import replace

import numpy as np

from models.interface import FEWEST_READINGS, FitError
from models.record import Record

_FEWEST_LOADED = 40


def require_history(record: Record) -> None:
    count = len(record.readings)
    if count < FEWEST_READINGS:
        raise FitError(f"it has {count} readings, and a model needs at least {FEWEST_READINGS}")
    if np.ptp(record.readings.values) == 0:
        raise FitError("its readings never change, so there is nothing to learn or to size a band from")


def with_loads(record: Record, wanted: tuple[str, ...]) -> tuple[Record, tuple[str, ...], tuple[str, ...]]:
    """The record from when its usable loads begin, their names, and notes on what was left out."""
    times = record.readings.times
    starts, notes = {}, []
    for name, load in record.loads.present().items():
        if name in wanted:
            # The first row of rain covers an unknown span, so rain begins with the second.
            start = load.times[:2][-1] if name == "rainfall" else load.times[0]
            if np.sum((times >= start) & (times <= load.times[-1])) >= max(len(times) / 2, _FEWEST_LOADED):
                starts[name] = start
            else:
                notes.append(f"the {name} is left out: it spans too few of the readings")
    readings = record.readings.since(max(starts.values(), default=times[0]))
    if len(readings) < len(times):
        notes.append(f"{len(times) - len(readings)} readings from before the loads begin are left out")
    return replace(record, readings=readings), tuple(starts), tuple(notes)
