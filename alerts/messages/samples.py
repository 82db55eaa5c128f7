"""Notices of every type, full and bare, on which a site's templates are tried."""

from copy import deepcopy
from typing import get_args

from alerts.notice import Notice, NoticeData, NoticeType

_NOW = "2027-03-02T09:30:00+01:00"
_SITE: NoticeData = {"site": "Upper valley"}
_BARE: NoticeData = {
    **_SITE,
    "incident": 18,
    "category": "data",
    "instrument": "PZ-2",
    "level": "yellow",
    "rules": ["overdue"],
}
_FULL: NoticeData = {
    **_SITE,
    "incident": 17,
    "category": "structure",
    "instrument": "PL-3",
    "instruments": ["PL-3"],
    "group": "Block 4",
    "level": "red",
    "rules": ["limit"],
    "reasons": [
        {
            "instrument": "PL-3",
            "rule": "limit",
            "level": "red",
            "text": "31.2 mm is above the red limit of 30 mm",
            "facts": {"observed": 31.2, "limit": 30.0},
        }
    ],
    "since": "2027-03-02T06:00:00+01:00",
    "reading_time": "2027-03-02T09:00:00+01:00",
    "observed": 31.2,
    "expected": 18.4312,
    "lower": 16.9121,
    "upper": 19.9503,
    "unit": "mm",
    "late": False,
    "action": "Call the duty engineer and inspect the gallery.",
    "link": "https://dam.example.org/incidents/17",
}
_BY_TYPE: dict[NoticeType, NoticeData] = {
    "incident.opened": _FULL,
    "incident.escalated": {**_FULL, "previous_level": "orange", "late": True},
    "incident.updated": {**_FULL, "cause": "gauge_lost", "note": "PL-3 has stopped reporting."},
    "incident.reminder": _FULL,
    "incident.resolved": {
        **_FULL,
        "level": "normal",
        "previous_level": "red",
        "reasons": [],
        "observed": 18.9,
        "cause": "contradicted",
        "note": "The next reading contradicted it.",
    },
    "monitoring.down": {**_SITE, "note": "The disk is full."},
    "digest": {**_SITE, "incidents": [_FULL, _BARE], "counts": {"red": 1, "unknown": 1, "normal": 40}},
}


def sample_notice(kind: NoticeType) -> Notice:
    return {"type": kind, "timestamp": _NOW, "data": deepcopy(_BY_TYPE.get(kind, _SITE))}


def sample_notices() -> list[Notice]:
    notices: list[Notice] = []
    for kind in get_args(NoticeType):
        bare = _BARE if kind.startswith("incident.") else _SITE
        notices += [sample_notice(kind), {"type": kind, "timestamp": _NOW, "data": bare}]
    return notices
