"""A whole site on a fake clock: a real source, store and webhook receiver around the real monitor."""

import sqlite3
from concurrent.futures import Future
from contextlib import ExitStack, closing
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from daemon.cli.main import app
from daemon.config.loading import load_config
from daemon.monitor import Monitor
from daemon.overview import overview_of
from daemon.store.database import open_store
from daemon.store.incidents import open_incidents
from daemon.training.fits import fit
from models import simulator
from models.durations import DAY

LIMITS = "limits = { yellow = [-10, 10], orange = [-20, 20], red = [-30, 30] }"
LOADS = '[loads]\nlevel = "RWL"\ntemperature = "AIR"'
QUICK_MODELS = 'reference = "hstt"\nmodel = "last-value"'


class InlineWorkers:
    """Fits in this process, since starting workers takes longer than most tests."""

    count = 1

    def submit(self, task):
        future = Future()
        try:
            future.set_result(fit(task))
        except Exception as error:
            future.set_exception(error)
        return future

    def release(self):
        pass


class Site:
    def __init__(self, folder, receiver, store_url="sqlite:///crestwatch.db"):
        self.folder, self.receiver, self.store_url = folder, receiver, store_url
        self.now = simulator.START
        self.config_path = folder / "config.toml"
        self.workers = InlineWorkers()
        self._running, self._heard = ExitStack(), 0
        self.sql("CREATE TABLE readings (ts TEXT, point TEXT, value)")
        self.sql("CREATE INDEX by_time ON readings (ts)")

    def configure(self, instrument=LIMITS, more="", channel="", pattern="P*", site=""):
        """`instrument` and `channel` are keys of the one entry of each; `more` is further sections."""
        self.config_path.write_text(f"""
            [site]
            name = "Test valley"
            {site}
            [store]
            url = "{self.store_url}"
            [[sources]]
            name = "scada"
            url = "sqlite:///site.db"
            table = "readings"
            columns = {{ time = "ts", instrument = "point", value = "value" }}
            [[channels]]
            name = "hook"
            kind = "webhook"
            url = "{self.receiver.url}"
            {channel}
            [[instruments]]
            id = "{pattern}"
            unit = "mm"
            {instrument}
            {more}
        """)
        return self.restart()

    def restart(self):
        """Nothing survives but the store."""
        self.stop()
        self.config = load_config(self.config_path)
        self.store = self._running.enter_context(open_store(self.config, create=True))
        monitor = Monitor(self.config, self.store, lambda: self.now, workers=self.workers)
        self.monitor = self._running.enter_context(closing(monitor))
        return self

    def stop(self):
        self._running.close()

    def sql(self, statement, rows=((),)):
        with closing(sqlite3.connect(self.folder / "site.db")) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.executemany(statement, rows)

    def put(self, name, times, values):
        rows = [(stamp(time), name, value) for time, value in zip(times, values, strict=True)]
        self.sql("INSERT INTO readings VALUES (?, ?, ?)", rows)

    def history(self, name="P1", values=(0.0, 0.2, -0.1, 0.1, -0.2) * 4, pace=DAY):
        """Readings that end now."""
        self.put(name, [self.now - pace * back for back in reversed(range(len(values)))], values)
        return self

    def read(self, *values, name="P1", pace=DAY):
        """A poll after each reading. Gives what the receiver heard."""
        for value in values:
            self.now += pace
            for each, own in (value if isinstance(value, dict) else {name: value}).items():
                self.put(each, [self.now], [own])
            self.cycle()
        return self.heard()

    def play(self, series, until, every=DAY, train=False):
        """Let simulated `series`, by name, arrive up to a time. Gives what the receiver heard."""
        while self.now < until:
            start, self.now = self.now, min(self.now + every, until)
            for name, readings in series.items():
                due = readings.through(self.now).since(start + 0.001)
                self.put(name, due.times.tolist(), due.values.tolist())
            self.cycle(train)
        return self.heard()

    def cycle(self, train=False):
        for poller in self.monitor.pollers:
            if self.monitor.poll_and_assess(poller):
                self.monitor.assess()
        if train:
            self.monitor.train()
        self.monitor.keep_house()
        self.monitor.courier.wait()
        self.monitor.courier.dispatch()
        self.monitor.courier.wait()
        return self

    def wait(self, span):
        self.now += span
        return self.cycle().heard()

    def heard(self):
        """The type, subject and level of each notice since the last call. `notices` has them whole."""
        self.notices, self._heard = self.receiver.notices[self._heard :], len(self.receiver.notices)
        return [
            (
                each["type"].removeprefix("incident."),
                each["data"].get("instrument"),
                each["data"].get("level"),
            )
            for each in self.notices
        ]

    @property
    def last(self):
        return self.receiver.notices[-1]["data"]

    def incidents(self):
        with self.store.read() as connection:
            return open_incidents(connection)

    def view(self, name="P1"):
        with self.store.read() as connection:
            overview = overview_of(connection, self.config, self.now)
        return next(view for view in overview.instruments if view.name == name)

    def command(self, *words):
        """Run a verb at the site's time. Gives its output, and raises its error."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("time.time", lambda: self.now)
            arguments = [*map(str, words), "--config", str(self.config_path)]
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output


def stamp(time):
    return datetime.fromtimestamp(time, UTC).replace(tzinfo=None).isoformat(" ")


def simulated_dam(names=("P1",), years=5.0, seed=0, **gauge):
    """Series by name, for `Site.play`, with the loads that `LOADS` names."""
    loads = simulator.weather(years, seed=seed)
    series = {"RWL": loads.level, "AIR": loads.temperature}
    for number, name in enumerate(names):
        series[name] = simulator.dam_gauge(loads, seed=seed + number, **{"gaps": 0, **gauge}).record.readings
    return series


@pytest.fixture
def site(tmp_path, webhook_receiver):
    made = Site(tmp_path, webhook_receiver)
    yield made
    made.stop()
