import csv
import io
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from daemon.errors import UserError
from daemon.sources.files import limits
from daemon.sources.files.reader import read_file
from daemon.sources.files.settings import FileFormat

DAY_1 = datetime(2021, 3, 15, tzinfo=UTC).timestamp()
DAY_2 = DAY_1 + 86400
CLEAN = [("A", DAY_1, 1.5), ("B", DAY_1, 2500.25), ("A", DAY_2, -3.0), ("B", DAY_2, 4.0)]
ROWS = "2021-03-15,1.5,2500.25\n2021-03-16,-3,4\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "site.csv"

    def read(content, **format):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_file(path, FileFormat(**format))

    return read


def readings(batch):
    return list(batch.rows[["instrument", "time", "value"]].itertuples(index=False, name=None))


SAME_READINGS = {
    "clean": "time,A,B\n" + ROWS,
    "no last line end": "time,A,B\n" + ROWS.strip(),
    "old Mac line ends": ("time,A,B\n" + ROWS).replace("\n", "\r"),
    "titles and empty rows": "Upper valley\nExported,2021-04-01\n\ntime,A,B\n,,\n" + ROWS + "\n,,\n",
    "unit row": "when,A,B\n-,mm,(m)\n" + ROWS,
    "units in headings": 'Date,"A\n(mm)",B [°C]\n' + ROWS,
    "units in cells": "time,A,B\n2021-03-15,1.5 mm,2500.25m\n2021-03-16,-3 mm,4m\n",
    "decimal comma": "Datum;A;B\n15.03.2021;1,5;2.500,25\n16.03.2021;-3;4\n",
    "quoted decimal comma": 'time,A,B\n2021-03-15,"1,5","2500,25"\n2021-03-16,-3,4\n',
    "spaces": "  time    A   B\n2021-03-15 00:00   1,5  2500,25\n2021-03-16 00:00  -3  4\n",
    "date and time apart": "Date|Time|A|B\n3/15/2021|12:00 AM|1.5|2500.25\n3/16/2021|12:00 AM|-3|4\n",
    "headings split by spaces": "  日期    A    B\n 20210315,  1.5, 2500.25\n 20210316,  -3,  4\n",
    "epoch times": f"A,B,ts\n1.5,2500.25,{DAY_1:.0f}\n-3,4,{DAY_2:.0f}\n",
    "row numbers and remarks": "No.,time,A,B,Note\n1,2021-03-15,1.5,2500.25,wet\n2,2021-03-16,-3,4,\n",
    "headings repeated": "time,A,B\n2021-03-15,1.5,2500.25\ntime,A,B\n2021-03-16,-3,4\n",
    "TOA5": '"TOA5","crest","CR6"\n"TIMESTAMP","RECORD","A","B"\n'
    '"TS","RN","ticks","turns"\n"","","Avg","Tot"\n'
    '"2021-03-15 00:00:00",7,1.5,2500.25\n"2021-03-16 00:00:00",8,-3,4\n',
    "long": "ID,POINT,TS,VALUE\n1,A,2021-03-15,1.5\n2,B,2021-03-15,2500.25\n"
    "3,A,2021-03-16,-3\n4,B,2021-03-16,4\n",
    "long, with a quality column": "tag,time,dx,quality\nA,2021-03-15,1.5,0\nB,2021-03-15,2500.25,0\n"
    "A,2021-03-16,-3,0\nB,2021-03-16,4,0\n",
    "long, unknown headings": "x,y,z\n2021-03-15,A,1.5\n2021-03-15,B,2500.25\n"
    "2021-03-16,A,-3\n2021-03-16,B,4\n",
}


@pytest.mark.parametrize("form", SAME_READINGS)
def test_each_form_gives_the_readings_of_the_clean_file(read, form):
    batch = read(SAME_READINGS[form])
    assert (readings(batch), batch.rejects) == (CLEAN, [])


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *[(encoding, "上游水位") for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gb18030")],
        ("cp1252", "Température"),
    ],
)
def test_usual_encodings_are_recognised(read, encoding, name):
    assert readings(read(f"time,{name} (°C),B\n{ROWS}".encode(encoding)))[0] == (name, DAY_1, 1.5)


def test_a_wrong_encoding_names_the_option(read):
    with pytest.raises(UserError, match="--encoding"):
        read(f"time,上游水位,B\n{ROWS}".encode("gb18030"), encoding="utf-8")


@pytest.mark.parametrize("top", ["Timezone,Asia/Shanghai\ntime,A,B\n", "Time (UTC+08:00),A,B\n"])
def test_a_zone_in_the_file_holds_unless_another_is_given(read, top):
    assert readings(read(top + ROWS))[0][1] == DAY_1 - 8 * 3600
    assert readings(read(top + ROWS, timezone="UTC"))[0][1] == DAY_1


@pytest.mark.parametrize(
    ("content", "option", "settled"),
    [
        ("time,A\n03/04/2020,1\n", "--date-order", {"date_order": "dmy"}),
        ("time;A\n2021-03-15;1,234\n", "--decimal", {"decimal": ","}),
        ("time,A\n44270,1\n", "--time-format", {"time_format": "excel"}),
        ("Timezone,CST\ntime,A\n2021-03-15,1\n", "--timezone", {"timezone": "Asia/Shanghai"}),
        ("read,sent,A\n2021-03-15,2021-03-16,1\n", "--time-column", {"columns": {"time": "READ"}}),
        (
            "time,x,y,z\n2021-03-15,A,p,1\n2021-03-15,B,q,2\n",
            "--instrument-column",
            {"columns": {"instrument": "x"}},
        ),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, content, option, settled):
    with pytest.raises(UserError, match=rf"site\.csv: .*{option}"):
        read(content)
    assert read(content, **settled).rows["value"].iloc[0] == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no readings"),
        ("time,A,B\n", "no readings"),
        (ROWS, "no row of headings"),
        ("time,A,A\n" + ROWS, "two columns have the heading 'A'"),
        (bytes(range(256)) * 9, "no column holds times"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_a_file_with_no_usable_table_says_why(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("2021-02-30,1,2", "time is unreadable"),
        ("2021-03-17,1", "fewer cells"),
        ("2021-03-17,1,5,2", "more cells"),
        ('"2021-03-17,1,2', "fewer cells"),
        ("\0\0\0", "fewer cells"),
    ],
)
def test_a_broken_row_is_reported_with_its_line_and_spares_the_rest(read, line, reason):
    batch = read(f'time,A,B\n\n2021-03-15,1.5,2500.25\n{line}\n"2021-03-16",-3,4\n')
    [reject] = batch.rejects
    assert (readings(batch), reject.where) == (CLEAN, "site.csv line 4")
    assert reason in reject.reason


def test_rows_under_changed_headings_are_not_given_to_the_old_instruments(read):
    batch = read(f"time,A,B\n{ROWS}time,B,A\n2021-03-17,1,2\n")
    assert readings(batch) == CLEAN
    assert "headings change at line 4" in batch.rejects[-1].reason


def test_a_column_with_no_heading_is_reported(read):
    assert "no heading are left out: 2" in read("time,,B\n" + ROWS).rejects[0].reason


def test_a_writer_may_leave_off_empty_cells_at_the_end(read):
    batch = read("time,A,B\n" + ROWS + "".join(f"2021-04-2{day},1\n" for day in range(5)))
    assert (len(batch.rows), batch.rejects) == (9, [])


def test_text_is_a_fault_and_an_empty_cell_is_no_row(read):
    batch = read("time,A,B\n2021-03-15,ERR,NAN\n2021-03-16,,NAN\n2021-03-17,-9999,\n")
    assert batch.rows["fault"].tolist() == ["text 'ERR'", "text 'NAN'", "text 'NAN'", ""]
    assert "text 'ERR' at line 2" in batch.notes[-1]


def test_a_likely_missing_code_is_pointed_out_and_left_to_the_option(read):
    content = "time,A,B\n" + ROWS + "2021-03-17,1000000.0,1000000\n2021-03-18,1000000,\n"
    assert "--missing 1000000" in read(content).notes[-1]
    assert read(content, missing=[1e6]).rows["fault"].tolist() == [""] * 4 + ["missing code"] * 3


def test_a_long_table_with_several_values_names_each_after_its_column(read):
    batch = read("测点,日期,dx (mm),dy (mm)\nG1,2021年3月15日,1,2\n,2021年3月16日,1,2\n", prefix="L/")
    assert readings(batch) == [("L/G1.dx", DAY_1, 1), ("L/G1.dy", DAY_1, 2)]
    assert batch.units == {"L/G1.dx": "mm", "L/G1.dy": "mm"}
    assert [reject.reason for reject in batch.rejects] == ["it names no instrument"]


def test_brackets_stay_in_a_name_that_needs_them(read):
    batch = read("time,P (Hz),P (kPa),Q (left)\n2021-03-15,1,2,3\n")
    assert batch.rows["instrument"].tolist() == ["P (Hz)", "P (kPa)", "Q (left)"]


@pytest.mark.parametrize(
    ("limit", "what"), [("FILE_BYTES", "bytes"), ("CELLS", "cells"), ("COLUMNS", "columns")]
)
def test_a_file_past_a_limit_is_refused(read, monkeypatch, limit, what):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(UserError, match=f"limit of 2 {what}"):
        read("time,A,B\n" + ROWS)


@given(
    table=st.dictionaries(
        st.integers(0, 10**7),
        st.tuples(st.integers(-(10**7), 10**7), st.none() | st.integers(-999, 999)),
        min_size=1,
        max_size=12,
    ),
    long=st.booleans(),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    spelling=st.sampled_from(["%Y-%m-%dT%H:%M", "%d %b %Y %I:%M %p", "%Y年%m月%d日 %H:%M", "%Y%m%d%H%M%S"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    ending=st.sampled_from(["\n", "\r\n", "\r\n\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from([[], ["Crest survey, 2021"], ["Printed", "2021-04-01"]]),
)
def test_any_table_reads_back_however_it_is_saved(
    read, table, long, separator, decimal, spelling, encoding, ending, quoting, title
):
    text, expected = io.StringIO(), []
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([title, ["Time", "Point", "Value"] if long else ["Time", "A", "B"]])
    for minute, hundredths in table.items():
        time = DAY_1 + 60 * minute
        when = datetime.fromtimestamp(time, UTC).strftime(spelling)
        values = {
            name: value / 100 for name, value in zip("AB", hundredths, strict=True) if value is not None
        }
        cells = {name: f"{value:.2f}".replace(".", decimal) for name, value in values.items()}
        writer.writerows(
            [[when, *cell] for cell in cells.items()] if long else [[when, cells["A"], cells.get("B")]]
        )
        expected += [(name, time, value) for name, value in values.items()]
    batch = read(text.getvalue().encode(encoding))
    assert (readings(batch), batch.rejects) == (expected, [])


@given(st.lists(st.text('0123456789-:,;" x\0é', max_size=30), max_size=6))
def test_a_sound_row_is_never_lost_among_any_damage(read, damage):
    lines = [f"2021-05-{day + 10},{day},1\n{line}\n" for day, line in enumerate(damage)]
    batch = read("time,A,B\n" + ROWS * 4 + "".join(lines), date_order="ymd", encoding="utf-8")
    sound = {("A", DAY_1 + (56 + day) * 86400, day) for day in range(len(damage))}
    assert sound | set(CLEAN) <= set(readings(batch))


@pytest.mark.parametrize(
    "content",
    [
        "time,A,B,QC\n2021-03-15,1.5,2500.25,１９２\n2021-03-16,-3,4,Stale\n",
        "time,tag,value,QC\n2021-03-15,A,1.5,192.0\n2021-03-15,B,2500.25,\n"
        "2021-03-16,A,-3,Stale\n2021-03-16,B,4, Stale\n",
    ],
    ids=["wide", "long"],
)
def test_a_bad_quality_flag_is_a_fault_and_the_value_is_kept(read, content):
    batch = read(content, columns={"quality": "qc"}, good_quality=[192])
    assert readings(batch) == CLEAN
    assert batch.rows["fault"].tolist() == ["", "", "quality 'Stale'", "quality 'Stale'"]
    assert "2 (quality 'Stale' at line" in batch.notes[-1]


def test_a_quality_column_that_is_not_applied_is_pointed_out(read):
    assert "--quality-column" in read(SAME_READINGS["long, with a quality column"]).notes[-1]
