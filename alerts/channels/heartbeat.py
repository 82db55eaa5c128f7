"""A dead-man's switch: an outside service raises the alarm when these pings stop."""

from alerts.channels.endpoint import Endpoint, require_success


def ping(url: str, timeout: float) -> None:
    """Raise `DeliveryError` unless the service answers 2xx within `timeout` seconds."""
    require_success(Endpoint(url, timeout).request("GET"))
