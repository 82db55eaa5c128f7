import email
import email.policy
import random
import smtplib

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from alerts.channels.interface import Attachment, Delivery, DeliveryError
from alerts.channels.letter import compose
from alerts.messages.samples import sample_notice
from alerts.messages.wording import Wording
from tests.support.receivers import SmtpServer, channel_from

NOW = 1_800_000_000
DUTY, CHIEF = "duty@example.org", "chief@example.org"
PLOT = Attachment("plot.png", "image/png", random.Random(0).randbytes(40_000))
REPORT = Attachment("月报.html", "text/html", "<p>大坝</p>".encode())


def send(server, kind="incident.opened", to=DUTY, attachments=(), **changes):
    channel_from(**server.config(**changes)).send(
        Delivery("msg_1", sample_notice(kind), to, attachments), NOW
    )


def failure(server, **changes):
    with pytest.raises(DeliveryError) as raised:
        send(server, **changes)
    return raised.value


def letter(notice, id="msg_1", to=DUTY):
    raw = compose(Delivery(id, notice, to), "dam@example.org", Wording("en"), NOW)
    assert raw.isascii() and max(map(len, raw.splitlines())) <= 998
    return email.message_from_bytes(raw, policy=email.policy.default)


@pytest.fixture
def start_server(authority):
    servers = []

    def start(**options):
        servers.append(SmtpServer(authority, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.mark.parametrize("security", ["starttls", "tls", "none"])
def test_a_notice_arrives_as_text_and_html(start_server, security):
    server = start_server(security=security)
    send(server)
    (message,) = server.messages
    assert server.recipients == [DUTY]
    assert server.logins == ([] if security == "none" else [server.username])
    assert message["subject"].startswith("RED: PL-3")
    for form in ("plain", "html"):
        assert "https://dam.example.org/incidents/17" in message.get_body((form,)).get_content()


def test_chinese_survives_in_the_sender_subject_and_body(smtp_server):
    send(smtp_server, language="zh", **{"from": "大坝监测 <dam@example.org>"})
    (message,) = smtp_server.messages
    assert message["from"].addresses[0].display_name == "大坝监测"
    assert message["subject"] == Wording("zh").subject(sample_notice("incident.opened"))
    assert "实测值：31.2 mm" in message.get_body(("plain",)).get_content()


def test_the_plot_is_shown_inline_and_the_report_is_attached(smtp_server):
    send(smtp_server, attachments=[PLOT, REPORT])
    (message,) = smtp_server.messages
    (plot,) = [part for part in message.walk() if part.get_content_type() == "image/png"]
    assert (plot.get_content(), plot.get_content_disposition()) == (PLOT.content, "inline")
    assert f'src="cid:{plot["content-id"].strip("<>")}"' in message.get_body(("html",)).get_content()
    (report,) = message.iter_attachments()
    assert (report.get_filename(), report.get_payload(decode=True)) == (REPORT.filename, REPORT.content)


def test_a_size_limit_costs_the_plot_and_not_the_warning(start_server):
    server = start_server(size_limit=20_000)
    send(server, attachments=[PLOT])
    (message,) = server.messages
    assert "<img" not in message.get_body(("html",)).get_content()


def test_a_link_too_slow_for_the_plot_costs_the_plot_and_not_the_warning(smtp_server, monkeypatch):
    transmit = smtplib.SMTP.send

    def slowly(session, data):
        if len(data) > len(PLOT.content):
            raise TimeoutError
        transmit(session, data)

    monkeypatch.setattr(smtplib.SMTP, "send", slowly)
    send(smtp_server, attachments=[PLOT])
    (message,) = smtp_server.messages
    assert "<img" not in message.get_body(("html",)).get_content()


def test_a_report_that_is_too_large_is_refused_and_not_sent_empty(start_server):
    server = start_server(size_limit=20_000)
    error = failure(server, kind="report", attachments=[Attachment("r.html", "text/html", PLOT.content)])
    assert error.permanent and "552" in str(error) and server.messages == []


def test_the_message_id_depends_only_on_the_delivery_and_the_recipient():
    notice = sample_notice("incident.opened")
    letters = [letter(notice), letter(notice), letter(notice, to=CHIEF), letter(notice, id="msg_2")]
    ids = [each["message-id"] for each in letters]
    assert ids[0] == ids[1] and len(set(ids)) == 3


def test_the_notices_of_one_incident_form_one_thread():
    other = sample_notice("incident.opened")
    other["data"]["incident"] = 18
    thread = letter(sample_notice("incident.opened"))["references"]
    assert letter(sample_notice("incident.resolved"), id="msg_2")["references"] == thread
    assert letter(other)["references"] != thread
    assert letter(sample_notice("digest"))["references"] is None


@given(st.text(st.characters(), max_size=80))
@example("x\r\nBcc: other@example.org")
@example("=?utf-8?q?x=0D=0ABcc:_other@example.org?=")
@example("=\x00?utf-8?q?=0A?= \u2028\x85\ud800")
def test_no_name_can_add_or_break_a_header(name):
    notice = sample_notice("incident.opened")
    headers = letter(notice).keys()
    notice["data"] |= {"site": name, "instrument": name}
    message = letter(notice)
    assert message.keys() == headers
    assert message["subject"].startswith("RED:") and len(message["subject"].splitlines()) == 1


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_no_login_is_sent_to_a_server_that_is_not_trusted(start_server, security):
    unknown = start_server(security=security)
    misnamed = start_server(security=security, certified_host="mail.example.org")
    assert "not trusted" in str(failure(unknown, ca_file=None))
    assert "mismatch" in str(failure(misnamed))
    assert unknown.logins == misnamed.logins == []


def test_a_server_without_starttls_gets_neither_password_nor_message(start_server):
    server = start_server(security="none")
    error = failure(server, security="starttls", username=server.username, password=server.password)
    assert "STARTTLS" in str(error) and 'security = "tls"' in str(error)
    assert server.logins == server.messages == []


def test_a_wrong_password_is_named_as_the_cause_but_not_shown(smtp_server):
    error = failure(smtp_server, password="hunter2")
    assert "refused the username and password" in str(error)
    assert "hunter2" not in str(error) and not error.permanent


def test_a_refused_recipient_holds_up_no_other_and_heals(smtp_server):
    smtp_server.refused = {CHIEF}
    error = failure(smtp_server, to=CHIEF)
    assert f"refused {CHIEF} (550" in str(error) and not error.permanent
    send(smtp_server, to=DUTY)
    smtp_server.refused = set()
    send(smtp_server, to=CHIEF)
    assert smtp_server.recipients == [DUTY, CHIEF]


def test_a_server_that_stalls_fails_at_the_deadline_and_heals(smtp_server):
    smtp_server.stall = True
    error = failure(smtp_server, timeout="500ms")
    assert "did not answer within 0.5 s" in str(error) and not error.permanent
    smtp_server.stall = False
    send(smtp_server)
    assert len(smtp_server.messages) == 1


@pytest.mark.parametrize(("reply", "permanent"), [("451 Greylisted", False), ("554 Looks like spam", True)])
def test_the_servers_verdict_on_a_message_is_passed_on(smtp_server, reply, permanent):
    smtp_server.data_reply = reply
    error = failure(smtp_server)
    assert reply in str(error) and error.permanent is permanent


def test_a_server_that_is_down_is_named(smtp_server):
    smtp_server.stop()
    assert f"127.0.0.1:{smtp_server.port} cannot be reached" in str(failure(smtp_server))


def test_check_logs_in_and_tries_each_recipient_but_sends_nothing(smtp_server):
    channel = channel_from(**smtp_server.config(to=[DUTY, CHIEF]))
    channel.check()
    smtp_server.refused = {CHIEF}
    with pytest.raises(DeliveryError, match=CHIEF):
        channel.check()
    assert smtp_server.logins and not smtp_server.messages


def test_a_broken_site_template_fails_the_check_and_the_warning_still_goes(smtp_server, tmp_path):
    (tmp_path / "subject.txt").write_text("{{ data.instrumnet }}")
    channel = channel_from(tmp_path, **smtp_server.config())
    with pytest.raises(DeliveryError, match="instrumnet"):
        channel.check()
    channel.send(Delivery("msg_1", sample_notice("incident.opened"), DUTY), NOW)
    assert smtp_server.messages[0]["subject"].startswith("RED: PL-3")
