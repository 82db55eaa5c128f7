"""The engineer's thresholds on rain and drawdown. They need no baseline and no reading of the gauge."""

from dataclasses import dataclass

import numpy as np

from alerts.findings import Finding
from alerts.levels import Level
from alerts.rules.slope.settings import LoadThresholds, SlopeSettings
from alerts.rules.verdict import held
from models.durations import DAY, say_duration
from models.record import Floats, Loads, Series

CLEARS_BELOW = 0.8
"""A level once reached lasts until the figure is under this share of its threshold."""
STALE_PACES = 3
PACE_ROWS = 12
MOST_MISSING = 0.1
"""A span with more than this share of its rainfall rows lost cannot be called clear."""


@dataclass(frozen=True, eq=False)
class _Exposure:
    """What a load has done over a trailing span, at each of its recent rows."""

    times: Floats
    figures: Floats
    complete: bool
    """Whether the rows cover the span well enough to call it clear."""


def judge_loads(loads: Loads, settings: SlopeSettings, now: float) -> list[Finding]:
    """One finding for each of `rain` and `drawdown` that is configured."""
    findings = []
    if settings.rain:
        each = [_judge_rain(loads.rainfall, thresholds, now) for thresholds in settings.rain]
        findings.append(max(each, key=lambda found: (max(found.level, 0), found.level == Level.UNKNOWN)))
    if settings.drawdown:
        findings.append(_judge_drawdown(loads.level, settings.drawdown, now))
    return findings


def _judge_rain(rainfall: Series, thresholds: LoadThresholds, now: float) -> Finding:
    rows, pace = _recent(rainfall, thresholds.over, now)
    if not len(rows):
        return Finding("rain", Level.UNKNOWN, "There are no rainfall readings.")
    # A row holds the rain since the row before, and is taken to have fallen evenly in between.
    first_interval = thresholds.over if np.isnan(pace) else pace
    edges = np.concatenate([[rows.times[0] - first_interval], rows.times])
    total = np.concatenate([[0.0], np.cumsum(np.maximum(rows.values, 0))])
    amounts = total[1:] - np.interp(rows.times - thresholds.over, edges, total)
    start = rows.times[_newest(rows.times, now)] - thresholds.over
    outages = np.diff(np.maximum(edges, start))[np.diff(edges) > STALE_PACES * pace]
    covered = outages.sum() + max(edges[0] - start, 0) <= MOST_MISSING * thresholds.over
    # Daily totals cannot show that no single hour was wet.
    fine_enough = pace <= 1.5 * thresholds.over
    exposure = _Exposure(rows.times, amounts, bool(covered and fine_enough))
    saying = f"Rainfall of {{:.4g}} in {say_duration(thresholds.over)}"
    return _judge("rain", exposure, thresholds, pace, now, saying)


def _judge_drawdown(level: Series, thresholds: LoadThresholds, now: float) -> Finding:
    rows, pace = _recent(level, thresholds.over, now)
    if len(rows) < 2:
        return Finding("drawdown", Level.UNKNOWN, "There are too few water level readings.")
    falls = np.interp(rows.times - thresholds.over, rows.times, rows.values) - rows.values
    exposure = _Exposure(
        rows.times, falls * DAY / thresholds.over, bool(rows.times[-1] - rows.times[0] >= thresholds.over)
    )
    saying = f"A fall in the water level of {{:.3g}} a day over {say_duration(thresholds.over)}"
    return _judge("drawdown", exposure, thresholds, pace, now, saying)


def _recent(load: Series, span: float, now: float) -> tuple[Series, float]:
    """The rows that can bear on the level now, and their pace."""
    if not len(load):
        return load, np.nan
    newest = _newest(load.times, now)
    start = min(int(load.times.searchsorted(load.times[newest] - 3 * span)) - 1, newest - PACE_ROWS)
    return load[max(start, 0) :], load[max(newest - PACE_ROWS, 0) : newest + 1].pace


def _newest(times: Floats, now: float) -> int:
    return max(int(times.searchsorted(now, "right")) - 1, 0)


def _judge(
    rule: str, exposure: _Exposure, thresholds: LoadThresholds, pace: float, now: float, saying: str
) -> Finding:
    # A row dated ahead of the clock can raise the level but not clear it.
    newest = _newest(exposure.times, now)
    age = now - exposure.times[newest]
    if age > STALE_PACES * (thresholds.over if np.isnan(pace) else pace):
        if newest == len(exposure.times) - 1 and age > thresholds.over:
            return Finding(rule, Level.UNKNOWN, f"The load was last read {say_duration(age)} ago.")
        exposure = _Exposure(exposure.times, exposure.figures, complete=False)

    # Rounding keeps a total that equals a threshold from missing it by the error of the running sum.
    figures = np.round(exposure.figures, 9)
    figure = float(figures[newest:].max())
    facts = {"value": figure, "span": thresholds.over}
    for level, threshold in reversed(thresholds.by_level.items()):
        if held(figures >= threshold, figures < CLEARS_BELOW * threshold)[newest:].any():
            relation = "has reached" if figure >= threshold else "is still close to"
            text = f"{saying.format(figure)} {relation} the {level} threshold of {threshold:g}."
            return Finding(rule, level, text, facts | {"threshold": threshold})
    if not exposure.complete:
        text = f"The load's readings do not cover the last {say_duration(thresholds.over)} closely enough."
        return Finding(rule, Level.UNKNOWN, text)
    return Finding(rule, Level.NORMAL, f"{saying.format(max(figure, 0))} is under every threshold.", facts)
