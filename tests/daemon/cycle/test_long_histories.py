"""A history that takes several transactions, with a pass of the daemon after each."""

from contextlib import contextmanager
from itertools import islice

import pytest

from daemon.cycle.assessor import Assessor
from daemon.sources.database.source import DatabaseSource
from daemon.sources.interface import SourceError
from daemon.store.database import Store
from models.durations import DAY, HOUR
from tests.support.faults import stored
from tests.support.site import stamp

OLD_BREACH = [35.0] * 20 + [0.1, -0.1] * 15


@pytest.fixture(autouse=True)
def ten_rows_at_a_time(monkeypatch):
    monkeypatch.setattr("daemon.cycle.ingest._ROWS_A_TRANSACTION", 10)
    monkeypatch.setattr("daemon.sources.database.source.PAGE_READINGS", 10)


@contextmanager
def after_each_write(step):
    write, is_stepping = Store.write, []

    @contextmanager
    def interrupted(store):
        with write(store) as connection:
            yield connection
        if not is_stepping:
            is_stepping.append(True)
            step()
            is_stepping.clear()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Store, "write", interrupted)
        yield


def assessing_meanwhile(site):
    return after_each_write(Assessor(site.config, site.store, lambda: site.now).run_pass)


def history_file(site, values=OLD_BREACH):
    rows = [f"{stamp(site.now - back * DAY)},{value}\n" for back, value in enumerate(reversed(values))]
    (path := site.folder / "old.csv").write_text("time,P2\n" + "".join(reversed(rows)))
    return path


def test_an_import_pages_nobody_for_an_old_breach(site):
    site.configure().history().cycle()
    with assessing_meanwhile(site):
        site.command("import", history_file(site))
    assert site.cycle().heard() == []
    assert site.view("P2").status.time == site.now


def test_an_import_that_was_killed_is_not_waited_for_for_ever(site):
    site.configure().history().cycle()
    with pytest.raises(ZeroDivisionError), after_each_write(lambda: 1 / 0):
        site.command("import", history_file(site, [0.1, -0.1] * 20))
    assert site.cycle().view("P2").status.time is None
    site.wait(HOUR)
    assert site.view("P2").status.time is not None


def test_nor_does_the_first_poll_of_a_source(site):
    site.configure().history(values=OLD_BREACH)
    with assessing_meanwhile(site):
        site.monitor.poll(site.monitor.pollers[0])
    assert site.cycle().heard() == []
    assert site.view().status.time == site.now


def test_nor_does_a_later_poll_that_brings_a_new_instrument(site):
    site.configure().history().cycle().history("P2", OLD_BREACH, pace=HOUR)
    with assessing_meanwhile(site):
        site.monitor.poll(site.monitor.pollers[0])
    assert site.cycle().heard() == []
    assert site.view("P2").status.time == site.now


def test_a_source_that_fails_after_every_second_page_is_still_read_to_its_end(site, monkeypatch):
    poll = DatabaseSource.poll

    def failing(source, cursor, now):
        for number, batch in enumerate(poll(source, cursor, now)):
            if number == 2:
                raise SourceError("timed out")
            yield batch

    monkeypatch.setattr(DatabaseSource, "poll", failing)
    site.configure().history(values=OLD_BREACH)
    assert [bool(site.monitor.poll(site.monitor.pollers[0]).error) for _ in range(3)] == [True, True, False]
    assert [value for _, value, *_ in stored(site)] == OLD_BREACH


@pytest.mark.parametrize(
    ("pages", "heard"), [(1, []), (99, [("opened", "P1", "red")])], ids=["halfway", "at today"]
)
def test_a_source_that_never_ends_a_poll_hides_no_breach_of_today(site, monkeypatch, pages, heard):
    poll = DatabaseSource.poll

    def failing(source, cursor, now):
        yield from islice(poll(source, cursor, now), pages)
        raise SourceError("timed out")

    monkeypatch.setattr(DatabaseSource, "poll", failing)
    assert site.configure().history(values=[*OLD_BREACH, 35.0]).cycle().heard() == heard
