"""A forecast that crosses a limit."""

from itertools import pairwise

import numpy as np

from alerts.findings import Finding, amount
from alerts.levels import Level
from alerts.rules.settings import RuleSettings
from alerts.rules.spikes import WINDOW, ends_spike
from alerts.rules.verdict import Levels, Verdict
from models.durations import say_duration
from models.interface import Band, Forecaster
from models.record import Floats, Record

LEADS = 8
_MOST_READINGS_AHEAD = 1000


def reach(horizon: float, pace: float) -> float:
    """How far ahead to forecast: at least to the next reading, and no further than the pace can support."""
    return min(max(horizon, pace), _MOST_READINGS_AHEAD * pace)


def outlook(forecaster: Forecaster, record: Record, leads: Floats, first: int) -> Band:
    """Forecasts for each lead from each reading from `first` on, origin by origin.

    A spike is left out of the forecasts made after the next reading has contradicted it.
    """
    unused = max(first - forecaster.memory - 2 * WINDOW, 0)
    readings, first = record.readings[unused:], first - unused
    after_spikes = np.flatnonzero(ends_spike(readings.values))
    bands = []
    for start, stop in pairwise([first, *after_spikes[after_spikes > first], len(readings)]):
        kept = np.ones(stop, dtype=bool)
        kept[after_spikes[after_spikes <= start] - 1] = False
        origins = np.repeat(readings.times[start:stop], len(leads))
        known = Record(readings[:stop][kept], record.loads, record.structure)
        bands.append(forecaster.ahead(known, origins, origins + np.tile(leads, stop - start)))
    return Band.joined(bands)


def judge_forecast(
    forecaster: Forecaster, record: Record, settings: RuleSettings, leads: Floats, first: int
) -> tuple[Verdict, Band]:
    """One level below the limit that two forecasts in a row cross. Also gives the newest forecast."""
    band = outlook(forecaster, record, leads, first)
    predicted = band.predicted.reshape(-1, len(leads))
    crossed = _limits_crossed(predicted, settings)
    before = np.zeros(1, dtype=np.int8)
    if first and crossed[0].any():
        earlier = Record(record.readings[:first], record.loads, record.structure)
        before = _limits_crossed(outlook(forecaster, earlier, leads, first - 1).predicted, settings).max(
            None
        )[None]
    worst = crossed.max(axis=1)
    agreed = np.minimum(worst, np.concatenate([before, worst[:-1]]))
    levels = np.full(len(record.readings), Level.UNKNOWN, dtype=np.int8)
    levels[first:] = np.where(
        np.isnan(predicted).all(axis=1), Level.UNKNOWN, np.maximum(agreed - 1, agreed > 0)
    )

    def explain(index: int) -> Finding:
        row, limit_level = index - first, Level(agreed[index - first])
        column = int(np.argmax(crossed[row] >= limit_level))
        value, lead = float(predicted[row, column]), float(leads[column])
        text = (
            f"The forecast is {amount(value, settings.unit)} in {say_duration(lead)}, "
            f"beyond the {limit_level} limit."
        )
        facts = {"forecast": value, "lead": lead, "limit_level": str(limit_level)}
        return Finding("forecast", Level(levels[index]), text, facts)

    return Verdict("forecast", levels, explain), band[-len(leads) :]


def _limits_crossed(predicted: Floats, settings: RuleSettings) -> Levels:
    crossed = np.zeros(predicted.shape, dtype=np.int8)
    for name, (low, high) in settings.limits.items():
        crossed[(predicted < low) | (predicted > high)] = Level.named(name)
    return crossed
