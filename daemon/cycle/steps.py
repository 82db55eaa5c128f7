"""Estimate the jump that a re-zeroing or a new gauge put into a record."""

import numpy as np
from sqlalchemy import Connection

from alerts.rules.expected import expected_band
from daemon.config.instruments import Instrument
from daemon.cycle.records import stored_model, stored_record
from daemon.errors import UserError
from daemon.store.models import ids_in_force
from daemon.store.series import series_id

_READINGS_EACH_SIDE = 5


def estimate_step(connection: Connection, instrument: Instrument, at: float) -> float:
    """The change in level across `at`, less what the loads explain or else the rate just before."""
    record = stored_record(connection, instrument)
    cut = int(record.readings.times.searchsorted(at))
    if not 0 < cut < len(record.readings):
        raise UserError(f"{instrument.id} needs readings on both sides of that time; or give --step")
    start = max(cut - _READINGS_EACH_SIDE, 0)
    near, before = record.readings[start : cut + _READINGS_EACH_SIDE], cut - start
    reference = ids_in_force(connection).get((series_id(connection, instrument.id) or 0, "reference"))
    baseline = stored_model(connection, reference.id) if reference else None
    explained = expected_band(baseline, record.loads, near.times).predicted
    if np.isnan(explained).any():
        rates = np.diff(near.values[:before]) / np.diff(near.times[:before])
        explained = (np.median(rates) if len(rates) else 0.0) * (near.times - at)
    unexplained = near.values - explained
    return float(np.median(unexplained[before:]) - np.median(unexplained[:before]))
