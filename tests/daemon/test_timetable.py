"""The handing over from one config to the next. tests/end_to_end/test_service.py has the whole process."""

import threading

import pytest

from daemon.store.database import TakenBackError
from daemon.store.jobs import Job, get_job, put_job
from daemon.timetable import Timetable
from models.durations import HOUR
from tests.support.process import wait_until


def timetable_of(site):
    return Timetable(site.config, site.store, lambda: site.now, may_watch=lambda: True)


def test_a_step_that_outlives_its_timetable_cannot_write(site):
    timetable = timetable_of(site.history().configure())
    timetable.start()
    timetable.stop()
    with pytest.raises(TakenBackError), timetable.monitor.store.write() as connection:
        put_job(connection, Job("poll", "straggler").succeeded(site.now))
    with site.store.write() as connection:
        assert get_job(connection, "poll", "straggler").succeeded_at is None


def test_the_end_of_an_outage_is_told_after_a_reload_and_only_once_it_has_ended(site):
    old, new = timetable_of(site.history().configure()), timetable_of(site)
    for when in (site.now - HOUR, site.now):
        old.monitor.outage.failed("watch", "the disk is full", when)
    old.monitor.outage.tell(site.now)
    assert [notice["type"] for notice in site.receiver.notices] == ["monitoring.down"]

    new.take_over_from(old)
    new.monitor.outage.tell(site.now)
    assert len(site.receiver.notices) == 1
    new.start()
    wait_until(lambda: new.monitor.outage.cause is None)
    new.stop()
    new.monitor.outage.tell(site.now)
    assert [notice["type"] for notice in site.receiver.notices] == ["monitoring.down", "monitoring.restored"]


def test_a_channel_mended_or_added_during_an_outage_hears_of_it(site):
    old = timetable_of(site.history().configure())
    site.receiver.status = 503
    for when in (site.now - HOUR, site.now):
        old.monitor.outage.failed("train", "the disk is full", when)
    old.monitor.outage.tell(site.now)
    site.receiver.status = 200

    added = f'[[channels]]\nname = "added"\nkind = "webhook"\nurl = "{site.receiver.url}"'
    new = timetable_of(site.configure(more=added))
    new.take_over_from(old)
    new.monitor.outage.worked("watch")
    new.monitor.outage.tell(site.now)
    assert [notice["type"] for notice in site.receiver.notices] == ["monitoring.down"] * 2


def test_an_assessment_that_never_ends_feeds_the_watchdog_for_as_long_as_its_passes_do(site, monkeypatch):
    pings, released = [], threading.Event()
    monkeypatch.setattr("daemon.timetable.notify", lambda **state: pings.append(state))
    site.history().configure(more='[schedule]\npoll = "0.05s"')
    timetable = Timetable(site.config, site.store, lambda: site.now, may_watch=released.wait)
    timetable.start()
    try:
        for count in (1, 2, 3):
            wait_until(lambda count=count: len(pings) == count)
            released.wait(0.2)
            assert len(pings) == count
            site.now += 1  # so that the next pass, after a poll, ends at a new time
    finally:
        released.set()
        timetable.stop()
