"""A site's database to write readings into, and a reader that keeps its cursor as the daemon does."""

import json
from datetime import UTC, datetime

import sqlalchemy as sa

from daemon.sources.database.settings import DatabaseSettings
from daemon.sources.database.source import DatabaseSource

NOW = datetime(2027, 1, 20, 12, tzinfo=UTC).timestamp()
LONG = {"time": "ts", "instrument": "point", "value": "value"}


def written(instant, spelling="%Y-%m-%d %H:%M:%S", zone=UTC):
    return datetime.fromtimestamp(instant, zone).strftime(spelling)


class SiteDatabase:
    def __init__(self, url):
        self.url = url
        self.engine = sa.create_engine(url, isolation_level="AUTOCOMMIT")
        self.kind = self.engine.dialect.name
        if self.kind == "sqlite":  # or each row would wait for the disk
            sa.event.listen(self.engine, "connect", lambda raw, _: raw.execute("PRAGMA synchronous = OFF"))
        self.native_time = "TIMESTAMP" if self.kind == "postgresql" else "DATETIME"
        self.serial = {"sqlite": "INTEGER", "postgresql": "SERIAL", "mysql": "INT AUTO_INCREMENT"}[self.kind]

    def run(self, statement, rows=None):
        with self.engine.connect() as connection:
            result = connection.execute(sa.text(statement), rows)
            return result.all() if result.returns_rows else None

    def create(self, time=None, value="DOUBLE PRECISION", more=""):
        self.run(
            f"CREATE TABLE readings (id {self.serial} PRIMARY KEY, ts {time or self.native_time} NULL,"
            f" point VARCHAR(20), value {value}{more})"
        )
        self.run("CREATE INDEX by_time ON readings (ts)")

    def add(self, *rows):
        marks = "?, ?, ?" if self.kind == "sqlite" else "%s, %s, %s"
        with self.engine.connect() as connection:
            connection.exec_driver_sql(
                f"INSERT INTO readings (ts, point, value) VALUES ({marks})", list(rows)
            )

    def reader(self, **settings):
        return Reader(self.url, **settings)


class Reader:
    def __init__(self, url, site_timezone="UTC", **settings):
        table = {} if "query" in settings else {"table": "readings"}
        settings = DatabaseSettings(name="scada", url=url, **{**table, "columns": LONG, **settings})
        self.source = DatabaseSource(settings, site_timezone)
        self.cursor, self.values, self.faults, self.rejects = {}, {}, {}, []

    def poll(self, now=NOW):
        return self.take(self.source.poll(self.cursor, now))

    def sweep(self, now=NOW):
        return self.take(self.source.sweep(self.cursor, now))

    def take(self, batches):
        """Keep the batches, and say how many rows each had."""
        sizes, self.rejects = [], []
        for batch in batches:
            for instrument, time, value, fault in batch.rows.itertuples(index=False):
                self.values[instrument, time], self.faults[instrument, time] = value, fault
            self.rejects += batch.rejects
            self.cursor = json.loads(json.dumps(self.cursor | batch.cursor, allow_nan=False))
            sizes.append(len(batch.rows))
        return sizes
