"""A simulated fleet for `scale.py`: its source database, its config and its fitted models."""

import json
import sqlite3
import time
from contextlib import closing
from dataclasses import replace

import numpy as np

from daemon.config.loading import load_config
from daemon.config.roster import roster_of
from daemon.store.jobs import Job, put_job
from daemon.store.models import ROLES, ModelRow, add_model
from daemon.store.series import all_series
from daemon.training.fits import Task, fit
from daemon.training.recipes import Recipes
from models import simulator
from models.durations import DAY, YEAR
from models.record import Record

DAILY, HOURLY = DAY, DAY / 24
KINDS = 10
"""Instruments are copies of this many simulated gauges, one of them on a slope, so that few need fitting."""


class Fleet:
    def __init__(self, folder, count, years, pace, store_url, hook=None, **sections):
        self.path, self.pace = folder / "site.db", pace
        self.now = time.time() // pace * pace
        start = self.now - years * YEAR // pace * pace
        self.loads = simulator.weather(years + 400 * pace / YEAR, start=start, pace=pace)
        makers = [simulator.slope_gauge] + [simulator.dam_gauge] * (KINDS - 1)
        self.gauges = [
            make(self.loads, seed=k, pace=pace, gaps=0, jitter=0).record for k, make in enumerate(makers)
        ]
        self.names = [f"{'DS'[number % KINDS == 0]}{number:04}" for number in range(count)]
        limits = {"limits": {"red": [-5000, 5000]}, "rate_limits": {"red": 500}}
        source = {"name": "scada", "url": "sqlite:///site.db", "table": "readings"}
        table = {
            "store": {"url": store_url},
            "sources": [source | {"columns": {"time": "ts", "instrument": "point", "value": "value"}}],
            "loads": {"level": "RWL", "temperature": "AIR", "rainfall": "RAIN"},
            "instruments": [{"id": "D*", **limits}, {"id": "S*", "structure": "slope", **limits}],
            "channels": [{"name": "hook", "kind": "webhook", "url": hook, "min_level": "red"}]
            if hook
            else [],
        }
        lines = [f"{key} = {_toml(value)}\n" for key, value in (table | sections).items()]
        (folder / "config.toml").write_text("".join(lines))
        self.config = load_config(folder / "config.toml")
        with closing(sqlite3.connect(self.path)) as database, database:
            database.execute("CREATE TABLE readings (ts TEXT, point TEXT, value REAL)")
            database.executemany("INSERT INTO readings VALUES (?, ?, ?)", self._rows(start, self.now))
            database.execute("CREATE INDEX by_time ON readings (ts)")

    def step(self, breach=None):
        """One new reading on each instrument. Gives its time as the source spells it."""
        self.now += self.pace
        rows = [
            (ts, name, 9999.0 if name == breach else value)
            for ts, name, value in self._rows(self.now, self.now)
        ]
        with closing(sqlite3.connect(self.path)) as database, database:
            database.executemany("INSERT INTO readings VALUES (?, ?, ?)", rows)
        return rows[0][0]

    def install_models(self, store):
        with store.read() as connection:
            series = all_series(connection)
        instruments, fits = roster_of(self.config, series).instruments, {}
        with store.write() as connection:
            for number, name in enumerate(self.names):
                recipes, gauge = Recipes(instruments[name]), self.gauges[number % KINDS]
                for role in ROLES:
                    if (number % KINDS, role) not in fits:
                        record = Record(gauge.readings.through(self.now), self.loads, gauge.structure)
                        fits[number % KINDS, role] = fit(Task(role, instruments[name], record))
                    made = fits[number % KINDS, role]
                    period = made.learned_from, made.learned_to, self.now, self.now
                    recipe = recipes.of(role, {}, made.learned_to)
                    add_model(
                        connection,
                        ModelRow(series[name].id, role, "in force", recipe, *period, True, made.summary),
                        made.data,
                    )
                    put_job(
                        connection, replace(Job(role, name), state={"tuned_at": self.now}).succeeded(self.now)
                    )

    def _rows(self, start, end):
        loads = {"RWL": self.loads.level, "AIR": self.loads.temperature, "RAIN": self.loads.rainfall}
        columns = [
            series.since(start).through(end)
            for series in (*loads.values(), *(g.readings for g in self.gauges))
        ]
        stamps = np.datetime_as_string(columns[0].times.astype("datetime64[s]")).tolist()
        picks = [(name, k) for k, name in enumerate(loads)] + [
            (n, 3 + k % KINDS) for k, n in enumerate(self.names)
        ]
        for stamp, values in zip(
            stamps, np.column_stack([c.values for c in columns]).round(4).tolist(), strict=True
        ):
            for name, column in picks:
                yield stamp, name, values[column]


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)
