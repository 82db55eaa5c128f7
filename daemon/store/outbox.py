"""Notices on their way out: a row for each channel and recipient, marked only after it is sent."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from alerts.channels.interface import ChannelSettings
from alerts.notice import Notice
from daemon.store.database import storable_text
from daemon.store.schema import incidents, outbox

Lane = tuple[str, str]
"""A channel and one of its recipients."""
_UNSENT = outbox.c.sent_at.is_(None)


@dataclass(frozen=True)
class Backlog:
    channel: str
    waiting: int
    oldest: float
    error: str | None


def new_message_id() -> str:
    return f"msg_{uuid.uuid4().hex}"


def enqueue(connection: Connection, channel: ChannelSettings, notice: Notice, now: float) -> None:
    row = {
        "message_id": new_message_id(),
        "channel": channel.name,
        "incident_id": notice["data"].get("incident"),
        # JSON has no infinity, and PostgreSQL would refuse the whole pass for one.
        "notice": json.loads(json.dumps(notice), parse_constant=lambda _: None),
        "queued_at": now,
        "tries": 0,
    }
    connection.execute(insert(outbox), [row | {"recipient": recipient} for recipient in channel.recipients()])


def channels_told(connection: Connection, incident: int | None) -> set[str]:
    return set(
        connection.scalars(select(outbox.c.channel).where(outbox.c.incident_id == incident).distinct())
    )


def waiting_lanes(connection: Connection) -> list[Lane]:
    query = select(outbox.c.channel, outbox.c.recipient).where(_UNSENT).distinct()
    return [(channel, recipient) for channel, recipient in connection.execute(query)]


def unsent(connection: Connection, channel: str, recipient: str) -> Sequence[Row[Any]]:
    query = select(outbox).where(_UNSENT, outbox.c.channel == channel, outbox.c.recipient == recipient)
    return connection.execute(query.order_by(outbox.c.id)).all()


def readdress(connection: Connection, channel: ChannelSettings, former: str) -> None:
    """Hand the notices that wait for a recipient who was taken off to those who were not sent them."""
    for row in unsent(connection, channel.name, former):
        has_it = set(connection.scalars(select(outbox.c.recipient).filter_by(message_id=row.message_id)))
        copy = {key: value for key, value in row._asdict().items() if key != "id"}
        connection.execute(delete(outbox).where(outbox.c.id == row.id))
        for number, recipient in enumerate(sorted(set(channel.recipients()) - has_it)):
            place = {} if number else {"id": row.id}  # a mended address keeps its place in the queue
            fresh = {"recipient": recipient, "tries": 0, "error": None}
            connection.execute(insert(outbox), copy | place | fresh)


def mark_sent(connection: Connection, row: int, now: float) -> None:
    connection.execute(update(outbox).where(outbox.c.id == row).values(sent_at=now, error=None))
    # Nothing reads a sent report or digest again, and they are large. The row stays, for its id.
    about_no_incident = (outbox.c.id == row) & outbox.c.incident_id.is_(None)
    connection.execute(update(outbox).where(about_no_incident).values(notice={}))


def mark_failed(connection: Connection, row: int, error: str) -> None:
    values = {"tries": outbox.c.tries + 1, "error": storable_text(error)}
    connection.execute(update(outbox).where(outbox.c.id == row).values(values))


def send_again(connection: Connection, channel: str, every: float, now: float) -> None:
    """Queue the latest notice of each open incident once more, for a receiver that forgets."""
    latest = (
        select(func.max(outbox.c.id))
        .join(incidents)
        .where(outbox.c.channel == channel, incidents.c.live, incidents.c.closed_at.is_(None))
        .group_by(outbox.c.incident_id)
    )
    stale = update(outbox).where(outbox.c.id.in_(latest), outbox.c.sent_at < now - every)
    connection.execute(stale.values(sent_at=None, tries=0, queued_at=now))


def backlogs(connection: Connection) -> list[Backlog]:
    columns = outbox.c.channel, func.count(), func.min(outbox.c.queued_at), func.max(outbox.c.error)
    return [
        Backlog(*row)
        for row in connection.execute(select(*columns).where(_UNSENT).group_by(outbox.c.channel))
    ]


def deliveries_of(connection: Connection, incident: int) -> Sequence[Row[Any]]:
    return connection.execute(
        select(outbox).where(outbox.c.incident_id == incident).order_by(outbox.c.id)
    ).all()
