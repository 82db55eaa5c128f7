import math

import pytest

from daemon.sources.database import source
from daemon.sources.database.readings import MOST_REJECTS
from tests.support.site_database import LONG, NOW, written

only_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def by_name(held):
    return {name: entry for (name, _), entry in held.items()}


@pytest.mark.parametrize(
    ("kind", "value"),
    [("DOUBLE PRECISION", 3456789.1234567), ("DECIMAL(14, 5)", 3456789.12345), ("FLOAT(24)", 1234.567)],
)
def test_a_number_arrives_as_it_was_written(site_database, kind, value):
    site_database.create(value=kind)
    site_database.add((written(NOW), "A", value), (written(NOW), "B", None))
    reader = site_database.reader()
    reader.poll()
    assert reader.values["A", NOW] == value
    assert by_name(reader.faults) == {"A": "", "B": "no value"}


def test_text_values_are_numbers_or_faults(site_database):
    site_database.create(value="VARCHAR(20)")
    site_database.add((written(NOW), "渗压 1 ", " 12,5"), (written(NOW), "B", "ERR"))
    reader = site_database.reader(decimal=",")
    reader.poll()
    assert reader.values["渗压 1", NOW] == 12.5
    assert math.isnan(reader.values["B", NOW])
    assert by_name(reader.faults) == {"渗压 1": "", "B": "text 'ERR'"}
    assert reader.source.contents().names == ["B", "渗压 1"]


@only_sqlite
def test_badly_encoded_and_mistyped_cells_spoil_only_their_own_rows(site_database):
    site_database.create()
    site_database.add((written(NOW), "A", 1), (b"\xff", "B", 2), (written(NOW), "C", math.inf))
    site_database.run(
        "INSERT INTO readings VALUES (9, :ts, 'D', CAST(x'b043' AS TEXT))", {"ts": written(NOW)}
    )
    reader = site_database.reader()
    reader.poll()
    assert {name: bool(fault) for name, fault in by_name(reader.faults).items()} == {
        "A": False,
        "C": True,
        "D": True,
    }
    assert [reject.reason for reject in reader.rejects] == ["unreadable time"]


@pytest.mark.parametrize(
    ("kind", "good", "sound", "bad", "fault"),
    [
        ("INTEGER", [0, 192], "192", "24", "quality '24'"),
        ("DECIMAL(5, 1)", [100], "100", "10", "quality '10'"),
        ("CHAR(8)", ["good"], "'GOOD'", "'Stale'", "quality 'Stale'"),
        ("BOOLEAN", [True], "TRUE", "FALSE", "quality '0'"),
    ],
)
def test_a_bad_quality_flag_is_a_fault_and_the_value_is_kept(site_database, kind, good, sound, bad, fault):
    site_database.create(more=f", flag {kind}")
    for number, (name, flag) in enumerate({"sound": sound, "bad": bad, "unflagged": "NULL"}.items(), 1):
        site_database.run(f"INSERT INTO readings VALUES ({number}, '{written(NOW)}', '{name}', 5, {flag})")
    reader = site_database.reader(columns=LONG | {"quality": "flag"}, good_quality=good)
    reader.poll()
    assert by_name(reader.faults) == {"sound": "", "bad": fault, "unflagged": ""}
    assert set(reader.values.values()) == {5}


def test_a_wide_table_has_an_instrument_in_each_column_and_may_gain_more(site_database, monkeypatch):
    monkeypatch.setattr(source, "PAGE_READINGS", 4)
    site_database.run("CREATE TABLE readings (day DATE, p1 DOUBLE PRECISION, p2 VARCHAR(9))")
    site_database.run(
        "INSERT INTO readings VALUES"
        " ('2027-01-18', 1, ''), ('2027-01-19', NULL, '2'), ('2027-01-20', 3, 'ERR')"
    )
    midnight = NOW - 12 * 3600
    reader = site_database.reader(columns={"time": "day"})
    assert reader.poll() == [2, 2]
    assert reader.faults == {
        ("p1", midnight - 2 * 86400): "",
        ("p2", midnight - 86400): "",
        ("p1", midnight): "",
        ("p2", midnight): "text 'ERR'",
    }
    site_database.run("ALTER TABLE readings ADD COLUMN p3 INTEGER DEFAULT 7")
    reader.poll()
    assert reader.values["p3", midnight] == 7
    assert reader.source.contents().names == ["p1", "p2", "p3"]
    chosen = site_database.reader(columns={"time": "day", "instruments": ["p3"]})
    chosen.poll()
    assert by_name(chosen.values) == {"p3": 7}


@only_sqlite
def test_a_flood_of_rows_with_no_time_is_summed_up(site_database):
    site_database.create()
    site_database.run(
        "INSERT INTO readings (point, value) WITH RECURSIVE counter (n) AS"
        " (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 3000) SELECT 'A', n FROM counter"
    )
    reader = site_database.reader()
    reader.poll()
    assert len(reader.rejects) == MOST_REJECTS + 1
    assert "more than 1000 rows" in reader.rejects[-1].reason
