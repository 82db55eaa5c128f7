"""Faults that other monitoring systems have shipped. A restart here keeps nothing but the store.

Real kills are in test_soak.py, and a real restart of PostgreSQL is in test_faults.py.
"""

import io
import math
from contextlib import closing
from datetime import UTC, datetime
from zipfile import ZipFile
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import sqlalchemy as sa

from alerts.levels import Level
from daemon.health import problems
from daemon.overview import overview_of
from daemon.store import schema
from daemon.store.database import Store
from daemon.store.models import find_models
from daemon.web.metrics import SiteCollector
from models.durations import DAY, HOUR, MINUTE, YEAR
from models.record import Series
from tests.support.faults import contents, stored, turn
from tests.support.receivers import WebhookReceiver
from tests.support.site import LOADS, QUICK_MODELS, simulated_dam

OPENED, RESOLVED = ("opened", "P1", "orange"), ("resolved", "P1", "normal")
WEEK = 7 * DAY


def structural(site):
    return [incident for incident in site.incidents() if incident.category == "structure"]


def models(site, role):
    with site.store.read() as connection:
        return find_models(connection, role=role)


def trained(site, series, instrument="", more=""):
    site.configure(f"{QUICK_MODELS}\n{instrument}", f"{LOADS}\n{more}")
    site.play(series, site.now + 4 * YEAR, every=4 * YEAR, train=True)
    assert models(site, "reference") and models(site, "forecaster")
    return site


def test_an_incident_goes_on_across_a_restart_while_pending_open_or_clearing(any_site):
    site = any_site.configure().history().cycle()
    heard = [site.restart().cycle().read(value) for value in (25.0, 25.5, 25.2, 0.1, 0.2, 0.0)]
    assert heard == [[OPENED], *[[("reminder", "P1", "orange")]] * 4, [RESOLVED]]
    assert {notice["data"]["incident"] for notice in site.receiver.notices} == {1}


def test_a_crash_between_storing_a_breach_and_assessing_it_loses_no_warning(any_site):
    site = any_site.configure().history().cycle()
    site.put("P1", [site.now + 60, site.now + 120], [25.0, 0.0])
    site.now += 120
    site.monitor.poll(site.monitor.pollers[0])
    site.sql("DELETE FROM readings")
    assert turn(site.restart()) == [OPENED]


def test_firing_clearing_and_firing_again_is_two_incidents(site):
    site.configure().history(pace=MINUTE).cycle()
    assert site.read(25.0, 25.1, 0.0, 0.1, 0.0, 25.0, pace=MINUTE) == [OPENED, RESOLVED, OPENED]
    first, same, second = (notice["data"]["incident"] for notice in site.notices)
    assert first == same != second


def test_a_receiver_that_is_down_for_an_hour_across_a_restart_hears_it_all_in_order(any_site):
    other = WebhookReceiver()
    more = f'[[channels]]\nname = "other"\nkind = "webhook"\nurl = "{other.url}"'
    site = any_site.configure(channel='categories = ["structure"]', more=more).history(pace=10 * MINUTE)
    site.cycle().receiver.stop()
    site.read(25.0, 25.1, pace=10 * MINUTE)
    site.restart().read(0.0, 0.1, 0.0, 0.2, pace=10 * MINUTE)
    other.stop()
    told = [notice["type"] for notice in other.notices if notice["data"]["instrument"] == "P1"]
    assert told == ["incident.opened", "incident.resolved"]
    site.receiver.start()
    assert site.wait(MINUTE) == [OPENED, RESOLVED]


def test_creep_stays_an_alarm_through_retrains_until_a_person_accepts_a_new_reference(site):
    series, onset = simulated_dam(years=6.5), site.now + 4 * YEAR
    gauge = series["P1"]
    creep = np.clip(gauge.times - onset, 0, 60 * DAY) / (60 * DAY) * gauge.values.std()
    series["P1"] = Series(gauge.times, gauge.values + creep)
    trained(site, series, more='[schedule]\npropose = "100d"')
    site.play(series, onset + 90 * DAY, every=30 * DAY)
    (incident,) = structural(site)
    heard = site.play(series, onset + 2 * YEAR, every=160 * DAY, train=True)
    assert len(models(site, "forecaster")) > 3
    assert "resolved" not in [kind for kind, _, _ in heard]
    assert [(each.id, each.level >= Level.YELLOW) for each in structural(site)] == [(incident.id, True)]
    since = datetime.fromtimestamp(onset + 60 * DAY, UTC).date()
    site.command("reference", "propose", "P1", "--from", since)
    site.command("reference", "accept", "P1", "--why", "It has settled.")
    site.play(series, site.now + 6 * WEEK, every=WEEK)
    assert structural(site) == []


@pytest.mark.parametrize("structure", ["dam", "slope"])
def test_one_step_of_resolution_after_a_constant_record_is_no_alarm(site, structure):
    site.configure(f'structure = "{structure}"').history(values=[12.3] * 120, pace=WEEK).cycle(train=True)
    assert site.read(*[12.4] * 6, pace=WEEK) == []
    status = site.view().status
    assert (status.level, site.incidents()) == (Level.NORMAL, [])
    assert status.measures and np.isfinite([*status.measures.values(), *status.forecast[0]]).all()


@pytest.mark.parametrize("nonsense", ["NaN", None, math.inf, -9999, "silence"])
def test_nonsense_neither_raises_nor_clears_an_alarm_and_is_a_data_incident(any_site, nonsense):
    site = any_site.configure().history().history("P2").cycle()
    site.read({"P1": 25.0, "P2": 0.0}, {"P1": 25.1, "P2": 0.1})
    heard = site.read(*[{} if nonsense == "silence" else {"P1": nonsense, "P2": nonsense}] * 5)
    assert "resolved" not in [kind for kind, _, _ in heard]
    assert [(each.subject, each.level) for each in structural(site)] == [("P1", Level.ORANGE)]
    faulty = {name for each in site.incidents() if each.category == "data" for name in each.members}
    assert (faulty, site.view("P2").level) == ({"P1", "P2"}, Level.UNKNOWN)


def test_a_row_that_commits_after_a_later_one_is_read_once(any_site):
    site = any_site.configure().history().cycle()
    site.now += DAY
    site.put("P1", [site.now], [0.1])
    site.cycle().put("P1", [site.now - 1], [25.0])
    assert site.cycle().restart().cycle().heard() == [OPENED]
    assert stored(site)[20:] == [(site.now - 1, 25.0), (site.now, 0.1)]
    assert contents(site.store)["corrections"] == []


def test_three_late_days_that_hold_an_exceedance_are_one_notice_marked_late(site):
    site.configure(channel='categories = ["structure"]').history(pace=HOUR).cycle()
    site.wait(3 * DAY)
    site.history(values=[0.1, 0.0] * 10 + [12.0, 25.0, 26.0, 12.0] + [0.0, 0.1] * 24, pace=HOUR)
    assert site.wait(0) + site.wait(MINUTE) == [OPENED]
    assert site.last["late"] is True


def test_a_row_from_2099_and_an_unreadable_one_are_reported_and_later_rows_flow(site):
    site.configure().history().cycle()
    site.sql("INSERT INTO readings VALUES ('2099-01-01 00:00:00', 'P1', 99), ('yesterday', 'P1', 99)")
    assert site.wait(MINUTE) == [("opened", "scada", "yellow")]
    reasons = sorted(reason for *_, reason, _ in contents(site.store)["rejects"])
    assert reasons == ["it is dated more than a day ahead of our clock", "unreadable time"]
    assert site.read(25.0, pace=HOUR) == [OPENED]
    assert len(stored(site)) == 21


def test_a_dead_instruments_value_leaves_the_metrics_and_its_last_reading_time_stays(site):
    def metrics():
        with site.store.read() as connection:
            collector = SiteCollector(overview_of(connection, site.config, site.now), site.config, site.now)
        return {each.name.removeprefix("crestwatch_"): each.samples[0].value for each in collector.collect()}

    last = site.configure().history().cycle().now
    assert metrics()["reading"] == -0.2
    site.wait(5 * DAY)
    assert "reading" not in metrics()
    assert (metrics()["last_reading_timestamp_seconds"], metrics()["level"]) == (last, Level.UNKNOWN)


@pytest.mark.parametrize("change", ["2025-03-30T01:00Z", "2025-10-26T01:00Z"])
def test_a_clock_change_with_local_source_times_loses_and_doubles_no_reading(site, change):
    site.configure(site='timezone = "Europe/Paris"')
    start = datetime.fromisoformat(change).timestamp() - 2 * HOUR
    readings = [(start + n * 20 * MINUTE, n % 5 / 10) for n in range(13)]
    for site.now, value in readings:
        local = datetime.fromtimestamp(site.now, ZoneInfo("Europe/Paris"))
        site.sql("INSERT INTO readings VALUES (?, 'P1', ?)", [(f"{local:%Y-%m-%d %H:%M:%S}", value)])
        site.cycle()
    assert (stored(site), site.heard(), contents(site.store)["corrections"]) == (readings, [], [])


def test_being_down_at_retrain_time_costs_one_retrain_on_return(site):
    series = simulated_dam()
    trained(site, series).stop()
    site.restart().play(series, site.now + 120 * DAY, every=120 * DAY, train=True)
    site.play(series, site.now + 3 * MINUTE, every=MINUTE, train=True)
    assert (len(models(site, "forecaster")), len(models(site, "reference"))) == (2, 1)


def test_a_source_that_never_answers_times_out_shows_in_health_and_recovers(site):
    site.configure()
    site.config_path.write_text(site.config_path.read_text().replace("table =", 'timeout = "0.5s"\ntable ='))
    site.restart().history().cycle()
    site.sql("ALTER TABLE readings RENAME TO kept")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
    site.sql(f"CREATE VIEW readings AS SELECT * FROM kept WHERE ({endless})")
    assert site.wait(MINUTE) + site.wait(MINUTE) == [("opened", "scada", "yellow")]
    assert "no answer within 0.5 s" in problems(site.config, site.store, site.now)[0]
    site.sql("DROP VIEW readings")
    site.sql("ALTER TABLE kept RENAME TO readings")
    assert sorted(site.read(25.0)) == [OPENED, ("resolved", "scada", "normal")]
    assert problems(site.config, site.store, site.now) == []


def test_a_store_that_is_locked_for_thirty_seconds_gives_no_false_notice(any_site, monkeypatch):
    monkeypatch.setattr("daemon.store.database.WAIT_FOR_WRITER", 0.02)
    site = any_site.configure().history(pace=10).cycle()
    with closing(Store(site.store.url)) as other, other.write():
        for value in (0.1, 0.2, 0.0):
            site.put("P1", [site.now + 10], [value])
            assert turn(site, 10) == []
        assert "lock" in site.monitor.outage.cause
    assert turn(site, 10) + turn(site, 2 * MINUTE) == []
    assert (len(stored(site)), site.monitor.outage.cause) == (23, None)


def cut_short(data):
    return data[: len(data) // 2]


def too_old(data):
    with ZipFile(io.BytesIO(data)) as archive, ZipFile(changed := io.BytesIO(), "w") as older:
        older.writestr("layout.json", archive.read("layout.json").replace(b"/", b"/0.", 1))
        older.writestr("arrays", archive.read("arrays"))
    return changed.getvalue()


@pytest.mark.parametrize("spoil", [cut_short, too_old])
def test_a_spoilt_model_is_reported_and_refitted_on_the_same_period_while_limits_go_on(site, spoil):
    series = simulated_dam()
    trained(site, series, "limits = { red = [-500, 500] }")
    site.play(series, site.now + 8 * WEEK, every=8 * WEEK)
    (first,) = models(site, "reference")
    with site.store.write() as connection:
        data = connection.scalar(sa.select(schema.models.c.data).filter_by(id=first.id))
        connection.execute(sa.update(schema.models).filter_by(id=first.id).values(data=spoil(data)))
    assert ("opened", "P1", "yellow") in site.restart().play(series, site.now + WEEK, every=WEEK)
    assert (site.last["rules"], site.view().level) == (["failed_model"], Level.UNKNOWN)
    assert site.read(600.0, pace=MINUTE) == [("opened", "P1", "red")]
    site.cycle(train=True)
    second = models(site, "reference")[-1]
    assert (second.standing, second.history[0]["why"]) == ("in force", "the stored one could not be used")
    assert (second.learned_from, second.learned_to) == (first.learned_from, first.learned_to)
    assert [incident.category for incident in site.incidents()] == ["structure"]
