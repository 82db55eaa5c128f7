"""How the daemon's costs grow with the site. Every figure is a ratio of two timings in the same run.

    python benchmarks/scale.py                      30 to 3,000 instruments, on SQLite
    .ci/servers python benchmarks/scale.py          and on PostgreSQL
    python benchmarks/scale.py --most 300           a shorter run

Each site is measured in a process of its own. Times are by the wall clock, so leave the machine alone.
"""

import argparse
import multiprocessing
import os
import resource
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from fastapi.testclient import TestClient
from fleet import DAILY, FITS, HOURLY, Fleet
from sqlalchemy import create_engine, make_url

from alerts.levels import Level
from daemon.cycle.round import Urgency
from daemon.monitor import Monitor
from daemon.store.database import Store, open_store
from daemon.store.incidents import open_incidents
from daemon.store.statuses import all_statuses
from daemon.web.app import make_app

POLLS, LONG_RUN = 12, 36
"""Every sixth daily poll ends a slot of the test for a ramp, and costs more."""


class Site(NamedTuple):
    count: int
    years: float = 10
    pace: float = DAILY
    uneven: bool = False


SITES = [*map(Site, (30, 300, 1000, 3000)), Site(30, 100), Site(30, 10, HOURLY)]
ON_SQLITE_ONLY = [Site(300, 1.5, HOURLY), Site(1000, uneven=True)]
REQUESTS = [
    *("/metrics", "/healthz", "/", "/instrument?name=D0001", "/incidents/{}", "/references?name=D0001"),
    *("/api/site", "/api/instrument?name=D0001", "/api/history?name=D0001", "/api/incidents"),
    *("/api/health", "/api/incidents/{}", "/api/references?name=D0001", "/frame"),
]
VERBS = [
    *("--help", "status", "status D0001", "incidents", "explain {}", "acknowledge {}", "check"),
    *(
        "reference show",
        "reference compare D0001",
        "backtest --config config.toml --target D0002 --from {since}",
    ),
    *("replay --config config.toml --target D0002 --from {since}", "report --output report.html"),
    *("comment {} seen", "shelve {} --until 1h", "close {}", "declare list"),
    *("declare rezero D0003 --at {since} --why test", "reference propose D0002"),
    *("reference accept D0002 --why test", "reference rollback D0002 --why test"),
    *("limits --config config.toml --target D0002", "analyze --config config.toml --target D0002"),
    "compare --config config.toml --target D0002 --from {since} --models auto,hstt",
    *("export --instrument D0002 --output one.csv", "import one.csv --dry-run"),
    "backup site.backup",
]


def seconds(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


@contextmanager
def empty_database(engine, folder):
    if engine == "SQLite":
        yield f"sqlite:///{folder}/{uuid.uuid4().hex}.db"
        return
    server = make_url(os.environ["CRESTWATCH_TEST_POSTGRESQL"]).set(drivername="postgresql+psycopg")
    name = f"scale_{uuid.uuid4().hex}"
    with create_engine(server, isolation_level="AUTOCOMMIT").connect() as admin:
        admin.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            yield server.set(database=name).render_as_string(hide_password=False)
        finally:
            admin.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


def bare_copy(source, store, since=""):
    """The peer: the driver's fastest way from the source's rows to a keyed table, and a commit."""
    with closing(sqlite3.connect(source)) as database, store.write() as connection:
        rows = database.execute(
            "SELECT ts, point, value FROM readings" + (" WHERE ts >= ?" if since else ""),
            [since] if since else [],
        )
        target = connection.connection.cursor()
        target.execute(
            "CREATE TABLE IF NOT EXISTS copied (ts TEXT, point TEXT, value FLOAT8, PRIMARY KEY (ts, point))"
        )
        if store.path:
            target.executemany("INSERT INTO copied VALUES (?, ?, ?)", rows)
        else:
            with target.copy("COPY copied FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)


def bare_history(store):
    """A second peer's table. One that serves an instrument's history is keyed by instrument first."""
    with store.write() as connection:
        for sql in (
            "CREATE TABLE kept (point TEXT, ts TEXT, value FLOAT8, PRIMARY KEY (point, ts))"
            + " WITHOUT ROWID" * bool(store.path),
            "INSERT INTO kept SELECT point, ts, value FROM copied ORDER BY point, ts",
        ):
            connection.exec_driver_sql(sql)


def bare_poll(source, store, newest):
    """That peer's poll. As ours does, it reads the last week again in case of late rows."""
    with closing(sqlite3.connect(source)) as database, store.write() as connection:
        since = str(np.datetime64(newest) - np.timedelta64(7, "D"))
        rows = database.execute("SELECT point, ts, value FROM readings WHERE ts >= ?", [since]).fetchall()
        marks = ", ".join(["?" if store.path else "%s"] * 3)
        new = [row for row in rows if row[1] == newest]
        connection.connection.cursor().executemany(f"INSERT INTO kept VALUES ({marks})", new)


@contextmanager
def running(engine, site, **sections):
    with tempfile.TemporaryDirectory() as folder, empty_database(engine, folder) as url:
        fleet = Fleet(Path(folder), *site[:3], url, uneven=site.uneven, **sections)
        with (
            open_store(fleet.config, create=True) as store,
            closing(Monitor(fleet.config, store, lambda: fleet.now)) as monitor,
        ):
            yield fleet, monitor


def poll(monitor):
    monitor.poll(monitor.pollers[0])
    monitor.assess()


def megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def measure_site(engine, site, polls, interfaces):
    with (
        running(engine, site) as (fleet, monitor),
        empty_database(engine, fleet.path.parent) as url,
        closing(Store(url)) as bare,
    ):
        found = {
            "bare load": seconds(bare_copy, fleet.path, bare),
            "load": seconds(monitor.poll, monitor.pollers[0]),
        }
        fleet.install_models(monitor.store)
        found["first look"] = seconds(monitor.assess)
        bare_history(bare)
        timings, memory = [], []
        for _ in range(polls):
            newest = fleet.step()
            peers = [seconds(peer, fleet.path, bare, newest) for peer in (bare_copy, bare_poll)]
            timings.append((seconds(poll, monitor), *peers))
            memory.append(megabytes())
        with monitor.store.read() as connection:
            statuses = all_statuses(connection)
        if not all(statuses[name].measures and statuses[name].forecast for name in fleet.names):
            raise RuntimeError("a model was not applied, so the poll did less than its work")
        ours, *peers = zip(*timings, strict=True)
        found |= {"poll": statistics.mean(ours), "worst poll": max(ours)}
        found["peers"] = [statistics.median(peer) for peer in peers]
        found |= {"memory": memory, "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}
        found["interfaces"] = measure_interfaces(fleet, monitor) if interfaces else {}
        return found | measure_restart(fleet, monitor.store)


def measure_restart(fleet, store):
    """A new reading on each instrument, and no model in memory. The last by name breaks its limit."""
    fleet.step(breach=(last := max(fleet.names)))
    with closing(Monitor(fleet.config, store, lambda: fleet.now)) as monitor:
        started = time.perf_counter()
        monitor.poll(monitor.pollers[0])
        more = True
        while not any((each.subject, each.level) == (last, Level.RED) for each in _open(store)):
            if not more:
                raise RuntimeError("the breach was missed")
            more = monitor.assess(Urgency.OPEN_INCIDENT)  # one pass
        breach = time.perf_counter() - started
        monitor.assess()
        return {"restart breach": breach, "restart": time.perf_counter() - started}


def measure_interfaces(fleet, monitor):
    """Each page and API call in this process, and each verb as a command of its own."""
    fleet.step(breach="D0001")
    poll(monitor)
    number, found = max(incident.id for incident in _open(monitor.store)), {}
    client = TestClient(make_app(fleet.config, monitor.store, lambda: fleet.now), "http://127.0.0.1")
    for path in (each.format(number) for each in REQUESTS):
        timings = [seconds(lambda path=path: client.get(path).raise_for_status()) for _ in range(3)]
        found[path.split("?")[0].replace(str(number), "N")] = statistics.median(timings)
    year_ago = time.strftime("%Y-%m-%d", time.gmtime(fleet.now - 365 * DAILY))
    for verb in VERBS:
        command = [sys.executable, "-m", "daemon", *verb.format(number, since=year_ago).split()]
        run = partial(subprocess.run, command, cwd=fleet.path.parent, check=True, capture_output=True)
        found[verb.split(" --")[0].replace("{}", "N")] = seconds(run)
    return found


def _open(store):
    with store.read() as connection:
        return open_incidents(connection)


def measure_training(workers):
    with running("SQLite", Site(24), training={"workers": workers}) as (_, monitor):
        poll(monitor)
        return seconds(monitor._trainer.train)


def measure_latency():
    """From the start of a poll to the webhook's arrival: idle, and while every model is being fitted."""
    arrived = threading.Event()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(204)
            self.end_headers()
            arrived.set()

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    hook, sections = (
        f"http://127.0.0.1:{server.server_port}/",
        {"notices": {"remind": {}}, "schedule": {"retune": "1d"}},
    )
    with running("SQLite", Site(300), hook=hook, **sections) as (fleet, monitor):
        monitor.poll(monitor.pollers[0])
        fleet.install_models(monitor.store)
        for _ in range(14):  # enough new readings for every forecaster to be due
            fleet.step()
        poll(monitor)

        def breach_to_webhook(name):
            fleet.step(breach=name)
            arrived.clear()
            taken = seconds(lambda: (poll(monitor), arrived.wait(60)))
            fleet.step()
            poll(monitor)
            monitor.courier.wait()
            return taken

        idle = statistics.median(breach_to_webhook(name) for name in fleet.names[1:6])
        training = threading.Thread(target=monitor.train)
        training.start()
        time.sleep(3)
        busy = statistics.median(breach_to_webhook(name) for name in fleet.names[11:16])
        if not training.is_alive():
            raise RuntimeError("training ended before the measurement did")
        monitor.stopping.set()
        training.join()
    return idle, busy


def apart(measure, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        found, fits = pool.submit(_with_fits, FITS, measure, *arguments).result()
    FITS.update(fits)
    return found


def _with_fits(fits, measure, *arguments):
    FITS.update(fits)
    return measure(*arguments), FITS


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--most", type=int, default=3000, help="leave out larger sites")
    most = parser.parse_args().most
    engines = ["SQLite", *(["PostgreSQL"] if "CRESTWATCH_TEST_POSTGRESQL" in os.environ else [])]
    largest = max((site for site in SITES if site.count <= most), key=lambda site: site.count)
    print("| store | instruments | history | first load | ÷ bare | first look | poll (worst) ", end="")
    print("| ÷ bare | ÷ bare poll | restart: breach, all | memory (peak) |\n" + "|---" * 11 + "|")
    interfaces, memory = {}, []
    for engine in engines:
        sites = SITES + ON_SQLITE_ONLY if engine == "SQLite" else SITES
        for site in (each for each in sites if each.count <= most):
            is_largest = (engine, site) == ("SQLite", largest)
            shown = is_largest or (engine, site) == ("SQLite", SITES[0])
            found = apart(measure_site, engine, site, LONG_RUN if is_largest else POLLS, shown)
            interfaces |= {site.count: found["interfaces"]} if shown else {}
            memory = found["memory"] if is_largest else memory
            history = f"{site.years} y {'daily' if site.pace == DAILY else 'hourly'}"
            cells = [
                f"{engine} | {site.count:,} | {history}{', uneven' * site.uneven}",
                f"{found['load']:.1f} s | {found['load'] / found['bare load']:.1f}",
                f"{found['first look']:.1f} s",
                f"{found['poll']:.3f} ({found['worst poll']:.3f}) s",
                *(f"{found['poll'] / peer:.0f}" for peer in found["peers"]),
                f"{found['restart breach']:.1f} s, {found['restart']:.1f} s",
                f"{found['memory'][-1]:.0f} ({found['peak']:.0f}) MB",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\n| seconds for | {' | '.join(map(str, interfaces))} |\n|---|{'---|' * len(interfaces)}")
    for name in interfaces[30]:
        print(f"| `{name}` | {' | '.join(f'{each[name]:.2f}' for each in interfaces.values())} |")
    after = {polls: round(memory[polls - 1]) for polls in range(6, LONG_RUN + 1, 6)}
    print(f"\nMB at {largest.count:,} instruments, by the number of polls made: {after}")
    idle, busy = apart(measure_latency)
    print(f"Breach to webhook at 300 instruments: {idle:.2f} s idle, {busy / idle:.2f} times in training")
    one, two = apart(measure_training, 1), apart(measure_training, 2)
    print(f"Both models of 24 instruments: {one:.1f} s on one worker, {one / two:.2f} times as fast on two")


if __name__ == "__main__":
    main()
