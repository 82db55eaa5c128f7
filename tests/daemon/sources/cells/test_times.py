from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daemon.errors import UserError
from daemon.sources.cells import parse_times

PARIS = ZoneInfo("Europe/Paris")
AUTUMN = datetime(2026, 10, 25, 1, tzinfo=UTC).timestamp()
SPRING = datetime(2026, 3, 29, 1, tzinfo=UTC).timestamp()


def parse(*cells, timezone="UTC", **options):
    return parse_times(pd.Series(cells), timezone=timezone, **options).tolist()


def utc(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def shown(times):
    return [datetime.fromtimestamp(time, PARIS).strftime("%Y-%m-%d %H:%M:%S") for time in times]


@pytest.mark.parametrize(
    "cell",
    [
        *("2021-03-15 14:05", "2021-03-15T14:05:00", " 2021/3/15 14:05:00.000 ", "2021.03.15 14.05"),
        *("15.03.2021 14h05", "3/15/2021 2:05 PM", "15-MAR-21 14:05", "Monday, March 15th, 2021 2:05 p.m."),
        *(
            "2021年3月15日 14时5分",
            "2021年03月15日14:05",
            "2021/3/15 下午2:05:00",
            "２０２１-０３-１５ １４:０５",
        ),
        *("20210315T140500", "202103151405", 20210315140500, datetime.fromisoformat("2021-03-15 14:05")),
        pd.Timestamp("2021-03-15 14:05"),
    ],
)
def test_a_time_with_no_zone_is_local_however_it_is_spelled(cell):
    assert parse(cell, timezone="Asia/Shanghai") == [utc(2021, 3, 15, 6, 5)]


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2021-03-15T06:05Z",
            "2021-03-15 11:35:00+05:30",
            "2021-03-15 01:05:00-05",
            "2021-03-15 01:05-0500",
        ),
        *(
            "Mon, 15 Mar 2021 06:05:00 GMT",
            "2021-03-15 14:05 UTC+8",
            datetime(2021, 3, 15, 7, 5, tzinfo=PARIS),
        ),
        *(1615788300, 1615788300.0, "1615788300000", 1615788300000000, Decimal("1615788300.0002")),
    ],
)
def test_a_time_with_a_zone_ignores_the_local_one(cell):
    assert parse(cell, timezone="Asia/Shanghai") == [utc(2021, 3, 15, 6, 5)]


def test_one_column_may_mix_types():
    cells = date(2021, 3, 15), 20210315, 20210315.0, "2021-03-14 24:00", b"2021-03-15"
    assert parse(*cells) == [utc(2021, 3, 15)] * 5


@pytest.mark.parametrize(
    "cell",
    [
        *(None, "", "now", "2021-02-30", "2021-03-15 25:00", "0000-00-00 00:00:00", "2021-03-15 14:05 CST"),
        *(0, 44270, 20211345, 1e300, "1e999", "a\nb", "2021-03-15\0", "2021-03-15 12", "2021-03-15 13:00 AM"),
    ],
)
def test_an_unreadable_time_is_nan_and_spares_its_neighbour(cell):
    unreadable, neighbour = parse(cell, "2021-03-15")
    assert np.isnan(unreadable)
    assert neighbour == utc(2021, 3, 15)


def test_far_years_are_read():
    times = parse("2099-01-01", "9999-12-31 23:00", timezone="Europe/Paris")
    assert times == [utc(2098, 12, 31, 23), utc(9999, 12, 31, 22)]


def test_one_date_settles_the_order_for_its_column():
    assert parse("03/04/2020", "13/04/2020")[0] == utc(2020, 4, 3)
    assert parse("03/04/2020", "4/13/2020")[0] == utc(2020, 3, 4)


@pytest.mark.parametrize("cells", [["03/04/2020"], ["13/04/2020", "04/13/2020"], ["15/03/20"]])
def test_a_doubtful_order_names_the_option(cells):
    with pytest.raises(UserError, match="date_order"):
        parse(*cells)


def test_a_stated_order_holds_even_against_a_row():
    times = parse("03/04/2020", "04/13/2020", date_order="dmy")
    np.testing.assert_equal(times, [utc(2020, 4, 3), np.nan])


def test_one_slip_among_many_dates_is_one_unreadable_row():
    days = [(date(2020, 1, 1) + timedelta(day)).strftime("%d/%m/%Y") for day in range(60)]
    assert np.isnan(parse(*days, "03/15/2020")).tolist() == [False] * 60 + [True]


def test_a_stated_format_is_used():
    np.testing.assert_equal(parse("2021 074", "now", time_format="%Y %j"), [utc(2021, 3, 15), np.nan])
    assert parse("44270.25", time_format="excel") == [utc(2021, 3, 15, 6)]
    assert parse(60, time_format="epoch", timezone="Asia/Shanghai") == [60]
    with pytest.raises(UserError, match="time format"):
        parse("2021", time_format="%Q")


@given(st.sampled_from([AUTUMN, SPRING]), st.integers(300, 3599), st.integers(0, 3599), st.integers(1, 50))
def test_a_clock_change_loses_and_doubles_nothing_however_much_has_been_read(change, pace, phase, count):
    times = (change - 7200 + phase + pace * np.arange(count)).tolist()
    assert parse(*shown(times), timezone="Europe/Paris") == times


@pytest.mark.parametrize("order", ["as written", "newest first", "by local time"])
def test_each_instrument_has_its_own_repeated_hour(order):
    times = np.repeat(AUTUMN + 1800 * np.arange(-4, 5), 2)
    table = pd.DataFrame({"time": times, "cell": shown(times), "name": ["A", "B"] * 9})
    if order != "as written":
        table = table[::-1] if order == "newest first" else table.sort_values("cell", kind="stable")
    parsed = parse_times(table["cell"], timezone="Europe/Paris", instruments=table["name"])
    assert parsed.tolist() == table["time"].tolist()


def test_a_time_that_spring_skips_is_kept_unless_it_would_replace_a_real_one():
    assert parse("2026-03-29 02:30", timezone="Europe/Paris") == [SPRING + 1800]
    times = parse("2026-03-29 02:30", "2026-03-29 03:30", timezone="Europe/Paris")
    np.testing.assert_equal(times, [np.nan, SPRING + 1800])


@given(st.lists(st.text("0123456789-/:. T+Ze年月日marPM\n", max_size=25), min_size=1, max_size=8))
def test_any_text_gives_one_result_for_each_cell(cells):
    assert len(parse(*cells, timezone="Europe/Paris", date_order="dmy")) == len(cells)
