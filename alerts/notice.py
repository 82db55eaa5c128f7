"""What a channel is given to send. A notice is also, as it stands, the body of a webhook."""

from typing import Any, Literal, NotRequired, TypedDict

NoticeType = Literal[
    "incident.opened",
    "incident.escalated",  # a higher level
    "incident.updated",  # a lower level, a wakened incident, or news of its gauge
    "incident.reminder",  # nobody has acknowledged it
    "incident.resolved",
    "monitoring.down",  # the store cannot be written
    "monitoring.restored",
    "digest",
    "report",
    "test",
]


class Reason(TypedDict):
    instrument: str
    rule: str
    level: str
    text: str
    facts: dict[str, Any]


class NoticeData(TypedDict):
    """Times are ISO 8601 with the site's offset. Only `site` is there in notices about no incident."""

    site: str
    incident: NotRequired[int]
    category: NotRequired[str]
    instrument: NotRequired[str]
    """The instrument, or the source or group where the incident is about one."""
    instruments: NotRequired[list[str]]
    """Every instrument that the notice covers."""
    group: NotRequired[str | None]
    level: NotRequired[str]
    """`normal` once resolved."""
    previous_level: NotRequired[str]
    rules: NotRequired[list[str]]
    reasons: NotRequired[list[Reason]]
    since: NotRequired[str]
    reading_time: NotRequired[str | None]
    observed: NotRequired[float | None]
    expected: NotRequired[float | None]
    lower: NotRequired[float | None]
    upper: NotRequired[float | None]
    unit: NotRequired[str]
    late: NotRequired[bool]
    """The readings behind it arrived well after they were taken."""
    cause: NotRequired[str]
    """`note` as a code, such as `contradicted`, `cleared` or `gauge_lost`. docs/channels.md lists them."""
    note: NotRequired[str]
    """What happened, in plain words, where the type and reasons do not say it."""
    action: NotRequired[str]
    """The site's own instruction for this level."""
    link: NotRequired[str]
    incidents: NotRequired[list["NoticeData"]]
    """In a digest: the open incidents, worst first."""
    counts: NotRequired[dict[str, int]]
    """In a digest: how many instruments stand at each level."""


class Notice(TypedDict):
    type: NoticeType
    timestamp: str
    data: NoticeData
