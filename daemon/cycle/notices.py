"""Record a change to an incident, and queue its notices in the same transaction."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from sqlalchemy import Connection

from alerts.channels.interface import ChannelSettings
from alerts.incidents.incident import Change, Incident
from alerts.levels import Level
from alerts.notice import Notice, NoticeData, NoticeType
from alerts.routing import hears
from daemon.config.schema import Config
from daemon.store.incidents import put_event, put_incident
from daemon.store.outbox import channels_told, enqueue
from daemon.times import iso

log = logging.getLogger(__name__)


def record(
    connection: Connection,
    config: Config,
    change: Change,
    now: float,
    only: Sequence[ChannelSettings] | None = None,
) -> Incident:
    """Gives the incident as stored. With `only`, the notice goes to just those channels."""
    incident = put_incident(connection, change.incident, now)
    change = replace(change, incident=incident)
    put_event(connection, change, now)
    if not change.quiet or incident.level != change.previous_level:
        about = f"{incident.subject} is {_level_after(change)} ({', '.join(incident.rules)})"
        log.info("Incident %s %s: %s", incident.id, change.type, about)
        told = channels_told(connection, incident.id)
        channels = (
            [each for each in config.channels if hears(each, change, each.name in told)]
            if only is None
            else only
        )
        for channel in channels:
            # To a channel that has heard nothing of it yet, an incident opens.
            heard = (
                change
                if channel.name in told
                else replace(change, type="opened", previous_level=Level.NORMAL)
            )
            enqueue(connection, channel, notice_of(heard, config, now), now)
    return incident


def notice_of(change: Change, config: Config, now: float) -> Notice:
    data = describe(change.incident, config)
    data |= {
        "level": str(_level_after(change)),
        "previous_level": str(change.previous_level),
        "late": change.late,
    }
    data |= {"cause": change.cause, "note": change.note}
    if change.type == "resolved":
        data["action"] = ""
    return plain_notice(cast(NoticeType, f"incident.{change.type}"), config, now, data)


def plain_notice(kind: NoticeType, config: Config, now: float, data: NoticeData | None = None) -> Notice:
    return {
        "type": kind,
        "timestamp": iso(round(now), config.site.timezone),
        "data": data or about_site(config),
    }


def about_site(config: Config) -> NoticeData:
    return {"site": config.site.name, "link": config.http.link("/")}


def describe(incident: Incident, config: Config) -> NoticeData:
    zone, reading = config.site.timezone, incident.reading
    reasons = [(name, finding) for name, findings in incident.members.items() for finding in findings]
    actions = {str(level): text for level, text in config.site.actions.items()}
    return {
        "site": config.site.name,
        "incident": incident.id or 0,
        "category": incident.category,
        "instrument": incident.subject,
        "instruments": list(incident.members),
        "group": incident.group,
        "level": str(incident.level),
        "rules": incident.rules,
        "reasons": [
            {"instrument": name, "rule": f.rule, "level": str(f.level), "text": f.text, "facts": f.facts}
            for name, f in sorted(reasons, key=lambda reason: -reason[1].level)
        ],
        "since": iso(round(incident.since), zone),
        "reading_time": iso(reading["time"], zone) if "time" in reading else None,
        "observed": reading.get("observed"),
        "expected": reading.get("expected"),
        "lower": reading.get("lower"),
        "upper": reading.get("upper"),
        "unit": reading.get("unit", ""),
        "action": actions.get(str(incident.level), "") if incident.category == "structure" else "",
        "link": config.http.link(f"/incidents/{incident.id}"),
    }


def _level_after(change: Change) -> Level:
    return Level.NORMAL if change.type == "resolved" else change.incident.level
