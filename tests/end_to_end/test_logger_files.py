"""A watched folder, from its files to the notices about them."""

import os
import threading

import pytest

from daemon.errors import UserError
from daemon.sources.files import progress
from models.durations import DAY, MINUTE
from tests.support.process import wait_until
from tests.support.site import stamp

FOLDER = '[notices]\nremind = {}\n[[sources]]\nname = "loggers"\nfolder = "inbox"\n'
AMBIGUOUS = "time,P2\n03/04/2010,1\n"


@pytest.fixture
def inbox(site):
    (site.folder / "inbox").mkdir()
    site.configure('overdue = "1y"\nlimits = { orange = [-20, 20] }', FOLDER).history().cycle()
    return site.folder / "inbox"


def test_an_unreadable_file_is_an_incident_for_as_long_as_it_is_bad(site, inbox):
    for _ in range(2):
        (inbox / "a.csv").write_text(AMBIGUOUS)
        assert site.wait(MINUTE) + site.wait(3 * MINUTE) == [("opened", "loggers/a.csv", "yellow")]
        assert "date_order" in site.last["reasons"][0]["text"]
        assert site.restart().wait(3 * DAY) == []
        (inbox / "a.csv").unlink()
        assert site.wait(MINUTE) == [("resolved", "loggers/a.csv", "normal")]


def test_a_file_that_stays_unreadable_hides_neither_the_next_one_nor_bad_rows(site, inbox):
    (inbox / "a.csv").write_text(AMBIGUOUS)
    site.wait(MINUTE), site.wait(2 * DAY)
    (inbox / "b.csv").write_text(AMBIGUOUS)
    (inbox / "c.csv").write_text(f"time,P1\n{stamp(site.now)},0.1\nsoon,2\n")
    assert site.wait(MINUTE) == [("opened", "loggers", "yellow")]
    assert site.wait(3 * MINUTE) == [("opened", "loggers/b.csv", "yellow")]


def test_a_workbook_caught_while_it_is_copied_in_troubles_nobody(site, inbox):
    (inbox / "a.xlsx").write_bytes(b"PK\x03\x04")
    assert site.wait(MINUTE) == []
    (inbox / "a.xlsx").write_text(f"time,P1\n{stamp(site.now)},0.1\n")
    assert site.wait(MINUTE) + site.wait(5 * MINUTE) == []


def test_a_fault_of_ours_in_one_file_hides_no_breach_in_another(site, inbox, monkeypatch):
    read_file = progress.read_file
    monkeypatch.setattr(
        progress,
        "read_file",
        lambda path, *more, **keys: read_file(path, *more, **keys) if path.stem == "b" else [][0],
    )
    for name in "ab":
        (inbox / f"{name}.csv").write_text(f"time,P1\n{stamp(site.now + 1)},25\n")
    assert site.wait(MINUTE) == [("opened", "P1", "orange")]


def test_a_flood_of_bad_rows_in_one_source_gives_no_all_clear_for_another(site, inbox):
    site.sql("INSERT INTO readings VALUES (NULL, 'P1', 1)")
    assert site.wait(MINUTE) == [("opened", "scada", "yellow")]
    (inbox / "a.csv").write_text(f"time,P1\n{stamp(site.now)},0.1\n" + "soon,2\n" * 1100)
    assert site.wait(MINUTE) == [("opened", "loggers", "yellow")]
    assert site.last["reasons"][0]["facts"] == {"count": 1100}


def test_check_names_an_unreadable_file_and_a_likely_missing_code(site, inbox):
    (inbox / "a.csv").write_text("time,P1\n" + "".join(f"2014-01-1{day},1000000\n" for day in range(3)))
    assert "a.csv: 3 cells hold 1000000" in site.command("check")
    (inbox / "b.csv").write_text(AMBIGUOUS)
    with pytest.raises(UserError, match=r"b\.csv: .*date_order"):
        site.command("check")


def test_a_file_whose_name_is_not_utf_8_stops_nothing(site, inbox):
    for name, value in (("水位.csv", 0.1), ("雨量.csv", 25)):
        site.now += MINUTE
        (inbox / os.fsdecode(name.encode("gbk"))).write_text(f"time,P1\n{stamp(site.now)},{value}\n")
        site.cycle()
    assert site.heard() == [("opened", "P1", "orange")]


def test_a_folder_on_a_stalled_network_disk_is_a_dead_source_until_it_answers(site, inbox, monkeypatch):
    answers, read_file, tries = threading.Event(), progress.read_file, []

    def stalling(*arguments, **keys):
        tries.append(answers.is_set())
        answers.wait(5)
        return read_file(*arguments, **keys)

    monkeypatch.setattr(progress, "read_file", stalling)
    (inbox / "a.csv").write_text(f"time,P1\n{stamp(site.now + 1)},25\n")
    with monkeypatch.context() as impatient:
        impatient.setattr("daemon.sources.opening.LONGEST_SILENCE", 0.3)
        assert site.wait(MINUTE) + site.wait(MINUTE) == [("opened", "loggers", "yellow")]
    assert ("no answer" in site.last["reasons"][0]["text"], tries) == (True, [False])
    answers.set()
    assert wait_until(lambda: site.wait(MINUTE)) == [
        ("opened", "P1", "orange"),
        ("resolved", "loggers", "normal"),
    ]
