"""A forecast that crosses a limit."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from alerts.findings import Finding, amount
from alerts.levels import Level
from alerts.rules.settings import RuleSettings
from alerts.rules.spikes import WINDOW, ends_spike
from alerts.rules.verdict import Levels, Verdict, unknown_levels
from models.durations import say_duration
from models.interface import Band, Forecaster, Model
from models.record import Floats, Record
from models.stacks import in_stacks, likeness, stacked
from models.storage import storable

LEADS = 8
_MOST_READINGS_AHEAD = 1000
_PACE_READINGS = 100
_READINGS_A_FORECAST = 1000
"""A forecast from one origin takes about as much room as rules do for so many."""


@storable("lookout")
@dataclass(frozen=True, eq=False)
class Lookout:
    """A forecaster, and the lead times that it was fitted for."""

    forecaster: Forecaster
    leads: Floats


class Origins(NamedTuple):
    """The readings from `first` on, from each of which there is to be a forecast for every lead."""

    lookout: Lookout
    record: Record
    first: int


def fit_lookout(
    record: Record, model: Model, settings: RuleSettings, tuned: dict[str, object] | None = None
) -> Lookout:
    pace = record.readings[-_PACE_READINGS:].pace
    # At least to the next reading, and no further than the pace can support.
    horizon = min(max(settings.horizon, pace), _MOST_READINGS_AHEAD * pace)
    forecaster = model.fit_forecaster(record, horizon, settings=tuned)
    return Lookout(forecaster, np.unique(np.linspace(pace, horizon, min(LEADS, round(horizon / pace)))))


def forecasts(asked: Sequence[Origins]) -> list[Band]:
    """For each instrument, origin by origin.

    A spike is left out of the forecasts made after the next reading has contradicted it.
    """
    asked = [_within_memory(each) for each in asked]
    after_spikes = in_stacks(
        [each.record.readings.values for each in asked],
        lambda values: (None, len(values)),
        lambda alike: np.atleast_2d(ends_spike(stacked(alike))).tolist(),
    )
    stretches = [_between_spikes(*pair) for pair in zip(asked, after_spikes, strict=True)]
    bands = iter(in_stacks([each for own in stretches for each in own], _kind, _ahead))
    return [Band.joined([next(bands) for _ in own]) for own in stretches]


def _within_memory(asked: Origins) -> Origins:
    lookout, record, first = asked
    unused = max(first - lookout.forecaster.memory - 2 * WINDOW, 0)
    return Origins(lookout, record[unused:], first - unused)


def _between_spikes(asked: Origins, is_after_spike: list[bool]) -> list[Origins]:
    if not any(is_after_spike):
        return [asked]
    lookout, record, first = asked
    after_spikes, stretches = np.flatnonzero(is_after_spike), []
    for start, stop in pairwise([first, *after_spikes[after_spikes > first].tolist(), len(is_after_spike)]):
        kept = np.ones(stop, dtype=bool)
        kept[after_spikes[after_spikes <= start] - 1] = False
        stretches.append(Origins(lookout, record[:stop][kept], int(kept[:start].sum())))
    return stretches


def _kind(asked: Origins) -> tuple[Hashable, int]:
    lookout, record, first = asked
    count = len(record.readings) - first
    return (likeness(lookout.forecaster), len(lookout.leads), record.loads), count * _READINGS_A_FORECAST


def _ahead(alike: list[Origins]) -> list[Band]:
    lookout = stacked([each.lookout for each in alike])
    readings = stacked([each.record.readings for each in alike])
    count = len(alike[0].record.readings) - alike[0].first
    origins = np.repeat(readings.times[..., -count:], lookout.leads.shape[-1], axis=-1)
    record = replace(alike[0].record, readings=readings)
    return lookout.forecaster.ahead(record, origins, origins + np.tile(lookout.leads, count)).unstacked()


def judge_forecast(asked: Origins, band: Band, settings: RuleSettings) -> Verdict:
    """One level below the limit that two forecasts in a row cross. `band` is from `forecasts`."""
    lookout, record, first = asked
    predicted = band.predicted.reshape(-1, len(lookout.leads))
    levels = unknown_levels(len(record.readings))
    known = np.isfinite(predicted).any(axis=1)
    levels[first:] += known
    if settings.limits_passed(np.fmin.reduce(band.predicted), np.fmax.reduce(band.predicted)):
        crossed = _limits_crossed(predicted, settings)
        worst, before = crossed.max(axis=1), 0
        if first and worst[0]:
            (earlier,) = forecasts([Origins(lookout, record[:first], first - 1)])
            before = _limits_crossed(earlier.predicted, settings).max()
        agreed = np.minimum(worst, np.append(before, worst[:-1]))
        levels[first:] += np.maximum(agreed - 1, agreed > 0).astype(np.int8)

    def explain(index: int) -> Finding:
        row, limit_level = index - first, Level(agreed[index - first])
        column = int(np.argmax(crossed[row] >= limit_level))
        value, lead = float(predicted[row, column]), float(lookout.leads[column])
        text = (
            f"The forecast is {amount(value, settings.unit)} in {say_duration(lead)}, "
            f"beyond the {limit_level} limit."
        )
        facts = {"forecast": value, "lead": lead, "limit_level": str(limit_level)}
        return Finding("forecast", Level(levels[index]), text, facts)

    return Verdict("forecast", levels, explain)


def _limits_crossed(predicted: Floats, settings: RuleSettings) -> Levels:
    crossed = np.zeros(predicted.shape, dtype=np.int8)
    for name, (low, high) in settings.limits.items():
        crossed[(predicted < low) | (predicted > high)] = Level.named(name)
    return crossed
