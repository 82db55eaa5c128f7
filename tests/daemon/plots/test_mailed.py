import threading
from functools import partial

import pytest

from daemon.plots.mailed import PATIENCE, MailedPlots
from models.durations import DAY


def notice(number):
    return {"type": "incident.opened", "timestamp": "2024-01-01T00:00:00+00:00", "data": {"incident": number}}


def pictures(message):
    return [part.get_content() for part in message.walk() if part.get_content_type() == "image/png"]


@pytest.fixture
def mailing_site(site, smtp_server, monkeypatch):
    monkeypatch.setattr("daemon.report.attachments.MailedPlots", partial(MailedPlots, patience=60))
    return site.configure(more=smtp_server.toml(to=["a@example.org", "b@example.org"])).history().cycle()


def test_an_email_carries_the_plot_of_its_instrument(mailing_site, smtp_server):
    mailing_site.read(25)
    (first,), (second,) = map(pictures, smtp_server.messages)
    assert first == second
    assert first.startswith(b"\x89PNG")


def test_an_incident_about_no_instrument_goes_without(mailing_site, smtp_server, caplog):
    mailing_site.sql("DROP TABLE readings")
    mailing_site.wait(60)
    assert mailing_site.wait(60) == [("opened", "scada", "yellow")]
    assert [pictures(message) for message in smtp_server.messages] == [[], []]
    assert "without its plot" not in caplog.text


def test_a_plot_that_fails_costs_only_the_plot(mailing_site, smtp_server, monkeypatch):
    monkeypatch.setattr("daemon.plots.record.png_of", lambda _: 1 / 0)
    mailing_site.read(25)
    assert [(m["subject"][:6], pictures(m)) for m in smtp_server.messages] == [("ORANGE", [])] * 2


def test_forty_notices_wait_for_only_the_first_few_plots_and_a_later_one_has_its_own():
    now, drawn = [0.0], []

    def draw(notice):
        now[0] += 0.4
        drawn.append(notice["data"]["incident"])
        return b"plot"

    plots = MailedPlots(draw, clock=lambda: now[0])
    carried = [bool(plots.attachments(notice(number))) for number in range(40)]
    assert carried == [True] * 4 + [False] * 36
    assert now[0] <= PATIENCE
    assert plots.attachments(notice(0))  # for another recipient
    now[0] += DAY
    assert plots.attachments(notice(99))
    assert drawn == [0, 1, 2, 3, 99]


def test_a_plot_that_hangs_holds_up_no_notice():
    freed, begun = threading.Event(), []
    plots = MailedPlots(lambda each: begun.append(each) or (freed.wait(60) and b"plot"), patience=0.2)
    assert not any([plots.attachments(notice(number)) for number in range(40)])  # noqa: C419
    assert len(begun) == 1
    freed.set()
