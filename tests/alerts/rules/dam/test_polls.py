"""Polls, which are stacked and spare what work they can, give the levels of a replay."""

import numpy as np
import pytest

from alerts.levels import Level
from alerts.rules.baselines import fit_baseline, judge_all
from alerts.rules.expected import expected_band
from alerts.rules.settings import RuleSettings
from alerts.rules.verdict import Evidence
from models import simulator
from models.catalogue import model_for
from models.durations import DAY, HOUR, YEAR
from models.record import Record
from tests.support.dams import by_rule, worst

LOADS = simulator.weather(5.5, seed=4)
CUT = simulator.START + 2.5 * YEAR
# A short budget, so that each rule comes and goes several times.
SETTINGS = RuleSettings(dam={"false_alarm_every": "60d"}, states={"unlikely": "off"})


@pytest.mark.parametrize(("pace", "quickened"), [(DAY, 1), (7 * DAY, 1), (14 * HOUR, 2)])
def test_each_reading_judged_by_itself_has_its_level_in_the_whole_record(pace, quickened):
    gauge = simulator.dam_gauge(LOADS, seed=4, pace=pace).record
    baseline = fit_baseline(gauge.before(CUT)[::quickened], model_for("hstt"))
    readings = gauge.readings
    for onset, rate in [(0.3, 1.5), (0.7, -3.0), (1.1, 1.5), (2.0, 2.0), (2.3, -4.0), (2.6, 2.0)]:
        readings = simulator.with_drift(readings, CUT + onset * YEAR, rate)
    record, new = Record(readings, LOADS), len(readings.before(CUT))
    band = expected_band(baseline, LOADS, readings.times)
    (whole,) = judge_all([(baseline, SETTINGS, Evidence(record, band, first=new))])
    calm = worst(whole) == Level.NORMAL
    assert 0.2 < calm[new:].mean() < 0.9

    polls = []
    for index in range(new, len(readings)):
        rows = slice(max(index - baseline.memory, 0), index + 1)
        evidence = Evidence(record[rows], band[rows], "", index - rows.start, bool(calm[index - 1]))
        polls.append((baseline, SETTINGS, evidence))
    judged = [by_rule(each) for each in judge_all(polls)]
    for rule, verdict in by_rule(whole).items():
        np.testing.assert_array_equal([each[rule].levels[-1] for each in judged], verdict.levels[new:], rule)
