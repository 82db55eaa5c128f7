from daemon.times import say_time
from models.durations import DAY, HOUR

WEEKLY = '[schedule]\nreport = "7d"\n'


def settled(site, span=0):
    """The reports that the webhook has heard, once any that was begun is made."""
    site.now += span
    site.cycle().monitor.reporter.wait()
    site.cycle()
    return [notice["data"] for notice in site.receiver.notices if notice["type"] == "report"]


def test_the_report_is_mailed_once_a_period_and_outlasts_a_mail_outage_and_a_restart(site, smtp_server):
    mail = smtp_server.toml(report=True, min_level="red")
    site.configure(channel="report = true", more=WEEKLY + mail).history()
    start = site.now
    assert settled(site) == settled(site, 6 * DAY) == []
    smtp_server.data_reply = "451 4.3.0 Try again"
    (heard,) = settled(site, 3 * DAY)
    assert heard["note"].startswith(f"From {say_time(start, 'UTC')} to {say_time(site.now, 'UTC')}.")
    assert not any(b"<html" in request.raw for request in site.receiver.requests)

    smtp_server.data_reply = "250 OK"
    assert settled(site.restart(), 60) == [heard]
    (message,) = smtp_server.messages
    (attachment,) = message.iter_attachments()
    assert attachment.get_filename().endswith(".html")
    assert b"Test valley: monitoring report" in attachment.get_payload(decode=True)
    with site.store.read() as connection:
        assert not connection.exec_driver_sql("SELECT id FROM outbox WHERE notice LIKE '%<html%'").all()


def test_a_report_that_fails_holds_up_no_warning_and_is_made_later_from_the_same_start(site, monkeypatch):
    site.configure(channel="report = true", more=WEEKLY).history().cycle()
    start = site.now
    with monkeypatch.context() as patch:
        patch.setattr("daemon.report.mailing.LONGEST_MAKING", 0.001)
        assert ("opened", "P1", "orange") in site.read(25, pace=7 * DAY)
        assert settled(site) == []
    assert settled(site, 60) == []
    assert [each.rules for each in site.incidents() if each.subject == "report"] == [["failed_report"]]
    (heard,) = settled(site, HOUR)
    assert "report" not in [each.subject for each in site.incidents()]
    assert heard["note"].startswith(f"From {say_time(start, 'UTC')}")
