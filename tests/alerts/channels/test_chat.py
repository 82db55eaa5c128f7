import logging
import socket

import pytest
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.dingtalk import NotifyDingTalk
from apprise.plugins.wecombot import NotifyWeComBot

from alerts.channels.interface import Delivery, DeliveryError
from alerts.messages.samples import sample_notice
from tests.support.receivers import channel_from

TOKEN = "hunter2hunter2"


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Apprise's plugins know their services' real addresses, which no test may reach."""
    look_up = socket.getaddrinfo

    def guarded(host, *rest, **options):
        assert host == "127.0.0.1"
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


def json_url(receiver, rest=""):
    return f"json://127.0.0.1:{receiver.port}/{TOKEN}{rest}"


def send(urls, recipient="url 1", data=None, **keys):
    notice = sample_notice("incident.opened")
    notice["data"] |= data or {}
    channel_from(kind="apprise", urls=urls, **keys).send(Delivery("msg_1", notice, recipient), 0)


def test_each_url_is_a_recipient_of_its_own(webhook_receiver):
    send([json_url(webhook_receiver, "/first"), json_url(webhook_receiver, "/second")], "url 2")
    (request,) = webhook_receiver.requests
    assert request.path.endswith("/second")
    assert request.body["message"].startswith("RED: PL-3") and request.body["type"] == "failure"


def test_an_incident_that_a_person_closed_is_not_shown_in_green(webhook_receiver):
    send(json_url(webhook_receiver), data={"level": "normal", "cause": "closed"})
    assert webhook_receiver.notices[0]["type"] == "info"


def test_a_long_notice_keeps_its_whole_link(webhook_receiver):
    reason = {"instrument": "PL-3", "rule": "limit", "level": "red", "text": "far " * 60, "facts": {}}
    send(
        json_url(webhook_receiver), data={"reasons": [reason] * 2, "action": "go " * 120, "note": "so " * 70}
    )
    message = webhook_receiver.notices[0]["message"]
    assert message.endswith("/incidents/17") and len(message) <= 1000


def test_a_recipient_that_left_the_config_is_a_permanent_failure(webhook_receiver):
    with pytest.raises(DeliveryError, match="no longer") as raised:
        send(json_url(webhook_receiver), "url 2")
    assert raised.value.permanent


@pytest.mark.parametrize(("plugin", "scheme"), [(NotifyDingTalk, "dingtalk"), (NotifyWeComBot, "wecombot")])
def test_a_refusal_inside_a_200_answer_is_a_failure(webhook_receiver, monkeypatch, plugin, scheme):
    monkeypatch.setattr(plugin, "notify_url", webhook_receiver.url)
    webhook_receiver.reply = b'{"errcode": 310000, "errmsg": "keywords not in content"}'
    with pytest.raises(DeliveryError, match="refused the notice with error 310000"):
        send(f"{scheme}://{TOKEN}", language="zh")
    webhook_receiver.reply = b'{"errcode": 0, "errmsg": "ok"}'
    send(f"{scheme}://{TOKEN}", language="zh")
    assert "【红色预警】PL-3" in webhook_receiver.requests[-1].body["text"]["content"]


def test_an_optional_url_still_fails_when_it_is_refused(webhook_receiver):
    webhook_receiver.status = 500
    with pytest.raises(DeliveryError, match="error 500"):
        send(json_url(webhook_receiver, "?optional=yes"))


def test_a_redirect_is_not_taken_for_delivery(webhook_receiver):
    webhook_receiver.status = 302
    webhook_receiver.reply_headers = {"location": "/login"}
    with pytest.raises(DeliveryError):
        send(json_url(webhook_receiver))
    assert webhook_receiver.probes == []


def test_a_service_that_trickles_fails_at_the_deadline(webhook_receiver):
    webhook_receiver.trickle = True
    with pytest.raises(DeliveryError, match="did not answer"):
        send(json_url(webhook_receiver), timeout="300ms")


def test_a_text_too_long_for_the_service_goes_in_parts(webhook_receiver, monkeypatch):
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 160)
    send(json_url(webhook_receiver))
    parts = [notice["message"] for notice in webhook_receiver.notices]
    assert len(parts) > 1 and max(map(len, parts)) <= 160
    assert parts[0].startswith("RED: PL-3") and parts[-1].endswith("/incidents/17")


@pytest.mark.parametrize(
    ("form", "live"),
    [
        ("text", ["@everyone", "<!channel>", "<at ", "](http"]),
        ("markdown", ["**now**", "](http"]),
        ("html", ["<b>", "<at"]),
    ],
)
def test_a_comment_stays_text_in_every_markup(webhook_receiver, form, live):
    note = 'look **now** <b>here</b> @everyone <!channel> <at user_id="all"> [x](http://example.org)'
    send(json_url(webhook_receiver, f"?format={form}"), data={"note": note})
    message = webhook_receiver.notices[0]["message"]
    assert "look" in message and [markup for markup in live if markup in message] == []


def test_no_token_reaches_a_log_or_an_error(webhook_receiver):
    records = []
    listener = logging.Handler()
    listener.emit = lambda record: records.append(record.getMessage())
    root, level = logging.getLogger(), logging.getLogger().level
    root.addHandler(listener)
    root.setLevel(logging.DEBUG)
    webhook_receiver.status = 403
    try:
        for url in (json_url(webhook_receiver), f"nonesuch://{TOKEN}", TOKEN):
            with pytest.raises(DeliveryError) as raised:
                send(url)
            records.append(str(raised.value))
    finally:
        root.removeHandler(listener)
        root.setLevel(level)
    assert TOKEN not in " ".join(records)


def test_a_service_that_is_down_is_named(webhook_receiver):
    webhook_receiver.stop()
    with pytest.raises(DeliveryError, match=r"JSON \(url 1\) cannot be reached"):
        send(json_url(webhook_receiver))


def test_check_names_the_url_that_apprise_cannot_use_and_posts_nothing(webhook_receiver):
    channel_from(kind="apprise", urls=json_url(webhook_receiver)).check()
    with pytest.raises(DeliveryError, match="url 2"):
        channel_from(kind="apprise", urls=[json_url(webhook_receiver), "nonesuch://x"]).check()
    assert webhook_receiver.requests == []
