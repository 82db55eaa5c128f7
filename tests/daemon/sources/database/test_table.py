import pytest
import sqlalchemy as sa

from daemon.sources.interface import SourceError
from tests.support.site_database import LONG, NOW, written


@pytest.fixture
def one_reading(site_database):
    site_database.create()
    site_database.add((written(NOW), "A", 1))
    return site_database


def test_a_view_is_read_under_its_schema_with_columns_in_any_case(one_reading):
    one_reading.run("CREATE VIEW doubled AS SELECT ts, point, value * 2 AS value FROM readings")
    schema = sa.inspect(one_reading.engine).default_schema_name
    reader = one_reading.reader(table=f"{schema}.doubled", columns=LONG | {"time": "TS"})
    reader.poll()
    assert reader.values == {("A", NOW): 2}


@pytest.mark.parametrize("ending", [";\n", " -- the rest are spares"])
def test_a_query_keeps_its_colons_and_percent_signs(one_reading, ending):
    reader = one_reading.reader(
        query=f"SELECT ts, ' :x 5%s ?' AS point, value FROM readings WHERE point LIKE 'A%'{ending}"
    )
    for _ in range(2):
        assert reader.poll() == [1]
    assert reader.values == {(":x 5%s ?", NOW): 1}


def test_awkward_names_stay_names(site_database):
    table, time, gauge = 'Site "A"; `data`', "order", "RH (%) :1 湿度"
    held = sa.Table(
        table, sa.MetaData(), sa.Column(time, sa.Integer), sa.Column(gauge, sa.Double, key="gauge")
    )
    with site_database.engine.connect() as connection:
        held.create(connection)
        connection.execute(held.insert(), {time: int(NOW), "gauge": 4})
    reader = site_database.reader(table=table, columns={"time": time})
    reader.poll()
    assert reader.values == {(gauge, NOW): 4}


def test_what_is_missing_is_named_with_its_config_key(one_reading):
    for settings, message in [
        ({"table": "redings"}, "table: .*redings"),
        ({"query": "SELECT nonesuch FROM readings"}, "query: .*nonesuch"),
        ({"columns": LONG | {"value": "val"}}, r"columns\.value: no column 'val' among id, ts, point, value"),
        ({"columns": {"time": "ts", "instruments": ["P9"]}}, r"columns\.instruments: no column 'P9'"),
        ({"query": "SELECT ts FROM readings", "columns": {"time": "ts"}}, "columns: there is no column"),
    ]:
        with pytest.raises(SourceError, match=f"^source 'scada', {message}[^\n]*$"):
            one_reading.reader(**settings).source.contents()
