"""Webhooks, to the Standard Webhooks specification."""

import base64
import hmac
import json

from alerts.channels.endpoint import Endpoint, require_success
from alerts.channels.interface import Delivery
from alerts.channels.settings import WebhookSettings


class WebhookChannel:
    def __init__(self, settings: WebhookSettings) -> None:
        self._endpoint = Endpoint(settings.url.get_secret_value(), settings.timeout, settings.ca_file)
        self._key = settings.signing_key()

    def send(self, delivery: Delivery, now: float) -> None:
        body = json.dumps(delivery.notice, separators=(",", ":")).encode()
        headers = {
            "content-type": "application/json",
            "webhook-id": delivery.id,
            "webhook-timestamp": str(int(now)),
        }
        if self._key is not None:
            signature = hmac.digest(self._key, f"{delivery.id}.{int(now)}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        require_success(self._endpoint.request("POST", body, headers), now)

    def check(self) -> None:
        # Some receivers act on a GET or a HEAD, and most refuse anything but a POST. So ask OPTIONS,
        # and take any answer as proof of life except a redirect or a gateway with nothing behind it.
        answer = self._endpoint.request("OPTIONS")
        if answer.is_redirect or answer.status_code in (502, 503, 504):
            require_success(answer)
