import sqlite3
from datetime import UTC, datetime, timedelta, timezone
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daemon.sources.database import source
from daemon.sources.interface import SourceError
from models.durations import DAY, HOUR, YEAR
from tests.support.site_database import NOW, SiteDatabase, written

PARIS = ZoneInfo("Europe/Paris")
TEXT = "VARCHAR(40)"
# The column's type (None for the engine's own), and how an instant is written in it.
SPELLINGS = {
    "native": (None, written),
    "space or T": (TEXT, lambda t: written(t, "%Y-%m-%dT%H:%M" if t // HOUR % 3 else "%Y-%m-%d %H:%M:%S")),
    "offsets": (TEXT, lambda t: written(t, "%FT%T%z", timezone(timedelta(hours=t // HOUR % 25 - 12)))),
    "slashes": (TEXT, lambda t: written(t, "%Y/%m/%d %H:%M")),
    "day first": (TEXT, lambda t: written(t, "%d/%m/%Y %H:%M")),
    "month first": (TEXT, lambda t: written(t, "%m/%d/%Y %I:%M %p")),
    "epoch": ("INTEGER", int),
    "epoch millis": ("BIGINT", lambda t: int(t * 1000)),
    "epoch decimal": ("DECIMAL(14, 3)", float),
    "epoch text": (TEXT, lambda t: str(int(t))),
}
only_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(source, "PAGE_READINGS", 20)


def daily(days, end=NOW):
    return [(written(end - day * DAY), "A", day) for day in reversed(range(days))]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_history_then_new_and_late_rows_are_read_however_times_are_written(
    site_database, small_pages, spelling
):
    kind, write = SPELLINGS[spelling]
    site_database.create(time=kind)
    history = [NOW - step * 35 * HOUR for step in range(50)]
    site_database.add(*[(write(time), "A", 1) for time in history])
    reader = site_database.reader()
    assert reader.poll() == [20, 20, 10]

    arrivals = [NOW + 2 * HOUR, NOW + HOUR, *(NOW - 7 * DAY + hour * HOUR for hour in range(25))]
    site_database.add(*[(write(time), "B", 2) for time in arrivals], (None, "A", 3))
    assert sum(reader.poll(NOW + 2 * HOUR)) <= len(arrivals) + 7
    assert reader.values == {("A", time): 1 for time in history} | {("B", time): 2 for time in arrivals}
    assert [(reject.content, reject.reason) for reject in reader.rejects] == [("NULL, A, 3.0", "no time")]


def test_an_interrupted_first_load_goes_on_where_it_stopped(site_database, small_pages):
    site_database.create()
    site_database.add(*daily(70))
    first = site_database.reader()
    first.take(islice(first.source.poll({}, NOW), 2))
    second = site_database.reader()
    second.cursor = first.cursor
    assert second.poll() == [20, 10]
    assert len(first.values | second.values) == 70
    assert sum(second.poll()) == 8


def test_row_101_commits_before_row_100(site_database):
    site_database.create()
    reader = site_database.reader()
    assert reader.poll() == [0]
    site_database.run("INSERT INTO readings VALUES (101, :ts, 'A', 2)", {"ts": written(NOW)})
    reader.poll()
    site_database.run("INSERT INTO readings VALUES (100, :ts, 'A', 1)", {"ts": written(NOW - 60)})
    reader.poll()
    assert reader.values == {("A", NOW - 60): 1, ("A", NOW): 2}


def test_an_old_record_fed_row_by_row_is_followed_past_a_row_dated_2099(site_database):
    site_database.create(time=TEXT)
    start = NOW - 20 * YEAR
    site_database.add((written(start), "A", 0), ("2099-01-01 00:00", "A", -1))
    reader = site_database.reader()
    reader.poll()
    site_database.add(("soon", "A", -2), ("", "A", -3), (written(start), None, -4))
    for month in range(1, 4):
        site_database.add((written(start + month * 30 * DAY), "A", month))
        reader.poll()
        assert reader.values["A", start + month * 30 * DAY] == month
    assert reader.values["A", datetime(2099, 1, 1, tzinfo=UTC).timestamp()] == -1
    assert [reject.reason for reject in reader.rejects] == ["unreadable time"] * 2
    reader.sweep()
    assert "no instrument" in [reject.reason for reject in reader.rejects]


@only_sqlite
@pytest.mark.parametrize("spelling", ["native", "day first"])
def test_a_daemon_that_was_down_catches_up_even_if_interrupted(site_database, small_pages, spelling):
    write = SPELLINGS[spelling][1]
    site_database.create()
    site_database.add((write(NOW), "A", 0))
    reader = site_database.reader()
    reader.poll()
    site_database.add(*[(write(NOW + day * DAY), "A", day) for day in range(1, 90)])
    reader.take(islice(reader.source.poll(reader.cursor, NOW + 90 * DAY), 1))
    assert len(reader.values) < 30
    reader.poll(NOW + 90 * DAY)
    assert len(reader.values) == 90


@only_sqlite
def test_a_row_a_little_ahead_does_not_carry_a_short_overlap_past_now(site_database):
    site_database.create(time="INTEGER")
    site_database.add((int(NOW + 20 * HOUR), "fast clock", 1))
    reader = site_database.reader(overlap="1h")
    reader.poll()
    site_database.add((int(NOW + HOUR), "A", 2))
    reader.poll(NOW + DAY)
    assert reader.values["A", NOW + HOUR] == 2


def test_the_sweep_finds_old_corrections_in_bounded_steps_and_wraps_round(site_database, small_pages):
    site_database.create()
    site_database.add(*daily(50))
    reader = site_database.reader()
    reader.poll()
    polled = reader.cursor["poll"]
    site_database.run("UPDATE readings SET value = -1 WHERE value = 25")
    site_database.add((written(NOW - 40 * YEAR), "A", -2))
    reader.poll()
    assert reader.values["A", NOW - 25 * DAY] == 25
    assert [reader.sweep() for _ in range(4)] == [[20], [20], [11], [20]]
    assert (reader.values["A", NOW - 25 * DAY], reader.values["A", NOW - 40 * YEAR]) == (-1, -2)
    assert reader.cursor["poll"] == polled


def test_rows_that_share_a_time_are_never_split_and_the_later_of_two_stands(site_database, small_pages):
    site_database.create(time=TEXT)
    site_database.add(*[(written(NOW - HOUR), f"P{number}", 0) for number in range(30)])
    site_database.add((written(NOW, "%FT%T"), "A", 1), (written(NOW), "A", 2))
    reader = site_database.reader()
    for read in (reader.poll, reader.poll):
        assert read() == [30, 2]
        assert reader.values["A", NOW] == 2


@pytest.mark.parametrize(
    "change", [datetime(2026, 3, 29, 1, tzinfo=UTC), datetime(2026, 10, 25, 1, tzinfo=UTC)]
)
def test_a_clock_change_loses_and_doubles_nothing(site_database, small_pages, change):
    site_database.create()
    times = [change.timestamp() + step * 7 * 60 for step in range(-12, 12)]
    rows = [(written(time, zone=PARIS), name, time) for time in times for name in "AB"]
    reader = site_database.reader(site_timezone="Europe/Paris")
    for start in range(0, len(rows), 16):
        site_database.add(*rows[start : start + 16])
        reader.poll(times[-1])
    reader.sweep()
    assert reader.values == {(name, time): time for time in times for name in "AB"}


@pytest.mark.parametrize("database_url", ["postgresql", "mariadb"], indirect=True)
def test_a_column_that_holds_instants_ignores_every_zone_setting(site_database):
    postgresql = site_database.kind == "postgresql"
    site_database.create(time="TIMESTAMPTZ" if postgresql else "TIMESTAMP")
    site_database.run("SET TIME ZONE 'Asia/Shanghai'" if postgresql else "SET time_zone = '+08:00'")
    site_database.add(("2027-01-20 20:00:00", "A", 1), ("infinity" if postgresql else "0000-00-00", "A", 2))
    reader = site_database.reader(site_timezone="Europe/Paris")
    for _ in range(2):
        reader.poll()
        assert reader.values == {("A", NOW): 1}
        assert [reject.reason for reject in reader.rejects] == ["unreadable time"]


@only_sqlite
def test_doubtful_dates_are_refused_until_date_order_settles_them(site_database):
    site_database.create()
    site_database.add(("03/04/2020", "A", 1))
    with pytest.raises(SourceError, match=r"'scada', date_order: .*03/04/2020"):
        site_database.reader().poll()
    reader = site_database.reader(date_order="mdy", timezone="Asia/Shanghai")
    reader.poll()
    assert reader.values == {("A", datetime(2020, 3, 3, 16, tzinfo=UTC).timestamp()): 1}


@only_sqlite
def test_the_first_of_january_settles_no_date_order(site_database):
    site_database.create()
    site_database.add(("01/01/2027", "A", 1))
    reader = site_database.reader()
    reader.poll()
    site_database.add(("01/02/2027", "A", 2), ("01/13/2027", "A", 13))
    reader.poll()
    assert {written(time, "%b %d"): value for (_, time), value in reader.values.items()} == {
        "Jan 01": 1,
        "Jan 02": 2,
        "Jan 13": 13,
    }


@only_sqlite
def test_a_doubtful_date_among_plain_ones_is_set_aside(site_database):
    site_database.create()
    site_database.add(*daily(3), ("03/04/2020", "A", -1))
    reader = site_database.reader()
    for _ in range(2):
        reader.poll()
        assert len(reader.values) == 3
        assert [reject.content for reject in reader.rejects] == ["03/04/2020, A, -1.0"]


@only_sqlite
def test_one_slip_does_not_turn_a_page_of_day_first_dates_round(site_database, small_pages):
    site_database.create()
    times = [NOW - day * DAY for day in range(365)]
    site_database.add(
        *[(written(time, "%d/%m/%Y %H:%M"), "A", time) for time in times], ("01/25/2026", "A", 0)
    )
    reader = site_database.reader()
    reader.poll()
    assert reader.values == {("A", time): time for time in times}


@only_sqlite
def test_a_logger_may_change_how_it_writes_times(site_database):
    site_database.create()
    reader = site_database.reader()
    for hour, spelling in enumerate(["native", "epoch millis", "epoch", "slashes"]):
        site_database.add((SPELLINGS[spelling][1](NOW + hour * HOUR), "A", hour))
        reader.poll(NOW + hour * HOUR)
        assert reader.values["A", NOW + hour * HOUR] == hour


@only_sqlite
def test_another_table_is_read_from_its_start(site_database):
    site_database.create()
    site_database.add(*daily(30))
    first, second = site_database.reader(), site_database.reader(query="SELECT * FROM readings")
    first.poll()
    second.cursor = first.cursor
    assert second.poll() == [30]


@only_sqlite
@pytest.mark.parametrize("spelling", ["native", "epoch"])
def test_a_poll_does_no_more_work_with_ten_times_the_history(site_database, monkeypatch, spelling):
    steps, connect = [], sqlite3.connect

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: steps.append(1), 1)
        return connection

    write = SPELLINGS[spelling][1]
    site_database.create()
    monkeypatch.setattr(sqlite3, "connect", counting)
    work = []
    for days in (range(30), range(30, 300)):
        site_database.add(*[(write(NOW - day * DAY), "A", day) for day in days])
        reader = site_database.reader()
        reader.poll()
        steps.clear()
        reader.poll()
        work.append(len(steps))
    assert 0 < work[1] <= 1.05 * work[0]


@settings(max_examples=15)
@given(
    spelling=st.sampled_from(sorted(SPELLINGS)),
    arrivals=st.lists(st.lists(st.integers(0, 40), min_size=1, max_size=6), min_size=1, max_size=4),
)
def test_polls_and_one_round_of_sweeps_find_rows_that_arrive_in_any_order(
    tmp_path_factory, spelling, arrivals
):
    kind, write = SPELLINGS[spelling]
    database = SiteDatabase(f"sqlite:///{tmp_path_factory.mktemp('site') / 'site.db'}")
    database.create(time=kind)
    reader = database.reader(date_order="mdy" if spelling == "month first" else "dmy")
    expected = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "PAGE_READINGS", 4)
        for number, steps in enumerate(arrivals):
            times = [NOW - step * 31 * HOUR for step in steps]
            database.add(*[(write(time), "A", number) for time in times])
            expected |= {("A", time): number for time in times}
            reader.poll()
        reader.sweep()
        while reader.cursor["sweep"]["after"] is not None:
            reader.sweep()
    database.engine.dispose()
    assert reader.values == expected
