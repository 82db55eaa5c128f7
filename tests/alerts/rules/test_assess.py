"""Instruments that are assessed together get what each would get alone."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from alerts.levels import Level
from alerts.rules.assess import Case, assess_all
from alerts.rules.baselines import fit_baseline
from alerts.rules.expected import Expecting, expected_band, expected_bands
from alerts.rules.forecast import fit_lookout
from alerts.rules.settings import RuleSettings
from alerts.rules.verdict import Evidence
from models import simulator
from models.auto import Auto
from models.durations import DAY, YEAR
from models.record import Loads, Record, Series
from models.stacks import likeness

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LOADS = simulator.weather(3.7, seed=2)
CUT = simulator.START + 3 * YEAR
SETTINGS = RuleSettings(
    limits={"orange": (-25, 25)},
    rate_limits={"red": 20},
    states={"thresholds": [{"state": 4, "readings": 4}]},
)
CHANGES = [
    lambda readings: readings,
    lambda readings: simulator.with_step(readings, CUT + 40 * DAY, 2.5),
    lambda readings: simulator.with_spike(readings, CUT + 49 * DAY, 40),
    lambda readings: simulator.with_drift(readings, CUT, 3),
    lambda readings: simulator.with_failure(readings, CUT + 100 * DAY, CUT + 260 * DAY),
    lambda readings: readings.since(CUT - 70 * DAY),
    lambda readings: readings.since(CUT - 3 * DAY),
]


@cache
def fitted(structure, seed):
    make = simulator.dam_gauge if structure == "dam" else simulator.slope_gauge
    record = make(LOADS, seed=seed).record[40 * seed :]
    times, values = record.readings.times, record.readings.values
    record = replace(record, readings=Series(times, values - values[times.searchsorted(CUT)]))
    return record, fit_baseline(record.before(CUT), Auto()), fit_lookout(record.before(CUT), Auto(), SETTINGS)


def cases_at(structure, now, loads, count):
    """Three models, each on records of several lengths and fates."""
    cases = []
    for seed in range(3):
        record, baseline, lookout = fitted(structure, seed)
        for change in CHANGES:
            readings = change(record.readings).through(now)
            band = expected_band(baseline, loads, readings.times)
            evidence = Evidence(Record(readings, loads, structure), band, "mm", len(readings) - count)
            cases.append(Case(evidence, SETTINGS, baseline, lookout))
    return cases


def assert_same_band(one, other):
    for ours, theirs in zip(one.parts, other.parts, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-7)


def assert_as_if_alone(cases):
    """Gives the levels that were seen."""
    seen = set()
    for case, together in zip(cases, assess_all(cases), strict=True):
        (alone,), first = assess_all([case]), case.evidence.first
        assert together.levels[first:].tolist() == alone.levels[first:].tolist()
        for index in range(first, len(alone.levels)):
            assert together.rules_that_can_tell(index) == alone.rules_that_can_tell(index)
            assert [f.text for f in together.findings(index)] == [f.text for f in alone.findings(index)]
        assert together.measures.keys() == alone.measures.keys()
        for name, figures in alone.measures.items():
            np.testing.assert_allclose(together.measures[name][first:], figures[first:], rtol=1e-9, atol=1e-9)
        assert_same_band(together.forecast, alone.forecast)
        seen.update(alone.levels[first:].tolist())
    return seen


@pytest.mark.parametrize("structure", ["dam", "slope"])
def test_models_fitted_on_other_readings_and_periods_share_a_stack(structure):
    assert len({likeness(fitted(structure, seed)[2].forecaster) for seed in range(3)}) == 1


@pytest.mark.parametrize("structure", ["dam", "slope"])
@pytest.mark.parametrize("count", [1, 3])
def test_levels_findings_measures_and_forecasts_are_as_if_alone(structure, count):
    seen = set()
    for day in (5, 44, 50, 51, 130, 245):
        seen |= assert_as_if_alone(cases_at(structure, CUT + day * DAY, LOADS, count))
    assert {Level.NORMAL, Level.ORANGE, Level.RED} <= seen


@pytest.mark.parametrize("structure", ["dam", "slope"])
def test_so_they_are_with_a_plan_and_with_loads_that_begin_late_or_stop(structure):
    now = CUT + 100 * DAY
    plan = Loads(level=Series(now + np.array([3, 12]) * DAY, np.array([230.0, 215.0])))
    for loads in (
        replace(LOADS.before(now), planned=plan),
        replace(LOADS, level=LOADS.level.since(now - 9 * DAY)),
        replace(LOADS, level=LOADS.level.since(now - 0.9 * DAY)),
        replace(LOADS, temperature=LOADS.temperature.before(now - 6 * DAY)),
    ):
        assert assert_as_if_alone(cases_at(structure, now, loads, 1))


def test_expected_values_are_as_if_alone_and_wait_for_their_loads():
    times = CUT + DAY * np.arange(9.0).reshape(3, 3)
    asked = [Expecting(fitted("dam", seed)[1], LOADS, times[seed], CUT + 4 * DAY) for seed in range(3)]
    bands = expected_bands(asked)
    assert [np.isfinite(band.predicted).sum() for band in bands] == [3, 1, 0]
    for each, band in zip(asked, bands, strict=True):
        assert_same_band(band, expected_band(*each))
