"""The tables. Instants are seconds since 1970 UTC, because SQL's own types lose zones and compare as text."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

REVISION = "0001"
"""The newest migration. A test holds these tables to what the migrations build."""

metadata = MetaData()

series = Table(
    "series",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("source", Text, nullable=False),
    Column("first_time", Double),
    Column("last_time", Double),
    # The earliest row that changed since the last assessment, and a count that tells whether more did.
    Column("changed_from", Double),
    Column("revision", Integer, nullable=False),
)

readings = Table(
    "readings",
    metadata,
    Column("series_id", Integer, primary_key=True),
    Column("time", Double, primary_key=True),
    Column("value", Double),
    Column("fault", Text),
    sqlite_with_rowid=False,
)

corrections = Table(
    "corrections",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("series_id", Integer, ForeignKey("series.id"), nullable=False, index=True),
    Column("time", Double, nullable=False),
    Column("old_value", Double),
    Column("old_fault", Text),
    Column("replaced_at", Double, nullable=False),
)

rejects = Table(
    "rejects",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("source", Text, nullable=False),
    Column("place", Text, nullable=False),
    Column("content", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("seen_at", Double, nullable=False, index=True),
)

declarations = Table(
    "declarations",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("series_id", Integer, ForeignKey("series.id"), nullable=False),
    Column("kind", Text, nullable=False),
    Column("start", Double, nullable=False),
    Column("end", Double),
    Column("step", Double, nullable=False),
    Column("who", Text, nullable=False),
    Column("why", Text, nullable=False),
    Column("declared_at", Double, nullable=False),
    Column("withdrawn", Text),
)

models = Table(
    "models",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("series_id", Integer, ForeignKey("series.id"), nullable=False),
    Column("role", Text, nullable=False),
    Column("standing", Text, nullable=False),
    Column("recipe", Text, nullable=False),
    Column("learned_from", Double, nullable=False),
    Column("learned_to", Double, nullable=False),
    Column("fitted_at", Double, nullable=False),
    Column("tuned_at", Double, nullable=False),
    Column("accepted", Boolean, nullable=False),
    Column("summary", JSON, nullable=False),
    Column("history", JSON, nullable=False),
    Column("data", LargeBinary),
    Index("ix_models_standing", "standing", "series_id"),
    Index("ix_models_series", "series_id", "role"),
)

statuses = Table(
    "statuses",
    metadata,
    Column("series_id", Integer, ForeignKey("series.id"), primary_key=True),
    Column("status", Text, nullable=False),
)

# The level of each reading that was above normal, so that assessing it again raises no second alarm.
breaches = Table(
    "breaches",
    metadata,
    Column("series_id", Integer, primary_key=True),
    Column("time", Double, primary_key=True),
    Column("level", Integer, nullable=False),
    sqlite_with_rowid=False,
)

incidents = Table(
    "incidents",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("subject", Text, nullable=False, index=True),
    Column("live", Boolean, nullable=False, index=True),
    Column("opened_at", Double, nullable=False),
    Column("closed_at", Double),
    Column("state", Text, nullable=False),
)

events = Table(
    "events",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("incident_id", Integer, ForeignKey("incidents.id"), nullable=False, index=True),
    Column("time", Double, nullable=False),
    Column("change", Text, nullable=False),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("message_id", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("recipient", Text, nullable=False),
    Column("incident_id", Integer, ForeignKey("incidents.id"), index=True),
    Column("notice", JSON, nullable=False),
    Column("queued_at", Double, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("error", Text),
    Column("sent_at", Double, index=True),
)

jobs = Table(
    "jobs",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("tried_at", Double),
    Column("succeeded_at", Double),
    Column("failures", Integer, nullable=False),
    Column("error", Text),
    Column("state", JSON, nullable=False),
)
