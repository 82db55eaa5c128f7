import sqlite3
import tempfile
import threading
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from alerts.levels import Level
from daemon.config.instruments import Load
from daemon.cycle.records import stored_series
from models.durations import DAY, HOUR, MINUTE
from tests.support.databases import fresh_database
from tests.support.faults import contents, stored
from tests.support.site import LIMITS, Site, stamp

OPENED = ("opened", "P1", "orange")

# A row is an instrument, an age in days and a value. Ages beyond seven are found only by the sweep.
rows = st.tuples(
    st.sampled_from(["P1", "P2"]),
    st.sampled_from([0, 1, 2, 3, 5, 20, 400]),
    st.sampled_from([0.0, 1.5, 12.0, 25.0, -35.0, -9999.0, None, "ERR"]),
)


def deliver(site, batch):
    """The source holds one row for each instrument and time, which a later one corrects."""
    for name, age, value in batch:
        time = stamp(site.now - age * DAY)
        site.sql("DELETE FROM readings WHERE point = ? AND ts = ?", [(name, time)])
        site.sql("INSERT INTO readings VALUES (?, ?, ?)", [(time, name, value)])
    (poller,) = site.monitor.pollers
    assert not site.monitor.poll(poller).error
    poller.sweep_if_due(every=0)
    site.monitor.assess()


def outcome(site):
    tables = contents(site.store)
    names = {row[0]: row[1] for row in tables["series"]}
    statuses = {name: site.view(name).status for name in names.values()}
    return (
        {(names[number], time): rest for number, time, *rest in tables["readings"]},
        {name: (s.level, s.findings, s.time, s.observed, s.row_time) for name, s in statuses.items()},
        [(names[row[1]], row[2], row[3]) for row in tables["corrections"]],
    )


@pytest.mark.parametrize(("engine", "examples"), [("sqlite", 18), ("postgresql", 4)])
def test_any_order_and_batching_ends_as_one_clean_delivery_does(webhook_receiver, engine, examples):
    @settings(max_examples=examples, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.tuples(st.lists(rows, min_size=1, max_size=8), st.booleans()), min_size=2, max_size=5))
    def check(deliveries):
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as two:
            clean, final, replaced = Site(Path(one), webhook_receiver), {}, []
            with fresh_database(engine, Path(two)) as url:
                site = Site(Path(two), webhook_receiver, url)
                site.configure(f"{LIMITS}\nrate_limits = {{ blue = 5 }}", channel='after = "1y"')
                for batch, restart in deliveries:
                    deliver(site.restart() if restart else site, batch)
                    latest = {(name, age): value for name, age, value in batch}
                    replaced += [
                        (name, site.now - age * DAY, None if final[name, age] == "ERR" else final[name, age])
                        for (name, age), value in latest.items()
                        if final.get((name, age), value) != value
                    ]
                    final |= latest
                readings, statuses, corrections = outcome(site)
                site.stop()
            clean.configure(f"{LIMITS}\nrate_limits = {{ blue = 5 }}", channel='after = "1y"')
            deliver(clean, [(*key, value) for key, value in final.items()])
            expected = outcome(clean)
            clean.stop()
        assert len(readings) == len(final)
        assert (readings, statuses, []) == expected
        assert sorted(corrections, key=repr) == sorted(replaced, key=repr)

    with fresh_database(engine, Path()):  # skips here, outside Hypothesis, if there is no server
        check()


def test_rows_purged_at_the_source_stay(any_site):
    site = any_site.configure().history().cycle()
    before = stored(site)
    site.sql("DELETE FROM readings")
    assert site.read(0.1) == []
    assert stored(site) == [*before, (site.now, 0.1)]


@pytest.mark.parametrize("change", ["late", "corrected"])
def test_a_breach_that_turns_up_years_back_is_told_once_as_late(any_site, change):
    site = any_site.configure().history(values=[0.0, 0.2, -0.1] * 400).cycle()
    if change == "late":
        site.put("P1", [site.now - 1000.5 * DAY], [25.0])
    else:
        site.sql("UPDATE readings SET value = 25 WHERE ts = ?", [(stamp(site.now - 1000 * DAY),)])
    assert site.wait(10 * MINUTE) == [OPENED]
    assert (site.last["late"], site.last["observed"]) == (True, 25.0)
    assert site.read(0.0, 0.1, 0.0) == [("resolved", "P1", "normal")]
    assert site.restart().wait(10 * MINUTE) == []


def test_a_breach_that_is_corrected_away_is_withdrawn_and_its_value_kept(any_site):
    site = any_site.configure().history().cycle()
    site.read(25.0)
    site.sql("UPDATE readings SET value = 2.5 WHERE value = 25")
    assert (site.wait(MINUTE), site.last["cause"]) == ([("resolved", "P1", "normal")], "corrected")
    assert [row[2:4] for row in contents(site.store)["corrections"]] == [(site.now - MINUTE, 25.0)]


def test_a_value_that_only_the_sweep_saw_is_put_right_by_the_next_poll(site):
    (poller,) = site.configure().history().cycle().cycle().monitor.pollers
    site.sql("UPDATE readings SET value = value + 1")
    poller.sweep_if_due(every=0)
    site.sql("UPDATE readings SET value = -0.2 WHERE ts = ?", [(stamp(site.now),)])
    poller.poll()
    assert stored(site)[-1] == (site.now, -0.2)


def test_a_dead_source_and_a_slow_one_hold_up_no_other(site):
    others = "".join(
        f'[[sources]]\nname = "{name}"\nurl = "sqlite:///{name}.db"\ntable = "log"\ncolumns.time = "ts"\n'
        for name in ("dead", "slow")
    )
    scada, dead, slow = site.configure(more=others).history().monitor.pollers
    with closing(sqlite3.connect(site.folder / "slow.db")) as logger:
        logger.executescript("CREATE TABLE log (ts TEXT, P2); BEGIN EXCLUSIVE")
        logger.execute("INSERT INTO log VALUES (?, 1)", [stamp(site.now)])
        waiting = threading.Thread(target=site.monitor.poll_and_assess, args=[slow])
        waiting.start()
        site.put("P1", [site.now + 1], [25.0])
        for poller in (dead, scada):
            site.monitor.poll_and_assess(poller)
        site.monitor.courier.wait()
        assert (site.heard(), waiting.is_alive()) == ([OPENED], True)
        logger.commit()
    waiting.join()
    assert stored(site, "P2") == [(site.now, 1.0)]


def test_limits_see_scaled_values_and_the_store_keeps_raw_ones(site):
    site.configure(f"{LIMITS}\nscale = 0.01\noffset = -50").history(values=[5000, 5010, 4990]).cycle()
    assert site.read(-9999) == [("opened", "P1", "yellow")]
    assert site.last["category"] == "data"
    assert OPENED in site.read(7500)
    assert (site.view().status.observed, stored(site)[-1][1]) == (25.0, 7500.0)


def test_rain_as_a_running_total_that_resets_gives_what_fell(site):
    totals = [310.0, 310.0, 314.0, 313.9, 320.0, 2.0, None, 7.5, 0.0, 1.0]
    site.configure(more='[loads]\nrainfall = { id = "RAIN", total = true }').history()
    site.history("RAIN", totals, pace=HOUR).cycle()
    with site.store.read() as connection:
        rain = stored_series(connection, Load(id="RAIN", total=True), {})
    assert rain.values.tolist() == [0.0, 4.0, 0.0, 6.0, 2.0, 5.5, 0.0, 1.0]


ODD_TEXTS = {
    "nul": "a\0b",
    "long": "".join(f"{n * n:x}" for n in range(9000)),
    "markup": "%s ? :x '\t\\N 位移",
}


@pytest.mark.parametrize("odd", ODD_TEXTS.values(), ids=ODD_TEXTS)
def test_odd_text_in_a_name_a_value_or_a_time_wedges_nothing(any_site, odd):
    site = any_site.configure().history().cycle()
    odd_rows = [(stamp(site.now), f"P{odd}", 35.0), (stamp(site.now - HOUR), "P1", odd), (odd, "P1", 1.0)]
    site.sql("INSERT INTO readings VALUES (?, ?, ?)", odd_rows)
    assert OPENED in site.read(25.0, pace=HOUR)
    assert site.restart().cycle().view().level == Level.ORANGE
    assert contents(site.store)["corrections"] == []
    set_aside = len(contents(site.store)["rejects"])
    assert set_aside + len(contents(site.store)["readings"]) == 20 + 1 + len(odd_rows)


def test_a_garbled_name_costs_no_row_of_the_instrument_that_it_starts_like(any_site):
    site = any_site.configure()
    site.put("P1\0x", [site.now - 30 * DAY], [99.0])
    site.history().cycle()
    assert len(stored(site)) == 20


@pytest.mark.filterwarnings("ignore:overflow")
def test_an_infinite_limit_or_rate_can_be_told_from_either_store(any_site, smtp_server):
    limits = "limits = { orange = [-inf, 20] }\nrate_limits = { red = 1 }"
    site = any_site.configure(limits, smtp_server.toml(language="zh")).history().cycle()
    assert site.read(1.7e308, -1.7e308)[0] == ("opened", "P1", "red")
    assert site.view().status.observed == -1.7e308
    assert len(smtp_server.messages) == len(site.receiver.notices)


@pytest.mark.parametrize("at_a_time", [1, 4])
def test_readings_that_come_together_end_an_incident_as_single_ones_do(site, at_a_time):
    """Only the newest of them has a forecast, and an old forecast must not stand in for the others'."""
    site.configure(f'{LIMITS}\nmodel = "last-value"').history(values=[0.0, 0.2, -0.1] * 40, pace=MINUTE)
    site.cycle(train=True).read(25.0, 25.1, pace=MINUTE)
    assert site.incidents()[0].rules == ["limit", "forecast"]
    for _ in range(4 // at_a_time):
        site.now += at_a_time * MINUTE
        site.history(values=[0.1] * at_a_time, pace=MINUTE).cycle()
    assert site.heard() == [("resolved", "P1", "normal")]
