import struct
import zipfile
from datetime import UTC, date, datetime, time

import openpyxl
import pytest
import xlwt

from daemon.errors import UserError
from daemon.sources.files.reader import read_file
from daemon.sources.files.settings import FileFormat

NOON = datetime(2021, 3, 15, 12, tzinfo=UTC).timestamp()
SHEET = "xl/worksheets/sheet1.xml"
TABLE = [
    ["Crest survey"],
    [],
    ["Date", "Time", "A (mm)", "B"],
    [date(2021, 3, 15), time(12), 1.234, "2,5"],
    ["mean", None, 1, 2],
    [date(2021, 3, 16), time(12), "0,5"],
]


def save(path, **sheets):
    if path.suffix == ".xls":
        book = xlwt.Workbook()
        dated = xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm")
        for name, rows in sheets.items():
            sheet = book.add_sheet(name)
            for line, row in enumerate(rows):
                for at, cell in enumerate(row):
                    sheet.write(line, at, cell, *[dated] * isinstance(cell, date | time))
    else:
        book = openpyxl.Workbook(write_only=True)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
    book.save(path)
    return path


def with_sheet_changed(folder, change):
    with zipfile.ZipFile(save(folder / "site.xlsx", Data=TABLE)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts[SHEET] = change(parts.pop(SHEET))
    with zipfile.ZipFile(folder / "site.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return folder / "site.xlsx"


@pytest.mark.parametrize("name", ["site.xlsx", "site.xls"])
def test_a_workbook_reads_like_text_and_its_cover_sheet_is_passed_over(tmp_path, name):
    batch = read_file(save(tmp_path / name, Cover=[["Printed", date(2021, 4, 1)]], Data=TABLE), FileFormat())
    assert batch.rows.to_numpy().tolist() == [
        ["A", NOON, 1.234, ""],
        ["B", NOON, 2.5, ""],
        ["A", NOON + 86400, 0.5, ""],
    ]
    assert [reject.where for reject in batch.rejects] == [f"{name} sheet Data row 5"]
    assert "'Cover'" in batch.notes[-1]


def test_of_two_sheets_with_readings_one_must_be_chosen(tmp_path):
    path = save(tmp_path / "site.xlsx", Left=TABLE, Right=TABLE[:4])
    with pytest.raises(UserError, match="--sheet"):
        read_file(path, FileFormat())
    with pytest.raises(UserError, match="only 'Left', 'Right'"):
        read_file(path, FileFormat(sheet="Middle"))
    assert len(read_file(path, FileFormat(sheet="right")).rows) == 2


@pytest.mark.parametrize("name", ["site.xlsx", "site.xls"])
def test_half_a_workbook_is_a_clear_error(tmp_path, name):
    path = save(tmp_path / name, Data=TABLE)
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(UserError, match="damaged"):
        read_file(path, FileFormat())


def test_a_sheet_that_understates_its_extent_loses_no_rows(tmp_path):
    path = with_sheet_changed(
        tmp_path, lambda xml: xml.replace(b"<sheetViews", b'<dimension ref="A1"/><sheetViews')
    )
    assert len(read_file(path, FileFormat()).rows) == 3


def test_a_zip_bomb_is_refused_even_if_it_lies_about_its_size(tmp_path):
    path = with_sheet_changed(tmp_path, lambda xml: xml + b" " * 2**22)
    with pytest.raises(UserError, match="when unpacked"):
        read_file(path, FileFormat())
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 1000)
    path.write_bytes(data)
    with pytest.raises(UserError, match="damaged"):
        read_file(path, FileFormat())


def test_a_sheet_that_claims_endless_rows_is_refused(tmp_path):
    path = with_sheet_changed(tmp_path, lambda xml: xml.replace(b'<row r="6"', b'<row r="99999999999"'))
    with pytest.raises(UserError, match="rows in a sheet"):
        read_file(path, FileFormat())
