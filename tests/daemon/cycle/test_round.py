"""A site too large for one pass, with the time for looks that must load their models set to nothing."""

from contextlib import contextmanager

import numpy as np
import pytest

from alerts.levels import Level
from daemon.cycle.assessor import Assessor
from daemon.cycle.derive import Resultants
from daemon.cycle.round import Urgency
from daemon.cycle.validate import readings_of
from daemon.store.schema import metadata
from daemon.store.statuses import Status, all_statuses
from models import simulator
from models.auto.forecaster import AutoForecaster
from models.durations import DAY, MINUTE, YEAR
from tests.support.site import LIMITS, LOADS, QUICK_MODELS, simulated_dam

NAMES = [f"P{number}" for number in range(1, 7)]


@pytest.fixture(autouse=True)
def two_looks_a_pass(monkeypatch):
    monkeypatch.setattr("daemon.cycle.round._SECONDS_FOR_COLD_LOOKS", -1)
    monkeypatch.setattr("daemon.cycle.round._COLD_AT_ONCE", 2)


def watched(site, instrument=LIMITS, more=""):
    site.configure(instrument, more)
    for name in NAMES:
        site.history(name)
    return site


def one_pass(site, values=None, after=DAY):
    """The first after a restart."""
    site.restart().now += after
    for name, value in (values or {}).items():
        site.put(name, [site.now], [value])
    site.monitor.poll(site.monitor.pollers[0])
    return Assessor(site.config, site.store, lambda: site.now).run_pass()


def statuses(site):
    with site.store.read() as connection:
        return all_statuses(connection)


def up_to_date(site):
    return {name for name, status in statuses(site).items() if status.time == site.now}


def test_a_broken_limit_is_committed_before_the_other_instruments_are_looked_at(site):
    watched(site).cycle()
    assert one_pass(site, dict.fromkeys(NAMES, 0.1) | {"P6": 35.0}) == Urgency.NEW_READINGS
    assert [(each.subject, each.level) for each in site.incidents()] == [("P6", Level.RED)]
    assert len(up_to_date(site)) == 2
    assert site.cycle().heard() == [("opened", "P6", "red")]
    assert up_to_date(site) == set(NAMES)


def test_so_is_one_that_stands_at_the_first_look(site):
    assert one_pass(watched(site), {"P6": 35.0}) == Urgency.HISTORY
    assert [each.subject for each in site.incidents()] == ["P6"]


def test_an_instrument_that_waits_its_turn_after_downtime_is_neither_overdue_nor_lost(site):
    watched(site).cycle().read(dict.fromkeys(NAMES[3:], 25.0))
    one_pass(site, dict.fromkeys(NAMES, 0.1) | dict.fromkeys(NAMES[3:], 25.0), after=30 * DAY)
    assert up_to_date(site) < set(NAMES)
    assert [(each.subject, each.gauge_lost) for each in site.incidents()] == [(n, False) for n in NAMES[3:]]


def test_a_group_is_looked_at_in_one_pass(site):
    watched(site, more='[[instruments]]\nid = "P[246]"\ngroup = "crest"').cycle()
    one_pass(site, dict.fromkeys(NAMES, 0.1) | {"P6": 35.0})
    assert up_to_date(site) == {"P2", "P4", "P6"}


def test_a_poll_leaves_no_new_reading_for_later(site):
    watched(site).cycle().restart().now += DAY
    for name in NAMES:
        site.put(name, [site.now], [0.1])
    assert not site.monitor.poll_and_assess(site.monitor.pollers[0])
    assert up_to_date(site) == set(NAMES)


def test_a_corrected_load_reaches_the_instruments_that_were_put_off(site):
    site.configure(QUICK_MODELS, LOADS).play(
        simulated_dam(NAMES[:3]), site.now + 2 * YEAR, 2 * YEAR, train=True
    )
    before = statuses(site)
    site.sql(
        "UPDATE readings SET value = value + 1 WHERE point = 'RWL' AND ts > date(?, 'unixepoch', '-4 days')",
        [(site.now,)],
    )
    assert one_pass(site, after=0)
    site.restart().cycle()
    assert all(statuses(site)[name].expected != before[name].expected for name in NAMES[:3])


def test_a_model_that_fails_in_a_stack_costs_only_its_own_instrument(site, monkeypatch):
    series = simulated_dam(NAMES[:3], jitter=0)
    site.configure('reference = "hstt"\nlimits = { red = [-500, 500] }', LOADS)
    site.play(series, site.now + 400 * DAY, 400 * DAY, train=True)
    ahead, stacks = AutoForecaster.ahead, []

    def fail_on_a_breach(forecaster, record, origins, times):
        stacks.append(times.ndim > 1)
        if record.readings.values.max() > 500:
            raise FloatingPointError
        return ahead(forecaster, record, origins, times)

    monkeypatch.setattr(AutoForecaster, "ahead", fail_on_a_breach)
    series["P2"].values[series["P2"].times > site.now] = 600
    assert ("opened", "P2", "red") in site.play(series, site.now + DAY)
    assert stacks[0]
    assert [bool(statuses(site)[name].forecast) for name in NAMES[:3]] == [True, False, True]
    assert [bool(statuses(site)[name].unreadable) for name in NAMES[:3]] == [False, True, False]


def test_instruments_that_cannot_be_assessed_are_told_of_and_hold_up_no_others(site, monkeypatch):
    def fail_on_most(rows, gauge, declared):
        return 1 / 0 if gauge.id < "P5" else readings_of(rows, gauge, declared)

    monkeypatch.setattr("daemon.cycle.watch.readings_of", fail_on_most)
    watched(site).cycle()
    assert up_to_date(site) == {"P5", "P6"}
    assert {
        name for each in site.incidents() if each.rules == ["not_assessed"] for name in each.members
    } == set(NAMES[:4])


def test_a_resultant_takes_the_write_lock_only_when_a_component_has_changed(site, monkeypatch):
    watched(site, more='[[instruments]]\nid = "R"\nresultant = ["P1", "P2"]').cycle()
    write, writes = site.store.write, []

    @contextmanager
    def counted():
        writes.append(True)
        with write() as connection:
            yield connection

    monkeypatch.setattr(site.store, "write", counted)
    site.monitor.assess()
    assert len(writes) == 1
    site.read({"P1": 3.0, "P2": 4.0})
    assert site.view("R").status.observed == 5.0


def test_a_breach_whose_look_failed_is_assessed_when_looks_work_again(site):
    site.configure().history().cycle()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("daemon.cycle.watch.readings_of", lambda *_: 1 / 0)
        site.read(35.0)
    assert ("opened", "P1", "red") in site.read(0.1)


def test_a_model_that_fails_after_it_has_judged_hides_no_broken_limit(site, monkeypatch):
    site.configure().history(values=np.sin(np.arange(100)).tolist()).cycle(train=True)
    monkeypatch.setattr(AutoForecaster, "measures", lambda *_: 1 / 0)
    assert ("opened", "P1", "red") in site.read(35.0)


def test_a_reference_that_fails_leaves_the_forecaster_at_work(site, monkeypatch):
    series = simulated_dam()
    site.configure(QUICK_MODELS, LOADS).play(series, site.now + 400 * DAY, 400 * DAY, train=True)
    monkeypatch.setattr("alerts.rules.dam.rules.DamRules.judge", lambda *_: 1 / 0)
    site.play(series, site.now + DAY)
    assert site.view().status.forecast
    assert len(site.view().status.unreadable) == 1


def test_a_look_without_the_reference_does_not_blind_the_later_ones_to_a_drift(site):
    series = simulated_dam()
    site.configure(QUICK_MODELS, LOADS).play(series, site.now + 3 * YEAR, 3 * YEAR, train=True)
    series["P1"] = simulator.with_drift(series["P1"], site.now, 3)
    site.play(series, site.now + 200 * DAY, 200 * DAY)
    assert "drift" in [finding.rule for finding in site.view().status.findings]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Status, "is_stuck", True)
        site.restart().play(series, site.now + 2 * DAY)
    site.play(series, site.now + 2 * DAY)
    assert "drift" in [finding.rule for finding in site.view().status.findings]


def test_rows_dated_far_ahead_do_not_crowd_the_present_out_of_a_look(site):
    site.configure().history(pace=MINUTE)
    ahead = [site.now + MINUTE * step for step in range(1, 481)]
    site.put("P1", ahead, np.sin(np.arange(480)).tolist())
    site.cycle().put("P1", [ahead[-1] + MINUTE], [0.1])
    status = site.cycle().view().status
    assert (status.row_time, status.ahead_from) == (site.now, ahead[0])


def test_a_resultant_misses_no_row_that_came_while_it_was_being_derived(site, monkeypatch):
    watched(site, more=f'[[instruments]]\nid = "R"\nresultant = ["P1", "P2"]\n{LIMITS}').cycle()
    derive = Resultants.derive

    def derive_and_poll(resultants, now):
        derive(resultants, now)
        site.monitor.poll(site.monitor.pollers[0])

    site.now += DAY
    for name in ("P1", "P2"):
        site.put(name, [site.now], [9.0])
    with monkeypatch.context() as patch:
        patch.setattr(Resultants, "derive", derive_and_poll)
        site.monitor.assess()
    assert ("opened", "R", "yellow") in site.read({"P1": 0.1, "P2": 0.1})


@pytest.mark.parametrize("restart_day", [72, 84])
def test_a_restart_makes_no_alarm_of_what_a_gauge_read_while_it_was_stuck(site, restart_day):
    series = simulated_dam(noise=1.0)
    site.configure(QUICK_MODELS, LOADS).play(series, site.now + 3 * YEAR, 3 * YEAR, train=True)
    start, sound = site.now, series["P1"]
    is_stuck = sound.times < start + 80 * DAY
    sound.values[is_stuck] = simulator.with_stuck_gauge(sound, start).values[is_stuck]
    site.play(series, start + restart_day * DAY, 8 * DAY)
    site.restart().play(series, start + 90 * DAY)
    assert {rule for notice in site.receiver.notices for rule in notice["data"]["rules"]} == {"stuck"}
    assert site.view().level == Level.NORMAL


def test_the_store_grows_with_the_readings_and_not_with_the_polls(site):
    def rows():
        with site.store.read() as connection:
            return {t.name: len(connection.execute(t.select()).all()) for t in metadata.sorted_tables}

    site.configure().history().cycle()
    before = rows()
    for _ in range(40):
        site.wait(MINUTE)
    assert rows() == before
    site.read(0.1, 0.2, 0.1)
    assert rows() == before | {"readings": before["readings"] + 3}
