"""Kills the daemon again and again while readings flow and the receiver comes and goes.

    python benchmarks/soak.py [--kills 200] [--seed 0] [--store URL]

The store is a new SQLite file, or the empty PostgreSQL database that --store names. Each life is the real
`crestwatch run`, forked from a process that has done the imports. The exit status is 1 if anything was lost.
"""

import argparse
import json
import multiprocessing
import os
import random
import socket
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from daemon.cli.run import run
from daemon.cli.site import open_site
from daemon.cycle.assessor import Assessor
from daemon.cycle.courier import Courier
from daemon.cycle.ingest import Poller
from daemon.store.incidents import incidents_between

STEPS = {"poll": (Poller, "poll"), "assessment": (Assessor, "run_pass"), "send": (Courier, "_send")}
GAUGES = [f"P{number}" for number in range(12)]
PACE = 0.25
FIRST_BREACH = 1000.0  # each breach has a value of its own, by which its notice is known
CONFIG = """
store.url = "{store}"
http.listen = "127.0.0.1:{pages}"
schedule.poll = "0.2s"
channels = [{{ name = "hook", kind = "webhook", url = "http://127.0.0.1:{hook}/" }}]
instruments = [{{ id = "P*", model = "last-value", limits = {{ orange = [-20, 20] }} }}]
training.workers = 1
[[sources]]
name = "scada"
url = "sqlite:///site.db"
table = "readings"
columns = {{ time = "ts", instrument = "point", value = "value" }}
"""
Row = tuple[str, float, float]


@dataclass
class Evidence:
    written: list[Row]
    breaches: dict[float, str]
    requests: list[tuple[str, dict[str, Any], bool]]
    """The id, the body, and whether it was accepted."""
    stored: list[Row]
    corrections: int
    incidents: list[str]
    """The subject of each structural incident."""
    queued: set[str]
    landings: Counter[str]

    def accepted(self) -> list[dict[str, Any]]:
        return list({id_: body for id_, body, accepted in self.requests if accepted}.values())

    def failures(self) -> list[str]:
        story: dict[int, list[dict[str, Any]]] = {}
        for notice in self.accepted():
            story.setdefault(notice["data"].get("incident"), []).append(notice)
        told = Counter(
            (own[0]["data"].get("observed"), own[0]["data"].get("instrument")) for own in story.values()
        )
        ids = {id_ for id_, _, _ in self.requests}
        bodies = {json.dumps(body) for _, body, _ in self.requests}
        pairs = {(id_, json.dumps(body)) for id_, body, _ in self.requests}
        checks = {
            "every reading is stored once": sorted(self.stored) == sorted(self.written)
            and not self.corrections,
            "every breach is one incident": Counter(self.incidents) == Counter(self.breaches.values()),
            "every breach is told, and nothing else": told == Counter(self.breaches.items()),
            "every notice arrives": self.queued == {id_ for id_, _, accepted in self.requests if accepted},
            "every incident opens and then resolves": all(
                [notice["type"] for notice in own] == ["incident.opened", "incident.resolved"]
                for own in story.values()
            ),
            "a repeat carries the same id": len(ids) == len(bodies) == len(pairs),
        }
        return [promise for promise, kept in checks.items() if not kept]


class Receiver:
    """It takes a notice and only then answers, slowly, so that a kill can fall between the two."""

    def __init__(self) -> None:
        self.requests: list[tuple[str, dict[str, Any], bool]] = []
        self.port, self._status = 0, 200
        self._server: ThreadingHTTPServer | None = None
        self.become("up")

    def become(self, state: str) -> None:
        receiver, self._status = self, 503 if state == "refusing" else 200

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                with suppress(OSError, ValueError, TypeError):  # the sender was killed
                    body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                    status = receiver._status
                    receiver.requests.append((self.headers["webhook-id"], body, status == 200))
                    time.sleep(0.02)
                    self.send_response_only(status)
                    self.end_headers()

        if state == "gone" and self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
        elif state != "gone" and not self._server:
            self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
            self.port = self._server.server_port
            threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def resolved(self) -> Counter[str]:
        ends = {
            id_: body for id_, body, ok in list(self.requests) if ok and body["type"].endswith("resolved")
        }
        return Counter(body["data"]["instrument"] for body in ends.values())


class Logger(threading.Thread):
    """Writes a reading of each gauge at each pace, one in ten of them late, and now and then a breach."""

    def __init__(self, path: Path, receiver: Receiver, chance: random.Random) -> None:
        super().__init__(daemon=True)
        self._path, self._receiver, self._chance = path, receiver, chance
        self.written: list[Row] = []
        self.breaches: dict[float, str] = {}
        self.calm, self.done = threading.Event(), threading.Event()
        with closing(sqlite3.connect(path)) as database:
            database.executescript(
                "CREATE TABLE readings (point, ts REAL, value); CREATE INDEX t ON readings (ts)"
            )
        now = round(time.time())
        self._write([(name, now - PACE * n, self._usual()) for n in range(1, 121) for name in GAUGES])

    def run(self) -> None:
        to_come: dict[str, list[float]] = {name: [] for name in GAUGES}
        late: list[Row] = []
        while not self.done.wait(PACE):
            now, rows, late = round(time.time(), 3), late, []
            # Two breaches that one poll finds are rightly one incident, so each waits for the last to end.
            busy = Counter(self.breaches.values()) - self._receiver.resolved()
            for name in GAUGES:
                if not (self.calm.is_set() or busy[name] or to_come[name]) and self._chance.random() < 0.1:
                    self.breaches[value := FIRST_BREACH + len(self.breaches)] = name
                    to_come[name] = [value] * self._chance.randint(1, 4)
                row = (name, now, to_come[name].pop() if to_come[name] else self._usual())
                (late if row[2] < FIRST_BREACH and self._chance.random() < 0.1 else rows).append(row)
            self._write(rows)
        self._write(late)

    def _usual(self) -> float:
        return self._chance.gauss(0, 1)

    def _write(self, rows: list[Row]) -> None:
        with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
            database.executemany("INSERT INTO readings VALUES (?, ?, ?)", rows)
        self.written += rows


def live(config: Path, inside: Any, once: bool = False) -> None:
    """The daemon. `inside` counts its threads in each step, and last the steps that have ended."""
    log = os.open(config.with_name("log"), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.dup2(log, 2)
    counting = threading.Lock()

    def counted(place: int, step: Callable[..., object]) -> Callable[..., object]:
        def call(*arguments: object) -> object:
            with counting:
                inside[place] += 1
            try:
                return step(*arguments)
            finally:
                with counting:
                    inside[place] -= 1
                    inside[-1] += 1

        return call

    for place, (owner, name) in enumerate(STEPS.values()):
        setattr(owner, name, counted(place, getattr(owner, name)))
    run(config, once)


def wait_for(condition: Callable[[], object], seconds: float, every: float = 0.001) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(every)


def soak(folder: Path, kills: int, seed: int = 0, store: str = "sqlite:///crestwatch.db") -> Evidence:
    chance, receiver, config = random.Random(seed), Receiver(), folder / "config.toml"
    with socket.create_server(("127.0.0.1", 0)) as spare:
        config.write_text(CONFIG.format(store=store, pages=spare.getsockname()[1], hook=receiver.port))
    logger, landings = Logger(folder / "site.db", receiver, random.Random(seed + 1)), Counter[str]()
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(
        ["daemon.service", "daemon.startup", "daemon.cli.main", "models.plain.last_value"]
    )

    def born(once: bool = False) -> tuple[Any, Any]:
        inside = forks.RawArray("i", len(STEPS) + 1)
        daemon = forks.Process(target=live, args=(config, inside, once))
        daemon.start()
        return daemon, inside

    def kill_at_random(aim: int) -> None:
        """One kill in four falls anywhere, start-up included. The others wait for a step to be under way."""
        daemon, inside = born()
        if aim < len(STEPS):
            wait_for(lambda: inside[-1] > 2, 30)
        time.sleep(chance.uniform(0, 0.6))
        if aim < len(STEPS):
            wait_for(lambda: inside[aim], 1.5)
            time.sleep(chance.uniform(0, 0.015))
        if not daemon.is_alive():
            raise SystemExit(f"The daemon ended by itself:\n{config.with_name('log').read_text()[-2000:]}")
        daemon.kill()
        daemon.join()
        steps = [step for step, threads in zip(STEPS, inside, strict=False) if threads]
        landings.update(steps or ["idle" if inside[-1] else "start-up"])

    born(once=True)[0].join()  # the history, and its models
    logger.start()
    try:
        for number in range(kills):
            receiver.become(chance.choice(["up", "up", "up", "refusing", "gone"]))
            kill_at_random(number % (len(STEPS) + 1))
        receiver.become("up")
        logger.calm.set()
        daemon, _ = born()
        try:
            wait_for(lambda: receiver.resolved().total() >= len(logger.breaches), 60, 0.1)
            logger.done.set()
            logger.join()
        finally:
            daemon.terminate()
            daemon.join()
        born(once=True)[0].join()
    finally:
        logger.done.set()
        receiver.become("gone")
    with open_site(config) as (_, opened), opened.read() as connection:
        ask = connection.exec_driver_sql
        return Evidence(
            logger.written,
            logger.breaches,
            receiver.requests,
            [
                tuple(row)
                for row in ask("SELECT name, time, value FROM readings JOIN series ON id = series_id")
            ],
            ask("SELECT count(*) FROM corrections").scalar_one(),
            [i.subject for i in incidents_between(connection, 0, time.time()) if i.category == "structure"],
            set(ask("SELECT message_id FROM outbox").scalars()),
            landings,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--store", default="sqlite:///crestwatch.db")
    with tempfile.TemporaryDirectory() as folder:
        found = soak(Path(folder), **vars(parser.parse_args()))
    repeats = sum(accepted for _, _, accepted in found.requests) - len(found.accepted())
    print("kills during:", ", ".join(f"{step} {count}" for step, count in sorted(found.landings.items())))
    print(f"readings: {len(found.written)} written, {len(found.stored)} stored")
    print(f"breaches: {len(found.breaches)} injected, {len(found.incidents)} incidents")
    print(f"notices: {len(found.queued)} queued, {len(found.accepted())} arrived, {repeats} repeats")
    if failures := found.failures():
        sys.exit("NOT TRUE: " + "; ".join(failures))
    print("Nothing was lost or doubled.")


if __name__ == "__main__":
    main()
