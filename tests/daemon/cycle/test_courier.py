from contextlib import closing

import pytest

from alerts.channels.interface import DeliveryError
from daemon.cycle.courier import Courier
from daemon.store.database import Store
from daemon.store.outbox import backlogs, enqueue
from models.durations import HOUR, MINUTE


class Line:
    """A courier whose one channel refuses the notices named in `refusals`."""

    def __init__(self, site):
        self.site, self.refusals, self.tries, self.arrived = site.configure(), {}, [], []
        self.restart()

    def restart(self):
        self.courier = Courier(self.site.config, self.site.store, lambda: self.site.now)
        self.courier.channels["hook"] = self

    def queue(self, *names):
        """Each name is a type and an instrument, and maybe more words to tell it from another."""
        with self.site.store.write() as connection:
            for name in names:
                kind, instrument, *_ = name.split()
                data = {"category": "structure", "instrument": instrument, "note": name}
                notice = {"type": f"incident.{kind}", "data": data}
                enqueue(connection, self.site.config.channels[0], notice, self.site.now)

    def send(self, delivery, now):
        self.tries.append((delivery.id, now))
        if refusal := self.refusals.get(name := delivery.notice["data"]["note"]):
            raise refusal
        self.arrived.append(name)

    def run(self, seconds=1):
        for _ in range(seconds):
            self.courier.dispatch()
            self.courier.wait()
            self.site.now += 1
        return self.arrived

    def backlog(self):
        with self.site.store.read() as connection:
            return backlogs(connection)


@pytest.fixture
def line(site):
    return Line(site)


def test_retries_keep_their_id_and_back_off_to_a_minute(line):
    line.refusals["opened P1"] = DeliveryError("down")
    line.queue("opened P1")
    line.run(190)
    ids, times = zip(*line.tries, strict=True)
    assert [time - times[0] for time in times] == [0, 1, 3, 7, 15, 31, 63, 123, 183]
    assert len(set(ids)) == 1


@pytest.mark.parametrize("event", ["restart", "clock set back"])
def test_no_wait_outlasts_a_restart_or_a_clock_that_is_set_back(line, event):
    line.refusals["opened P1"] = DeliveryError("busy", retry_after=50)
    line.queue("opened P1")
    line.run()
    line.refusals.clear()
    assert line.run() == []
    if event == "restart":
        line.restart()
    else:
        line.site.now -= HOUR
    assert line.run() == ["opened P1"]


def test_an_old_all_clear_never_arrives_after_the_next_alarm_of_its_instrument(line):
    line.refusals["resolved P1"] = DeliveryError("down")
    line.queue("resolved P1", "opened P1 again", "opened P2")
    assert line.run(10) == ["opened P2"]
    line.refusals.clear()
    assert line.run(10) == ["opened P2", "resolved P1", "opened P1 again"]


def test_a_notice_that_is_refused_for_good_holds_back_its_all_clear_but_no_worse_alarm(line):
    line.refusals["opened P1"] = DeliveryError("too large", permanent=True)
    line.queue("opened P1", "escalated P1", "resolved P1")
    assert line.run(5) == ["escalated P1"]


def test_a_receiver_that_asks_for_a_pause_gets_one_of_at_most_a_minute(line):
    line.refusals["opened P1"] = DeliveryError("busy", retry_after=HOUR)
    line.queue("opened P1", "opened P2")
    line.run()
    line.refusals.clear()
    assert line.run(int(MINUTE) - 1) == []
    assert line.run() == ["opened P1", "opened P2"]


def test_a_fault_of_ours_in_one_notice_stops_no_other(any_site):
    line = Line(any_site)
    line.refusals = {"opened P1": KeyError("level"), "opened P2": DeliveryError("a\0b", permanent=True)}
    line.queue("opened P1", "opened P2", "opened P3")
    assert line.run() == ["opened P3"]
    assert [(each.waiting, each.error) for each in line.backlog()] == [(2, "a\\0b")]


def test_while_the_store_cannot_be_written_each_notice_goes_out_once(site, monkeypatch):
    monkeypatch.setattr("daemon.store.database.WAIT_FOR_WRITER", 0.001)
    line = Line(site)
    line.queue("opened P1", "escalated P1", "opened P2")
    line.refusals["opened P2"] = DeliveryError("down")
    with closing(Store(site.store.url)) as other, other.write():
        assert line.run(10) == ["opened P1", "escalated P1"]
        assert len(line.tries) == 2 + 4
    line.refusals.clear()
    assert line.run(10) == ["opened P1", "escalated P1", "opened P2"]
    assert line.backlog() == []


def test_a_rare_resending_to_alertmanager_is_not_taken_for_a_stuck_channel(site):
    keys = f'name = "manager"\nkind = "alertmanager"\nurl = "{site.receiver.url}"\nresend = "1h"'
    site.configure(more=f"[[channels]]\n{keys}").history().put("P1", [site.now + 1], [25.0])
    site.cycle().now += 2 * HOUR
    site.monitor.courier.refresh_firing_alerts()
    with site.store.read() as connection:
        assert [(each.waiting, each.oldest) for each in backlogs(connection)] == [(1, site.now)]


def test_a_plot_that_cannot_be_drawn_costs_the_plot_and_not_the_warning(site, smtp_server):
    site.configure(more=smtp_server.toml()).history().cycle().monitor.courier.stop()
    site.read(25.0)
    courier = Courier(site.config, site.store, lambda: site.now, lambda notice: 1 / 0)
    courier.dispatch()
    courier.wait()
    assert ["P1" in message["subject"] for message in smtp_server.messages] == [True]
