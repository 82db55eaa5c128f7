"""Prometheus Alertmanager, through its v2 API.

Alertmanager knows an alert by its labels. The level is one of them, so that a silence set at yellow does
not hide a red. A change of level therefore ends one alert and starts another.
"""

import json
import re
from datetime import UTC, datetime
from typing import Any

from alerts.channels.endpoint import Endpoint, read_http_date, require_success
from alerts.channels.interface import Delivery
from alerts.channels.settings import AlertmanagerSettings
from alerts.messages.wording import Wording
from alerts.notice import Notice
from models.durations import MINUTE

_SEVERITIES = {"blue": "info", "yellow": "warning", "orange": "critical", "red": "critical"}
_PASSING = 10 * MINUTE
"""The life of an alert that nothing will end, such as a test: longer than the usual waits for grouping."""
_PLAIN_LINK = re.compile(r"https?://[\w.-]+(:\d+)?(/[\w./~=?&-]*)?", re.ASCII)

Labels = dict[str, str]


class AlertmanagerChannel:
    def __init__(self, settings: AlertmanagerSettings, wording: Wording) -> None:
        self._settings = settings
        self._wording = wording
        api = settings.url.get_secret_value().rstrip("/") + "/api/v2"
        self._alerts = Endpoint(f"{api}/alerts", settings.timeout, settings.ca_file)
        self._status = Endpoint(f"{api}/status", settings.timeout, settings.ca_file)
        self._headers = {"content-type": "application/json"}
        if settings.token is not None:
            self._headers["authorization"] = f"Bearer {settings.token.get_secret_value()}"

    def send(self, delivery: Delivery, now: float) -> None:
        notice = delivery.notice
        firing, ended = _changes(notice)
        lasting = notice["type"].startswith(("incident.", "monitoring."))
        ends = [(labels, now + (self._settings.expires if lasting else _PASSING)) for labels in firing]
        if ended:
            # An end that is even a moment ahead of Alertmanager's clock loses to the long one it holds.
            its_now = read_http_date(
                self._status.request("GET", headers=self._headers).headers.get("date", "")
            )
            ends += [(labels, now if its_now is None else its_now) for labels in ended]
        body = json.dumps([self._alert(notice, labels, now, end) for labels, end in ends]).encode()
        require_success(self._alerts.request("POST", body, self._headers), now)

    def check(self) -> None:
        require_success(self._status.request("GET", headers=self._headers))
        self._wording.check()

    def _alert(self, notice: Notice, labels: Labels, now: float, end: float) -> dict[str, Any]:
        data = notice["data"]
        since = datetime.fromisoformat(data.get("since") or notice["timestamp"]).timestamp()
        alert = {
            "labels": {**self._settings.labels, "site": data["site"], **labels},
            "annotations": {
                "summary": self._wording.subject(notice),
                "description": self._wording.text(notice),
            },
            "startsAt": datetime.fromtimestamp(min(since, now, end), UTC).isoformat(),
            "endsAt": datetime.fromtimestamp(end, UTC).isoformat(),
        }
        if _PLAIN_LINK.fullmatch(link := data.get("link") or ""):  # a malformed one gets the alert refused
            alert["generatorURL"] = link
        return alert


def _changes(notice: Notice) -> tuple[list[Labels], list[Labels]]:
    """The labels of the alerts that this notice keeps firing, and of those that it ends."""
    kind, data = notice["type"], notice["data"]
    if kind.startswith("monitoring."):
        down = [{"alertname": "CrestwatchMonitoringDown", "severity": "critical"}]
        return (down, []) if kind == "monitoring.down" else ([], down)
    if not kind.startswith("incident."):
        return [{"alertname": f"Crestwatch{kind.title()}", "severity": "info"}], []

    def at(level: str) -> Labels:
        return {
            "alertname": "CrestwatchIncident",
            "incident": str(data["incident"]),
            "category": data["category"],
            "instrument": data["instrument"],
            "level": level,
            "severity": _SEVERITIES.get(level, "warning"),
        }

    previous = data.get("previous_level", "")
    if kind == "incident.resolved":
        return [], [at(level) for level in ([previous] if previous in _SEVERITIES else _SEVERITIES)]
    has_moved = previous in _SEVERITIES and previous != data["level"]
    return [at(data["level"])], [at(previous)] if has_moved else []
