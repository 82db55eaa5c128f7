"""The engineer's limits on value and on rate. They need no model."""

import math

import numpy as np

from alerts.findings import Finding, amount
from alerts.levels import Level
from alerts.rules.settings import RuleSettings
from alerts.rules.spikes import came_back, ends_spike, recent_noise
from alerts.rules.verdict import Verdict, held
from models.durations import DAY
from models.record import Floats, Series

_DEADBAND_NOISES = 3.0
_WIDEST_DEADBAND = 0.1  # of the span between a limit's two sides
_FEWEST_FOR_A_PLACE = 6


def judge_values(readings: Series, settings: RuleSettings) -> Verdict:
    """A level lasts until a reading is back inside its limit by the deadband, or shows a spike."""
    values = readings.values
    levels = np.zeros(len(values), dtype=np.int8)
    breached = settings.limits_passed(values[values.argmin()], values[values.argmax()])
    if breached:
        after_spike, noise = ends_spike(values), recent_noise(values)
    for name, (low, high) in breached.items():
        margin = np.minimum(values - low, high - values)
        usual = np.minimum(_DEADBAND_NOISES * noise, _WIDEST_DEADBAND * (high - low))
        deadband = usual if settings.deadband is None else settings.deadband
        levels[held(margin < 0, (margin >= deadband) | after_spike)] = Level.named(name)

    def explain(index: int) -> Finding:
        level, value = Level(levels[index]), float(values[index])
        low, high = next(bounds for name, bounds in settings.limits.items() if name == str(level))
        above = high - value < value - low
        limit, inside = high if above else low, low <= value <= high
        place = "still close to" if inside else "above" if above else "below"
        text = (
            f"{amount(value, settings.unit)} is {place} the {level} limit of {amount(limit, settings.unit)}."
        )
        return Finding("limit", level, text, {"observed": value, "limit": limit, "held": inside})

    return Verdict("limit", levels, explain)


def judge_rates(readings: Series, settings: RuleSettings, first: int = 0) -> Verdict:
    """A jump keeps its level for one more reading unless that reading undoes it, so that it is confirmed."""
    window = settings.rate_window
    skipped = max(int(readings.times.searchsorted(readings.times[max(first - 1, 0)] - 2 * window)) - 4, 0)
    levels, values = np.zeros(len(readings), dtype=np.int8), readings.values[skipped:]
    # No rate is above that of the whole range in one window, which is seldom near a limit.
    if (values[values.argmax()] - values[values.argmin()]) * DAY / window > (
        least := min(settings.rate_limits.values())
    ):
        rates = rates_a_day(readings[skipped:], window)
        stays = ~came_back(values)[1:] & (np.abs(rates[:-1]) > np.abs(rates[1:]))
        rates[1:] = np.where(stays, rates[:-1], rates[1:])
        for index in np.flatnonzero(np.abs(rates) > least).tolist():
            if _is_back_in_place(readings, skipped + index, window, rates[index]):
                rates[index] = 0.0
        for name, limit in settings.rate_limits.items():
            levels[skipped:][np.abs(rates) > limit] = Level.named(name)

    def explain(index: int) -> Finding:
        level, rate = Level(levels[index]), float(rates[index - skipped])
        limit = next(limit for name, limit in settings.rate_limits.items() if name == str(level))
        text = (
            f"It moved at {amount(rate, settings.unit)} a day, "
            f"beyond the {level} limit of {amount(limit, settings.unit)} a day."
        )
        return Finding("rate", level, text, {"rate": rate, "limit": limit})

    return Verdict("rate", levels, explain)


def rates_a_day(readings: Series, window: float) -> Floats:
    """Movement over at least `window`: between close readings, noise alone would be a great rate.

    The readings on both sides of the window's start are tried, so that uneven times hide nothing, and so
    is the reading before, so that a jump counts whole.
    """
    times, values = readings.times, readings.values
    index, back = np.arange(len(times)), came_back(values)
    back[1:] &= ~back[:-1]  # the sound reading that ends a spike is not one itself
    was_spike = np.append(back[1:], False)
    inside = times.searchsorted(times - window, "right")
    rates = np.zeros(len(times))
    for start in (np.maximum(inside - 1, 0), inside, np.maximum(index - 1, 0)):
        # Measuring from a spike would report its echo, one window later, as movement.
        start = start - (was_spike[start] & (start < index))
        rate = (values - values[start]) * DAY / np.maximum(times - times[start], window)
        rates = np.where(np.abs(rate) > np.abs(rates), rate, rates)
    return rates


def _is_back_in_place(readings: Series, index: int, window: float, rate: float) -> bool:
    """Whether a reading is where most recent ones were, so that its rate only echoes an excursion."""
    recent = readings.values[readings.times.searchsorted(readings.times[index] - 2 * window) : index]
    if len(recent) < _FEWEST_FOR_A_PLACE:
        return False
    usual = np.median(recent[:: len(recent) // 64 + 1])
    return bool(abs(readings.values[index] - usual) < 0.25 * abs(rate) * window / DAY)


def readings_in_window(window: float, pace: float) -> int:
    """How many readings the rate rule needs, with room for a pace that quickens."""
    return 0 if math.isnan(pace) else int(3 * window / pace)
