"""A simulated fleet for `scale.py`: its source database, its config and its fitted models."""

import json
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from itertools import repeat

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

DAILY, HOURLY = DAY, DAY / 24
KINDS = 10
"""Instruments are copies of this many simulated gauges, one of them on a slope, so that few need fitting.

Each copy is stored, loaded and assessed by itself, so the daemon gains nothing from their being equal.
"""
FITS = {}
"""Sites with the same history share their fits."""


class Fleet:
    """An `uneven` one has histories of many lengths, each with gaps of its own."""

    def __init__(self, folder, count, years, pace, store_url, hook=None, uneven=False, **sections):
        self.path, self.pace = folder / "site.db", pace
        self.now = time.time() // pace * pace
        start = self.now - years * YEAR // pace * pace
        self.loads = simulator.weather(years + 400 * pace / YEAR, start=start, pace=pace)
        makers = [simulator.slope_gauge] + [simulator.dam_gauge] * (KINDS - 1)
        self.gauges = [
            make(self.loads, seed=k, pace=pace, gaps=0, jitter=0).record for k, make in enumerate(makers)
        ]
        shares = np.linspace(1, 0.25 if uneven else 1, KINDS)
        self.gauges = [
            g[int((1 - s) * years * YEAR / pace) :] for g, s in zip(self.gauges, shares, strict=True)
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
            self._write(database, start, self.now, lost=0.02 * uneven)
            database.execute("CREATE INDEX by_time ON readings (ts)")

    def step(self, breach=None):
        """One new reading on each instrument. Gives its time as the source spells it."""
        self.now += self.pace
        with closing(sqlite3.connect(self.path)) as database, database:
            self._write(database, self.now, self.now)
            (stamp,) = database.execute("SELECT max(ts) FROM readings").fetchone()
            database.execute("UPDATE readings SET value = 9999 WHERE ts = ? AND point = ?", (stamp, breach))
        return stamp

    def install_models(self, store):
        with store.read() as connection:
            series = all_series(connection)
        instruments = roster_of(self.config, series).instruments
        with store.write() as connection:
            for number, name in enumerate(self.names):
                recipes = Recipes(instruments[name])
                for role in ROLES:
                    made = self._fitted(role, instruments[name], self.gauges[number % KINDS], number % KINDS)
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

    def _fitted(self, role, instrument, gauge, kind):
        # A reference is frozen, and the rules have more to do once it has some time behind it.
        age = min(2 * YEAR, (self.now - gauge.readings.times[0]) / 3) if role == "reference" else 0
        until = self.now - age
        key = (kind, role, self.pace, gauge.readings.times[0], self.loads.level.times[0], until)
        if key not in FITS:
            FITS[key] = fit(Task(role, instrument, replace(gauge, readings=gauge.readings.through(until))))
        return FITS[key]

    def _write(self, database, start, end, lost=0.0):
        """In order of time, as a site's own system would. SQLite makes the copies."""
        loads = {"RWL": self.loads.level, "AIR": self.loads.temperature, "RAIN": self.loads.rainfall}
        originals = loads | {str(kind): gauge.readings for kind, gauge in enumerate(self.gauges)}
        rows = []
        for original, series in originals.items():
            own = series.since(start).through(end)
            stamps = np.datetime_as_string(own.times.astype("datetime64[s]")).tolist()
            rows += zip(stamps, repeat(original), own.values.round(4).tolist())
        copies = [(name, name) for name in loads] + [
            (str(n % KINDS), name) for n, name in enumerate(self.names)
        ]
        database.execute("CREATE TEMP TABLE originals (ts, original, value, PRIMARY KEY (ts, original))")
        database.execute("CREATE TEMP TABLE copies (original, point)")
        database.executemany("INSERT INTO originals VALUES (?, ?, ?)", rows)
        database.executemany("INSERT INTO copies VALUES (?, ?)", copies)
        database.execute(
            "INSERT INTO readings SELECT ts, point, value "
            "FROM (SELECT DISTINCT ts FROM originals ORDER BY ts) "
            "CROSS JOIN copies CROSS JOIN originals USING (ts, original) "
            "WHERE point = original OR (originals.rowid * 7919 + copies.rowid) * 104729 % 1009 >= ?",
            [1009 * lost],
        )


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)
