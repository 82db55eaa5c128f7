"""Rows that were set aside, each kept once however often it is read."""

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Row, insert, select

from daemon.store.database import storable_text
from daemon.store.schema import rejects

if TYPE_CHECKING:
    from daemon.sources.interface import Reject

_CHUNK = 500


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


def rejects_since(connection: Connection, since: float, most: int = 1000) -> Sequence[Row[Any]]:
    """Newest first."""
    query = select(rejects).where(rejects.c.seen_at >= since).order_by(rejects.c.seen_at.desc())
    return connection.execute(query.limit(most)).all()
