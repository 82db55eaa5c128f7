"""Rows that were set aside, each kept once however often it is read."""

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import Connection, func, insert, select

from daemon.store.database import storable_text
from daemon.store.schema import rejects

if TYPE_CHECKING:
    from daemon.sources.interface import Reject

_CHUNK = 500


class SetAside(NamedTuple):
    """A source's rows in one period, with the newest as an example."""

    source: str
    rows: int
    since: float
    place: str
    reason: str


def put_rejects(connection: Connection, found: Sequence["Reject"], source: str, now: float) -> None:
    for start in range(0, len(found), _CHUNK):
        rows = {}
        for reject in found[start : start + _CHUNK]:
            texts = {"place": reject.where, "content": reject.content, "reason": reject.reason}
            texts = {key: storable_text(text) for key, text in texts.items()}
            digest = hashlib.sha256(repr((source, texts)).encode()).hexdigest()[:32]
            rows[digest] = {"digest": digest, "source": source, "seen_at": now, **texts}
        known = set(connection.scalars(select(rejects.c.digest).where(rejects.c.digest.in_(rows))))
        if new := [row for digest, row in rows.items() if digest not in known]:
            connection.execute(insert(rejects), new)


def rejects_between(connection: Connection, start: float, end: float) -> list[SetAside]:
    """For each source that had rows set aside in the period."""
    within = rejects.c.seen_at.between(start, end)
    totals = select(rejects.c.source, func.count(), func.min(rejects.c.seen_at)).where(within)
    newest = (
        select(rejects.c.place, rejects.c.reason).where(within).order_by(rejects.c.seen_at.desc()).limit(1)
    )
    return [
        SetAside(source, rows, since, *connection.execute(newest.where(rejects.c.source == source)).one())
        for source, rows, since in connection.execute(totals.group_by(rejects.c.source)).all()
    ]
