"""Chat, SMS and push services, through Apprise."""

import logging
import re

import apprise

from alerts.channels.connection import Deadline
from alerts.channels.interface import Delivery, DeliveryError
from alerts.channels.settings import AppriseSettings
from alerts.messages.wording import Wording

# These log URLs and tokens, even in warnings. Apprise still collects its own for the result of a call.
for _library in ("apprise", "urllib3", "oauthlib", "requests_oauthlib"):
    logging.getLogger(_library).propagate = False
logging.getLogger("apprise").setLevel(logging.WARNING)

_TONES = {
    "normal": apprise.NotifyType.SUCCESS,
    "yellow": apprise.NotifyType.WARNING,
    "orange": apprise.NotifyType.FAILURE,
    "red": apprise.NotifyType.FAILURE,
    "monitoring.down": apprise.NotifyType.FAILURE,
    "monitoring.restored": apprise.NotifyType.SUCCESS,
}
_LIVE_IN_PLAIN_TEXT = re.compile(r"@(?=(?:everyone|here|all|channel|room)\b)|<(?=[@!#]|at?\s)|\](?=\()", re.I)
"""Mentions and disguised links, which some services act on even in a message sent as plain text."""


class AppriseChannel:
    def __init__(self, settings: AppriseSettings, wording: Wording) -> None:
        self._urls = dict(zip(settings.recipients(), settings.urls, strict=True))
        self._timeout = settings.timeout
        self._wording = wording
        self._services: dict[str, apprise.NotifyBase] = {}  # kept, for their logins and rate limits

    def send(self, delivery: Delivery, now: float) -> None:
        service = self._service(delivery.recipient)
        receiver = f"{service.service_name} ({delivery.recipient})"
        notice, data = delivery.notice, delivery.notice["data"]
        # No title: Apprise escapes the body for each service's markup, but passes titles as they are.
        body = _LIVE_IN_PLAIN_TEXT.sub("\\g<0>\N{ZERO WIDTH SPACE}", self._wording.short(notice))
        # Green would say that the readings are back to normal, which closing does not.
        about = "closed" if data.get("cause") == "closed" else data.get("level", notice["type"])
        tone = _TONES.get(about, apprise.NotifyType.INFO)

        def exchange() -> None:
            sender = apprise.Apprise(service, asset=service.asset)
            with sender.notify(body, notify_type=tone, body_format=apprise.NotifyFormat.TEXT) as result:
                if not result:
                    raise DeliveryError(f"{receiver} {_cause(' '.join(e.message for e in result.logs()))}")

        Deadline(self._timeout, receiver).run(exchange)

    def check(self) -> None:
        """Apprise cannot reach a service without posting to it, so this only reads the URLs."""
        for recipient in self._urls:
            self._service(recipient)
        self._wording.check()

    def _service(self, recipient: str) -> apprise.NotifyBase:
        if recipient not in self._urls:
            raise DeliveryError(f"{recipient} is no longer among this channel's urls", permanent=True)
        if recipient not in self._services:
            # Apprise's own timeout uses threads that hold up the daemon's exit. A followed redirect turns
            # a POST into a GET, whose success would pass for delivery.
            asset = apprise.AppriseAsset(
                app_id="crestwatch", async_mode=False, service_timeout=0, http_redirects=False
            )
            service = apprise.Apprise.instantiate(self._urls[recipient].get_secret_value(), asset=asset)
            if service is None:
                raise DeliveryError(f"Apprise cannot use {recipient}: check its scheme and its tokens")
            service.optional = False  # an optional service's failure counts as success
            if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
                service.overflow_mode = apprise.OverflowMode.SPLIT  # too long a text would be refused
            self._services[recipient] = service
        return self._services[recipient]


def _cause(log: str) -> str:
    """Apprise's messages may quote a token, so only their gist is kept."""
    if code := re.search(r"\b(?:error|errcode|code)=(-?\d{1,7})\b", log):
        return f"refused the notice with error {code[1]}"
    return "cannot be reached" if "connection error" in log.lower() else "did not accept the notice"
