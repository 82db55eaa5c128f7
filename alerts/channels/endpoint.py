"""One HTTP request, with a total deadline and errors that never quote the URL."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import Any

import httpx

from alerts.channels.connection import Deadline, verified_tls
from alerts.channels.interface import DeliveryError

# Below this level they log each URL and the answer's headers, and a URL often holds a token.
for _library in ("httpx", "httpcore"):
    logging.getLogger(_library).setLevel(logging.WARNING)

_ABOUT_THE_BODY = (400, 413, 422)
"""Other refusals (401, 404, 410) would meet the next notice too, and end when someone mends the receiver."""


@dataclass(frozen=True, repr=False)
class Endpoint:
    url: str
    timeout: float
    ca_file: Path | None = None

    def request(
        self, method: str, body: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> httpx.Response:
        """The answer's status and headers. Its body is never read, and redirects are not followed."""
        try:
            url = httpx.URL(self.url)
        except httpx.InvalidURL:
            raise DeliveryError("the URL is not valid") from None
        receiver = url.netloc.decode()
        deadline = Deadline(self.timeout, receiver)

        def trace(event: str, details: dict[str, Any]) -> None:
            if event.endswith("connect_tcp.complete"):
                deadline.watch(details["return_value"].get_extra_info("socket"))

        def exchange() -> httpx.Response:
            with (
                httpx.Client(
                    verify=verified_tls(self.ca_file),
                    timeout=self.timeout,
                    headers={"user-agent": "crestwatch"},
                ) as client,
                client.stream(
                    method, url, content=body, headers=headers, extensions={"trace": trace}
                ) as answer,
            ):
                return answer

        try:
            return deadline.run(exchange)
        except httpx.TimeoutException:
            cause = f"{receiver} did not answer within {self.timeout:g} s"
        except httpx.NetworkError as error:
            cause = f"cannot reach {receiver}: {error}"
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, ImportError) as error:
            # These quote what was sent or received, maybe a token. ImportError is a SOCKS proxy's.
            cause = f"the request to {receiver} failed ({type(error).__name__})"
        raise DeliveryError(cause)


def require_success(answer: httpx.Response, now: float | None = None) -> None:
    """Only 2xx counts. `now` is needed to honour a Retry-After that is written as a date."""
    if answer.is_success:
        return
    status = answer.status_code
    message = (
        f"{answer.url.netloc.decode()} answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
    )
    if answer.is_redirect:
        message += "; redirects are not followed, so give the final address"
    raise DeliveryError(
        message,
        permanent=status in _ABOUT_THE_BODY,
        retry_after=_seconds_to_wait(answer.headers.get("retry-after", ""), now),
    )


def _seconds_to_wait(retry_after: str, now: float | None) -> float | None:
    if retry_after.isdecimal():
        return float(retry_after[:12])
    until = read_http_date(retry_after)
    return None if until is None or now is None else max(0.0, until - now)


def read_http_date(text: str) -> float | None:
    try:
        date = parsedate_tz(text)
        return None if date is None else mktime_tz(date)
    except (ValueError, OverflowError):
        return None
