import sqlite3
import threading
from contextlib import closing

import pytest

from daemon.errors import UserError
from daemon.store.backup import back_up
from daemon.store.database import Store
from daemon.store.lock import AlreadyRunningError, DaemonLock
from models.durations import MINUTE
from tests.fixtures.make_store import INSTRUMENT, live_a_little
from tests.support.databases import fresh_database
from tests.support.faults import contents, stored, turn
from tests.support.site import LOADS

OPENED, RESOLVED = ("opened", "P1", "orange"), ("resolved", "P1", "normal")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def held_in(path):
    with closing(Store.in_file(path)) as store:
        return contents(store)


def started(site):
    return site.configure().history(pace=MINUTE).cycle()


@pytest.mark.parametrize("destination", ["sqlite", "postgresql"])
def test_a_site_moves_whole_between_any_two_stores_and_goes_on(any_site, site_at, tmp_path, destination):
    with fresh_database(destination, tmp_path) as url:
        live_a_little(any_site).command("backup", "site.backup")
        moved = site_at(url)
        moved.now = any_site.now
        moved.configure(INSTRUMENT, LOADS).command("restore", "site.backup")
        assert contents(moved.store) == contents(any_site.store)
        assert turn(moved.restart()) == [("escalated", "P1", "red")]
        moved.read({"P2": 150.0}, pace=60)
        assert max(moved.incidents(), key=lambda incident: incident.id).subject == "P2"
        moved.stop()


def test_a_backup_taken_while_the_daemon_writes_is_of_one_moment(any_site, tmp_path):
    site, done = started(any_site), threading.Event()

    def run():
        while not done.is_set():
            site.read(25.0, 0.0, pace=MINUTE)

    with closing(DaemonLock(site.store)) as lock:
        lock.hold()
        (daemon := threading.Thread(target=run)).start()
        try:
            for number in range(5):
                back_up(site.store, tmp_path / f"{number}.backup")
        finally:
            done.set()
            daemon.join()
    for number in range(5):
        tables = held_in(tmp_path / f"{number}.backup")
        assert tables["series"][0][4] == tables["readings"][-1][1]
        assert {row[0] for row in tables["incidents"]} == {row[4] for row in tables["outbox"]}


def test_a_backup_overwrites_nothing_by_accident(site, tmp_path):
    (file := tmp_path / "notes").write_text("mine")
    with pytest.raises(UserError, match="--overwrite"):
        started(site).command("backup", file)
    assert file.read_text() == "mine"
    for name, refusal in (("crestwatch.db", "itself"), ("crestwatch.db-wal", "itself"), (".", "not a file")):
        with pytest.raises(UserError, match=refusal):
            site.command("backup", name, "--overwrite")
    site.command("backup", file, "--overwrite")
    assert held_in(file) == contents(site.store)


def test_a_backup_that_does_not_fit_leaves_the_former_one_and_no_litter(disk, any_site):
    started(any_site).command("backup", file := disk.path / "site.backup")
    former = file.read_bytes()
    disk.fill()
    with pytest.raises(UserError, match="full"):
        any_site.command("backup", file, "--overwrite")
    assert file.read_bytes() == former
    assert sorted(path.name for path in disk.path.iterdir()) == ["ballast", "site.backup"]


def test_a_backup_can_be_restored_from_a_read_only_disk(disk, site):
    started(site).command("backup", disk.path / "site.backup")
    site.read(0.1)
    disk.remount("ro")
    site.command("restore", disk.path / "site.backup")
    assert len(stored(site)) == 20


def test_a_restore_is_refused_while_a_daemon_runs(any_site):
    started(any_site).command("backup", "site.backup")
    any_site.read(0.1)
    with closing(DaemonLock(any_site.store)) as lock, pytest.raises(AlreadyRunningError):
        lock.hold()
        any_site.command("restore", "site.backup")
    assert len(stored(any_site)) == 21


def with_sql(statement):
    def spoil(file):
        with closing(sqlite3.connect(file)) as database, database:
            database.execute(statement)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "refusal"),
    [
        (lambda file: file.unlink(), "no such file"),
        (lambda file: file.write_bytes(b""), "not a backup"),
        (lambda file: file.write_text("time,value\n" * 50), "no backup"),
        (lambda file: file.write_bytes(file.read_bytes()[:-5000]), "damaged"),
        (
            lambda file: file.write_bytes(file.read_bytes().replace(b'"observed":-', b'"observed": ')),
            "checksum",
        ),
        (with_sql("UPDATE crestwatch_version SET version_num = '9000'"), "newer"),
    ],
)
def test_a_damaged_foreign_or_newer_file_replaces_nothing(site, tmp_path, spoil, refusal):
    started(site).command("backup", "site.backup")
    site.read(25.0)
    before = contents(site.store)
    spoil(tmp_path / "site.backup")
    with pytest.raises(UserError, match=refusal):
        site.command("restore", "site.backup")
    assert contents(site.store) == before


def test_a_restore_keeps_what_it_replaces_and_neither_repeats_nor_drops_a_notice(any_site, tmp_path):
    site = started(any_site)
    site.receiver.status = 503
    site.read(25.0, pace=MINUTE)
    site.command("backup", "site.backup")  # with a notice that waits
    site.receiver.status = 200
    assert site.read(0.0, 25.0, 0.0, pace=MINUTE) == [OPENED, RESOLVED, OPENED, RESOLVED]
    site.receiver.status = 503
    site.read(35.0, pace=MINUTE)
    before = contents(site.store)
    output = site.command("restore", "site.backup")
    (kept,) = tmp_path.glob("crestwatch-before-restore-*.db")
    assert (str(kept) in output, held_in(kept), len(stored(site))) == (True, before, 21)
    site.receiver.status = 200
    site.restart().monitor.assess()
    assert turn(site) + turn(site, 1) == [("opened", "P1", "red")]
    assert contents(site.store)["readings"] == before["readings"]
    assert site.read(0.0, 25.0, pace=MINUTE) == [RESOLVED, OPENED]
    numbers = [each["data"]["incident"] for each in site.receiver.notices if each["type"].endswith("opened")]
    assert len(set(numbers)) == len(numbers) == 4


def test_a_store_begun_afresh_after_a_loss_hands_its_waiting_notices_to_the_restored_one(any_site, site_at):
    lost = started(site_at())
    lost.read(25.0, 0.0, pace=MINUTE)
    lost.command("backup", "site.backup")
    any_site.now, any_site.receiver.status = lost.now, 503
    any_site.configure().history("P2", [0.0, 35.0], pace=MINUTE).cycle().heard()
    any_site.command("restore", "site.backup")
    any_site.receiver.status = 200
    any_site.restart().monitor.courier.dispatch()
    any_site.monitor.courier.wait()
    assert (any_site.heard(), len(stored(any_site))) == ([("opened", "P2", "red")], 22)


@pytest.mark.parametrize("start", [0, 8192])
def test_a_damaged_store_is_moved_aside_and_replaced(site, tmp_path, start):
    started(site).command("backup", "site.backup")
    site.stop()
    damaged = (tmp_path / "crestwatch.db").read_bytes()[:start] + b"x" * 200_000
    (tmp_path / "crestwatch.db").write_bytes(damaged)
    site.command("restore", "site.backup")
    assert [path.read_bytes() for path in tmp_path.glob("crestwatch-damaged-*.db")] == [damaged]
    assert site.restart().read(25.0, pace=MINUTE) == [OPENED]
