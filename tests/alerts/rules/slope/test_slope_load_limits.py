import numpy as np
import pytest
from pydantic import ValidationError

from alerts.levels import Level
from alerts.rules.slope.load_limits import judge_loads
from alerts.rules.slope.settings import SlopeSettings
from models.durations import DAY, HOUR
from models.record import Loads, Series

RAIN = SlopeSettings(rain=[{"over": "1h", "orange": 30}, {"over": "24h", "yellow": 50, "orange": 100}])
DRAWDOWN = SlopeSettings(drawdown={"yellow": 0.6, "orange": 1.2})
DRY = [0] * 48


def rows(values, pace=HOUR):
    return Series(np.arange(len(values)) * pace, np.array(values, dtype=float))


def rain(series, now=None, settings=RAIN):
    (finding,) = judge_loads(Loads(rainfall=series), settings, series.times[-1] if now is None else now)
    return finding


def drawdown(series, late=0.0):
    (finding,) = judge_loads(Loads(level=series), DRAWDOWN, series.times[-1] + late)
    return finding


def test_nothing_is_judged_by_default_and_a_missing_load_is_unknown():
    assert judge_loads(Loads(), SlopeSettings(), 0) == []
    both = SlopeSettings(rain=RAIN.rain, drawdown=DRAWDOWN.drawdown)
    found = [(finding.rule, finding.level) for finding in judge_loads(Loads(), both, 0)]
    assert found == [("rain", Level.UNKNOWN), ("drawdown", Level.UNKNOWN)]


@pytest.mark.parametrize(
    ("recent", "level"),
    [([2] * 30, Level.NORMAL), ([5] * 10, Level.YELLOW), ([5] * 20, Level.ORANGE), ([30], Level.ORANGE)],
)
def test_the_worst_of_the_rain_thresholds_decides(recent, level):
    assert rain(rows(DRY + recent)).level == level


def test_the_finding_gives_the_amount_the_span_and_the_threshold():
    finding = rain(rows(DRY + [6] * 10))
    assert finding.text == "Rainfall of 60 in 1 day has reached the yellow threshold of 50."
    assert finding.facts == {"value": 60, "span": DAY, "threshold": 50}


def test_a_rain_level_lasts_until_the_total_is_well_under_its_threshold():
    storm = rows(DRY + [5] * 10 + DRY)
    daily = SlopeSettings(rain=[{"yellow": 50}])
    found = [rain(storm[:count], settings=daily) for count in range(72, 76)]
    assert [finding.facts["value"] for finding in found] == [50, 45, 40, 35]
    assert [finding.level for finding in found] == [Level.YELLOW] * 3 + [Level.NORMAL]


def test_a_silent_rain_gauge_is_not_dry_weather():
    dry, wet = rows(DRY), rows(DRY + [6] * 10)
    assert rain(dry, dry.times[-1] + 2 * HOUR).level == Level.NORMAL
    assert rain(dry, dry.times[-1] + 4 * HOUR).level == Level.UNKNOWN
    assert rain(wet, wet.times[-1] + 4 * HOUR).level == Level.YELLOW
    assert rain(wet, wet.times[-1] + 2 * DAY).level == Level.UNKNOWN


def test_an_outage_within_the_span_can_raise_a_level_but_cannot_clear_one():
    kept = np.r_[0:50, 62:68]
    assert rain(rows(DRY + [0] * 20)[kept]).level == Level.UNKNOWN
    assert rain(rows(DRY + [10] * 20)[kept]).level == Level.YELLOW


def test_daily_totals_cannot_clear_an_hourly_threshold():
    daily = rows([0, 0, 0, 40], DAY)
    assert rain(daily).level == Level.UNKNOWN
    assert rain(daily, settings=SlopeSettings(rain=[{"yellow": 50}])).level == Level.NORMAL


def test_rows_ahead_of_the_clock_raise_a_level_but_do_not_clear_it():
    assert rain(rows([*DRY, 0, 35]), 47 * HOUR).level == Level.ORANGE
    assert rain(rows([*DRY, 35, 0, 0]), 48 * HOUR).level == Level.ORANGE


@pytest.mark.parametrize("pace", [HOUR, DAY, 30 * DAY])
@pytest.mark.parametrize(
    ("per_day", "level"), [(2, Level.NORMAL), (-0.5, Level.NORMAL), (-0.7, Level.YELLOW), (-2, Level.ORANGE)]
)
def test_drawdown_is_a_fall_a_day_at_any_pace(pace, per_day, level):
    assert drawdown(rows(175 + per_day * np.arange(60) * pace / DAY, pace)).level == level


def test_a_stale_or_brief_water_level_is_unknown():
    assert drawdown(rows([175] * 9, DAY), late=4 * DAY).level == Level.UNKNOWN
    assert drawdown(rows([175] * 9)).level == Level.UNKNOWN


@pytest.mark.parametrize(
    ("slope", "cause"),
    [
        ({"rain": [{"over": "1h"}]}, "at least one"),
        ({"drawdown": {"yellow": 2, "orange": 1}}, "larger threshold"),
        ({"drawdown": {"yellow": -1}}, "greater than 0"),
        ({"angles": {"orange": 86}}, "larger angle"),
    ],
)
def test_thresholds_that_make_no_sense_are_refused(slope, cause):
    with pytest.raises(ValidationError, match=cause):
        SlopeSettings(**slope)
