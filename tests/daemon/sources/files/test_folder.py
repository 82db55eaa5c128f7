import json
import os
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daemon.sources.files import folder
from daemon.sources.files.folder import FolderSource
from daemon.sources.files.progress import SETTLE
from daemon.sources.files.settings import FolderSettings
from daemon.sources.interface import UNREADABLE, SourceError

AUTUMN = datetime(2026, 10, 25, 1, tzinfo=UTC).timestamp()


class Watcher:
    """Polls as the daemon does, with a new source each time, as if after a restart."""

    def __init__(self, path):
        self.path, self.cursor, self.now = path, {}, AUTUMN + 7200
        self.times, self.rejects = [], []

    def source(self, **keys):
        return FolderSource(FolderSettings(name="loggers", folder=self.path, **keys), "Europe/Paris")

    def poll(self, after=1, **keys):
        self.now += after
        values = []
        for batch in self.source(**keys).poll(self.cursor, self.now):
            self.cursor = json.loads(json.dumps(self.cursor | batch.cursor))
            values += batch.rows["value"].tolist()
            self.times += batch.rows["time"].tolist()
            self.rejects += batch.rejects
        return values

    def append(self, text, name="a.dat", written=None):
        with (self.path / name).open("a") as file:
            file.write(text)
        if written:
            os.utime(self.path / name, (written, written))


@pytest.fixture
def watcher(tmp_path):
    return Watcher(tmp_path)


@settings(max_examples=25)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=6))
def test_a_file_cut_anywhere_while_being_written_gives_each_reading_once(tmp_path_factory, sizes):
    watcher, values = Watcher(tmp_path_factory.mktemp("loggers")), []
    text = '"TOA5","crest"\n"TIMESTAMP","A"\n"TS","mm"\n"","Smp"\n'
    text += "".join(f'"2026-01-0{day} 00:00:00",249{day}.5\n' for day in range(1, 5))
    for size in [*sizes, len(text)]:
        watcher.append(text[:size])
        text = text[size:]
        values += watcher.poll()
    assert (values, watcher.rejects) == ([2491.5, 2492.5, 2493.5, 2494.5], [])
    assert watcher.poll(after=SETTLE) == []


def test_a_file_saved_with_no_last_line_end_gives_that_line_once_it_has_rested(watcher):
    watcher.append("time,A\n2026-01-01,1")
    assert [watcher.poll(), watcher.poll(), watcher.poll(after=SETTLE), watcher.poll()] == [[], [], [1], []]


def test_a_line_that_a_logger_never_finished_is_reported_and_not_read(watcher):
    watcher.append("time,A\n2026-01-01,2491\n")
    watcher.poll()
    watcher.append("2026-01-02,24")
    assert watcher.poll() + watcher.poll(after=SETTLE) == []
    assert [reject.content for reject in watcher.rejects] == ["2026-01-02,24"]
    watcher.append("92\n")
    assert watcher.poll() == [2492]


def test_rotation_by_renaming_loses_and_doubles_nothing(watcher):
    watcher.append("time,A\n2026-01-01,1\n")
    watcher.poll()
    watcher.append("2026-01-02,2\n")
    (watcher.path / "a.dat").rename(watcher.path / "a.dat.1")
    watcher.append("time,A\n2026-01-03,3\n")
    assert sorted(watcher.poll()) == [2, 3]
    (watcher.path / "a.dat.1").unlink()
    assert (watcher.poll(), list(watcher.cursor["files"])) == ([], ["a.dat"])


def test_a_file_rewritten_in_place_is_read_again(watcher):
    watcher.append("time,A\n2026-01-01,1\n")
    watcher.poll()
    (watcher.path / "a.dat").write_text("time,A\n2026-01-01,7\n2026-01-02,2\n")
    assert watcher.poll() == [7, 2]


def test_an_unreadable_file_is_reported_holds_up_no_other_and_is_read_once_the_config_allows(watcher):
    watcher.append("time,A\n03/04/2020,1\n")
    watcher.append("time,B\n2026-01-01,2\nbroken,3\n", "b.dat")
    watcher.append("junk", "~$open.xlsx")
    assert watcher.poll() + watcher.poll() == [2]
    assert [reject.where for reject in watcher.rejects] == ["b.dat line 3"]
    assert (list(watcher.cursor[UNREADABLE]), watcher.source().contents().names) == (["a.dat"], ["B"])
    assert (watcher.poll(date_order="dmy"), watcher.cursor[UNREADABLE]) == ([1], {})


def test_rows_that_seemed_far_ahead_are_given_again_once_our_clock_catches_up(watcher):
    watcher.append("time,A\n2026-01-01,1\n2026-10-28,2\n")
    assert [watcher.poll(), watcher.poll(), watcher.poll(after=3 * 86400), watcher.poll()] == [
        [1, 2],
        [],
        [2],
        [],
    ]


def test_a_missing_folder_is_a_source_error(tmp_path):
    with pytest.raises(SourceError, match="No such file"):
        Watcher(tmp_path / "unmounted").poll()


def test_a_poll_cut_short_loses_nothing(watcher, monkeypatch):
    monkeypatch.setattr(folder, "BATCH_ROWS", 1)
    watcher.append("time,A\n2026-01-01,1\n2026-01-02,2\n")
    watcher.cursor |= next(watcher.source().poll({}, watcher.now)).cursor
    assert watcher.poll() == [1, 2]


def test_hourly_files_keep_both_passes_of_the_repeated_autumn_hour(watcher):
    for hour, shown in enumerate(["01", "02", "02", "03"], -2):
        watcher.append("time,A\n", f"{hour}.csv")
        for minute in (0, 30):
            line = f"2026-10-25 {shown}:{minute:02},1\n"
            watcher.append(line, f"{hour}.csv", written=AUTUMN + 3600 * hour + 60 * minute)
            watcher.poll()
    expected = [AUTUMN + 1800 * step for step in range(-4, 4)]
    backlog = Watcher(watcher.path)
    backlog.poll()
    assert watcher.times == backlog.times == expected
