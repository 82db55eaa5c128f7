"""Faults of the machine. Each is reported, loses nothing and heals by itself."""

import resource
import subprocess
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sa

from daemon.config.loading import load_config
from daemon.health import problems
from daemon.startup import claim_store
from daemon.store.database import Store, StoreError
from daemon.store.lock import AlreadyRunningError, DaemonLock
from models.durations import DAY, HOUR, MINUTE, YEAR
from tests.support.faults import stored, turn
from tests.support.process import wait_until

DOWN, RESTORED = ("monitoring.down", None, None), ("monitoring.restored", None, None)
ORANGE = ("opened", "P1", "orange")


def health(site):
    return " ".join(problems(site.config, site.store, site.now, site.monitor.outage.cause))


def goes_through(site, fault, cause):
    """A breach arrives while the store cannot be written."""
    site.configure().history().cycle()
    with fault:
        site.put("P1", [site.now + 1], [25.0])
        assert turn(site, MINUTE) == []
        assert cause in health(site)
        assert turn(site, MINUTE) + turn(site, MINUTE) == [DOWN]
        assert cause in site.last["note"]
        assert turn(site, MINUTE) == []
    assert turn(site, MINUTE) + turn(site, MINUTE) == [ORANGE, RESTORED]
    assert (len(stored(site)), health(site)) == (21, "")


@contextmanager
def between(begin, end):
    begin()
    try:
        yield
    finally:
        end()


def test_a_full_disk(disk, site_at):
    goes_through(site_at(f"sqlite:///{disk.path}/store.db"), between(disk.fill, disk.clear), "full")


def test_a_store_file_that_is_read_only(disk, site_at):
    site = site_at(f"sqlite:///{(file := disk.path / 'store.db')}")

    def protect():  # by a mount, since file modes do not bind root
        site.stop()
        subprocess.run(["mount", "--bind", "-o", "ro", file, file], check=True)
        site.restart()

    goes_through(site, between(protect, lambda: subprocess.run(["umount", "--lazy", file])), "readonly")


def test_a_store_that_may_not_grow(site):
    """The nearest thing to a full disk that needs no privilege."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def cap():
        site.put("P2", [site.now], [0.0])
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, limits[1]))

    goes_through(site, between(cap, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limits)), "I/O")


@pytest.mark.parametrize("store_url", ["postgresql"], indirect=True)
def test_a_database_that_turns_read_only(any_site, store_url):
    server = sa.create_engine(store_url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    change = f"ALTER DATABASE {server.url.database} SET default_transaction_read_only ="
    with server.connect() as admin:

        def fail_over():
            admin.exec_driver_sql(f"{change} on")
            others = "datname = current_database() AND pid != pg_backend_pid()"
            admin.exec_driver_sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")

        goes_through(
            any_site, between(fail_over, lambda: admin.exec_driver_sql(f"{change} off")), "read-only"
        )


def test_a_store_that_stays_locked(any_site, monkeypatch):
    monkeypatch.setattr("daemon.store.database.WAIT_FOR_WRITER", 0.02)
    any_site.configure()
    with closing(Store(any_site.store.url)) as other:
        goes_through(any_site, other.write(), "lock")


def test_postgresql_crashing_and_coming_back(own_postgresql, site_at):
    site = site_at(own_postgresql.url).configure()
    with closing(Store(site.store.url)) as store, closing(DaemonLock(store)) as lock:
        lock.hold()
        goes_through(site, between(own_postgresql.stop, own_postgresql.start), "connection")
        own_postgresql.stop()  # and briefly: nobody is troubled
        with pytest.raises(StoreError):
            lock.hold()
        assert turn(site, 10) == []
        own_postgresql.start()
        site.put("P1", [site.now], [35.0])
        assert turn(site, 30) == [("escalated", "P1", "red")]
        assert turn(site, 3 * MINUTE) == []
        lock.hold()
        with pytest.raises(AlreadyRunningError), closing(DaemonLock(site.store)) as second:
            second.hold()


@pytest.mark.parametrize("fault", ["full", "read-only"])
def test_people_are_told_when_the_store_is_unusable_from_the_start(disk, site_at, fault):
    site = site_at(f"sqlite:///{disk.path}/store.db").configure().history().cycle()
    site.stop()
    disk.fill() if fault == "full" else disk.remount("ro")
    began, heard = site.now, []

    def sleep(seconds):
        site.now += 10 * seconds
        heard.extend(site.heard())
        assert bool(heard) == (site.now - began > 70)
        if site.now - began > 5 * MINUTE:
            disk.clear() if fault == "full" else disk.remount("rw")

    with claim_store(site.config, wait=True, clock=lambda: site.now, sleep=sleep):
        assert (heard, wait_until(site.heard)) == ([DOWN], [RESTORED])
    assert site.restart().read(25.0) == [ORANGE]


def test_a_single_run_that_cannot_open_its_store_tells_people_and_fails(site):
    site.configure().stop()
    site.config_path.write_text(site.config_path.read_text().replace("crestwatch.db", "unmounted/store.db"))
    with pytest.raises(StoreError, match="unmounted"), claim_store(load_config(site.config_path), wait=False):
        pass
    assert site.heard() == [DOWN]


def test_the_end_of_an_outage_is_told_once_though_the_daemon_was_restarted_during_it(site):
    outage = site.configure().monitor.outage
    outage.failed("watch", "the disk is full", site.now)
    outage.tell(site.now, patience=0)
    site.stop()
    for _ in range(2):
        with claim_store(site.config, wait=False):
            pass
    assert site.heard() == [DOWN, RESTORED]


def test_the_news_of_an_outage_waits_for_a_receiver_that_is_down_too(site):
    outage = site.configure().monitor.outage
    site.receiver.status = 503
    for minute in range(4):
        outage.failed("watch", "the disk is full", site.now + minute * MINUTE)
        outage.tell(site.now + minute * MINUTE)
    outage.worked("watch")
    site.receiver.status = 200
    assert outage.tell(site.now + 5 * MINUTE)
    assert site.heard() == [DOWN, RESTORED]
    assert len({request.headers["webhook-id"] for request in site.receiver.requests}) == 2


def test_one_failure_of_an_hourly_poll_is_no_outage(site):
    outage = site.configure().monitor.outage
    outage.failed("poll scada", "database is locked", site.now)
    outage.tell(site.now + 59 * MINUTE)
    assert site.heard() == []


def test_gauges_are_not_blamed_for_the_time_that_the_daemon_was_off(site):
    site.configure().history(pace=MINUTE).cycle()
    assert site.read(25.0, 25.1, pace=MINUTE) == [ORANGE]
    site.now += HOUR
    site.history(values=[25.0 + n / 100 for n in range(60)], pace=MINUTE)
    site.restart().monitor.assess()  # before the first poll has come back
    assert turn(site) == []


class TestTheClock:
    """The logger keeps true time, and only our clock jumps."""

    def read(self, site, error, *values):
        heard = []
        for value in values:
            site.now += MINUTE
            site.put("P1", [site.now - error], [value])
            heard += turn(site)
        return heard

    def kinds(self, site):
        return sorted(rule for incident in site.incidents() for rule in incident.rules)

    @pytest.mark.parametrize("error", [-HOUR, HOUR, -20 * HOUR, 30 * DAY, 10 * YEAR])
    def test_a_breach_is_told_while_it_is_wrong(self, site, error):
        site.configure().history(pace=MINUTE).cycle()
        site.now += error
        heard = self.read(site, error, 0.1, 25.0, 25.1)
        assert heard.count(ORANGE) == 1
        assert "clock" in self.kinds(site) if error < 0 else ("opened", "P1", "yellow") in heard
        site.now -= error
        self.read(site, 0, 25.2)
        assert "limit" in self.kinds(site)
        heard = self.read(site, 0, 0.0, 0.1, 0.2, 0.1)
        assert ("resolved", "P1", "normal") in heard
        assert not [notice for notice in heard if notice[0] == "opened"]
        assert (self.kinds(site), health(site), len(stored(site))) == ([], "", 28)

    def test_set_back_by_years_it_is_reported_and_nothing_is_lost(self, site):
        site.configure().history(pace=MINUTE).cycle()
        site.now -= 5 * YEAR
        assert self.read(site, -5 * YEAR, 0.1, 25.0, 25.1) == [("opened", "scada", "yellow")]
        assert "ahead of our clock" in site.last["reasons"][0]["text"]
        site.now += 5 * YEAR
        assert self.read(site, 0, 25.2) == [ORANGE, ("resolved", "scada", "normal")]
        assert len(stored(site)) == 24

    def test_a_bad_row_seen_while_it_was_ahead_does_not_stay_an_incident(self, site):
        site.configure().history(pace=MINUTE).cycle()
        site.sql("INSERT INTO readings VALUES (NULL, 'P1', 1)")
        turn(site, YEAR)
        assert "bad_rows" in self.kinds(site)
        site.now -= YEAR
        self.read(site, 0, 0.1)
        assert self.kinds(site) == []


class TestEmail:
    def mailed(self, smtp_server):
        return sorted(smtp_server.recipients)

    def test_a_server_that_stalls_holds_up_no_other_channel(self, site, smtp_server):
        site.configure(more=smtp_server.toml(timeout="0.5s")).history().cycle()
        smtp_server.stall = True
        assert site.read(25.0) == [ORANGE]
        assert turn(site, 11 * MINUTE) == [("opened", "mail", "yellow")]
        assert "did not answer" in health(site)
        smtp_server.stall = False
        site.configure(more=smtp_server.toml())
        assert turn(site, MINUTE) + turn(site, MINUTE) == [("resolved", "mail", "normal")]
        assert sum("P1" in message["subject"] for message in smtp_server.messages) == 1
        assert health(site) == ""

    def test_a_refused_recipient_neither_blocks_nor_repeats_the_others(self, site, smtp_server):
        smtp_server.refused = {"chief@example.org"}
        site.configure(more=smtp_server.toml(to=["chief@example.org", "duty@example.org"])).history().cycle()
        site.read(25.0)
        turn(site, MINUTE)
        assert self.mailed(smtp_server) == ["duty@example.org"]
        assert turn(site, 11 * MINUTE) == [("opened", "mail", "yellow")]
        assert "chief@example.org" in site.last["reasons"][0]["text"]
        smtp_server.refused = set()
        assert turn(site, MINUTE) + turn(site, MINUTE) == [("resolved", "mail", "normal")]
        assert self.mailed(smtp_server) == ["chief@example.org"] * 3 + ["duty@example.org"] * 3

    def test_a_mistyped_address_gets_its_warning_once_the_config_is_mended(self, site, smtp_server):
        smtp_server.refused = {"cheif@example.org", "left@example.org"}
        to = ["cheif@example.org", "left@example.org", "duty@example.org"]
        site.configure(more=smtp_server.toml(to=to)).history().cycle().read(25.0)
        site.configure(more=smtp_server.toml(to=["chief@example.org", "duty@example.org"]))
        assert turn(site, MINUTE) + turn(site, 11 * MINUTE) == []
        assert (self.mailed(smtp_server), health(site)) == (["chief@example.org", "duty@example.org"], "")
