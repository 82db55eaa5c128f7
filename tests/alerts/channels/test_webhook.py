import base64
import logging
import socket
import threading
import time
from email.utils import formatdate

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from alerts.channels.heartbeat import ping
from alerts.channels.interface import Delivery, DeliveryError
from alerts.messages.samples import sample_notice
from tests.support.receivers import WebhookReceiver, channel_from

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
NOW = 1_800_000_000
DELIVERY = Delivery("msg_17", sample_notice("incident.opened"))


def hook(receiver, **keys):
    return channel_from(**{"kind": "webhook", "url": receiver.url, **keys})


def failure(channel):
    with pytest.raises(DeliveryError) as raised:
        channel.send(DELIVERY, NOW)
    return raised.value


@pytest.mark.parametrize("secret", [SECRET, SECRET.removeprefix("whsec_").rstrip("=")])
def test_the_reference_library_verifies_what_we_sign(webhook_receiver, secret):
    notice = sample_notice("incident.opened")
    notice["data"]["site"] = "三峡 «Vallée»"
    hook(webhook_receiver, secret=secret).send(Delivery("msg_1", notice), time.time())
    (request,) = webhook_receiver.requests
    assert Webhook(SECRET).verify(request.raw, request.headers) == notice
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(request.raw.replace(b"red", b"blue"), request.headers)


def test_without_a_secret_the_notice_goes_unsigned(webhook_receiver):
    hook(webhook_receiver).send(DELIVERY, NOW)
    assert webhook_receiver.notices == [DELIVERY.notice]
    assert "webhook-signature" not in webhook_receiver.requests[0].headers


def test_each_try_has_the_same_id_and_a_fresh_timestamp(webhook_receiver):
    channel = hook(webhook_receiver, secret=SECRET)
    webhook_receiver.status = 500
    failure(channel)
    webhook_receiver.status = 204
    channel.send(DELIVERY, NOW + 60)
    stamps = [(r.headers["webhook-id"], r.headers["webhook-timestamp"]) for r in webhook_receiver.requests]
    assert stamps == [("msg_17", str(NOW)), ("msg_17", str(NOW + 60))]


def test_only_a_refusal_of_the_body_is_permanent(webhook_receiver):
    permanent = []
    for status in (400, 401, 404, 410, 413, 422, 429, 500, 503, 599):
        webhook_receiver.status = status
        error = failure(hook(webhook_receiver))
        assert str(status) in str(error)
        permanent += [status] * error.permanent
    assert permanent == [400, 413, 422]


def test_a_redirect_is_a_failure_and_is_not_followed(webhook_receiver):
    webhook_receiver.status = 307
    webhook_receiver.reply_headers = {"location": "/elsewhere"}
    assert "redirects are not followed" in str(failure(hook(webhook_receiver)))
    assert [request.path for request in webhook_receiver.requests] == ["/hook"]


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("30", 30),
        (formatdate(NOW + 90, usegmt=True), 90),
        (formatdate(NOW - 9), 0),
        ("soon", None),
        ("-1", None),
    ],
)
def test_retry_after_is_read_as_seconds_or_as_a_date(webhook_receiver, header, seconds):
    webhook_receiver.status = 429
    webhook_receiver.reply_headers = {"retry-after": header}
    assert failure(hook(webhook_receiver)).retry_after == seconds


def test_a_receiver_that_is_down_fails_and_works_again_when_it_returns(webhook_receiver):
    channel = hook(webhook_receiver)
    webhook_receiver.stop()
    error = failure(channel)
    assert "cannot reach 127.0.0.1" in str(error) and not error.permanent
    webhook_receiver.start()
    channel.send(DELIVERY, NOW)
    assert len(webhook_receiver.notices) == 1


def test_a_receiver_that_trickles_is_cut_off_at_the_deadline(webhook_receiver):
    webhook_receiver.trickle = True
    assert "did not answer within 0.5 s" in str(failure(hook(webhook_receiver, timeout="500ms")))
    assert webhook_receiver.hung_up.wait(10)


def test_a_hung_name_lookup_fails_on_time_and_sends_nothing_afterwards(webhook_receiver, monkeypatch):
    look_up, senders = socket.getaddrinfo, []
    asked, answered = threading.Event(), threading.Event()

    def hung(*arguments):
        senders.append(threading.current_thread())
        asked.set()
        answered.wait(30)
        return look_up(*arguments)

    monkeypatch.setattr(socket, "getaddrinfo", hung)
    assert "did not answer" in str(failure(hook(webhook_receiver, timeout="300ms")))
    answered.set()
    assert asked.wait(10)
    senders[0].join(10)
    assert webhook_receiver.requests == []


def test_an_accepted_notice_does_not_wait_for_the_answers_body(webhook_receiver):
    webhook_receiver.reply_headers = {"content-length": 10**9}
    hook(webhook_receiver).send(DELIVERY, NOW)
    assert len(webhook_receiver.notices) == 1


def test_https_needs_a_trusted_certificate(authority, tmp_path):
    receiver = WebhookReceiver(authority.server_context())
    try:
        assert "CERTIFICATE_VERIFY_FAILED" in str(failure(hook(receiver)))
        assert "ca_file" in str(failure(hook(receiver, ca_file=tmp_path / "absent.pem")))
        assert receiver.requests == []
        hook(receiver, ca_file=authority.ca_file).send(DELIVERY, NOW)
        assert len(receiver.notices) == 1
    finally:
        receiver.stop()


def test_tokens_in_the_url_reach_the_receiver_and_no_log_or_error(webhook_receiver, caplog):
    caplog.set_level(logging.DEBUG)
    channel = hook(webhook_receiver, url=webhook_receiver.url.replace("//", "//me:hunter2@") + "?key=hunter2")
    webhook_receiver.status = 403
    errors = [failure(channel)]
    webhook_receiver.stop()
    errors.append(failure(channel))
    (request,) = webhook_receiver.requests
    assert request.path.endswith("hunter2")
    assert request.headers["authorization"] == "Basic " + base64.b64encode(b"me:hunter2").decode()
    assert "hunter2" not in caplog.text + repr([(error, error.__context__) for error in errors])


def test_check_reaches_the_receiver_without_posting(webhook_receiver):
    channel = hook(webhook_receiver)
    webhook_receiver.status = 405
    channel.check()
    assert (len(webhook_receiver.probes), webhook_receiver.requests) == (1, [])
    webhook_receiver.status = 502
    with pytest.raises(DeliveryError, match="502"):
        channel.check()
    webhook_receiver.stop()
    with pytest.raises(DeliveryError, match="cannot reach"):
        channel.check()


def test_a_heartbeat_counts_only_when_it_is_accepted(webhook_receiver):
    ping(webhook_receiver.url, 5)
    assert [probe.method for probe in webhook_receiver.probes] == ["GET"]
    webhook_receiver.status = 404
    with pytest.raises(DeliveryError, match="404"):
        ping(webhook_receiver.url, 5)


@pytest.mark.parametrize("url", ["hunter2", "http://127.0.0.1:hunter2", "gopher://127.0.0.1/hunter2"])
def test_a_malformed_heartbeat_url_is_a_delivery_error_that_does_not_quote_it(url):
    with pytest.raises(DeliveryError) as raised:
        ping(url, 5)
    assert "hunter2" not in str(raised.value)
