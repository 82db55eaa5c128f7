from dataclasses import replace

import pytest

from alerts.levels import Level
from alerts.rules.dam.baseline import fit_dam_baseline
from models.catalogue import model_for
from models.durations import DAY, YEAR
from models.simulator import START, dam_gauge, weather, with_drift, with_spike


def finding_for(*, years=5, seed=0, pace=7 * DAY, creep=0.0, fault=lambda readings: readings):
    record = dam_gauge(weather(years, seed=seed), seed=seed, pace=pace, creep=creep).record
    return fit_dam_baseline(
        replace(record, readings=fault(record.readings)), model_for("hstt")
    ).first_day_finding


def test_sound_dams_have_no_finding():
    findings = [finding_for(years=years, seed=seed) for years in (2, 3, 6) for seed in range(10)]
    assert findings == [None] * 30


@pytest.mark.parametrize("creep", [1.0, -3.0])
def test_a_steady_creep_is_blue_with_its_rate(creep):
    finding = finding_for(creep=creep)
    assert (finding.rule, finding.level) == ("first_day", Level.BLUE)
    assert finding.facts["rate"] == pytest.approx(creep, rel=0.3)
    assert finding.facts["direction"] * creep > 0


@pytest.mark.parametrize("creep", [0.0, 1.0])
def test_a_rate_that_grew_in_the_latest_year_is_yellow(creep):
    finding = finding_for(creep=creep, fault=lambda readings: with_drift(readings, START + 4 * YEAR, 4))
    assert finding.level == Level.YELLOW
    assert finding.facts["earlier_rate"] == pytest.approx(creep, abs=0.3)
    assert "faster" in finding.text


def test_a_creep_that_is_slowing_is_only_blue():
    assert finding_for(creep=8, fault=lambda r: with_drift(r, START + 4 * YEAR, -4)).level == Level.BLUE


def test_a_misreading_in_the_latest_year_is_no_drift():
    assert finding_for(fault=lambda readings: with_spike(readings, START + 4.9 * YEAR, 500)) is None


def test_one_year_cannot_tell_a_drift_from_a_season():
    assert finding_for(years=1.2, pace=DAY, creep=3) is None
