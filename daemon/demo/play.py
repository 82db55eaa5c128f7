"""Run the real daemon on the demo site: its history, then its last months at speed, then live."""

import json
import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from daemon.cli.status import print_overview
from daemon.cli.terminal import progress_bar
from daemon.config.loading import load_config
from daemon.config.schema import Config
from daemon.demo.site import HISTORY_YEARS, STORY, STORY_DAYS, DemoSite
from daemon.logs import start_logging
from daemon.monitor import Monitor
from daemon.overview import overview_of
from daemon.service import serve
from daemon.store.database import Store, open_store
from daemon.store.lock import DaemonLock
from daemon.web import server
from models.durations import DAY


def play(folder: Path, listen: str, once: bool) -> None:
    start_logging(logging.WARNING)
    with _printing_receiver() as hook:
        site = DemoSite(folder, time.time(), listen, hook)
        config = load_config(site.config_path)
        if not once:
            server.listen(
                config.http, "--listen"
            ).close()  # before the training, and before its link is shown
        with open_store(config, create=True) as store, closing(DaemonLock(store)) as lock:
            lock.hold()
            _catch_up(site, config, store)
            with store.read() as connection:
                print("\nThis is what `crestwatch status --brief` shows now.\n")
                print_overview(overview_of(connection, config, time.time()), config, brief=True)
            if not once:
                _go_live(site, config, store, lock)


def _catch_up(site: DemoSite, config: Config, store: Store) -> None:
    today = time.time()
    now = today - STORY_DAYS * DAY
    print(
        f"A simulated dam and slope, with {HISTORY_YEARS} years of readings. Training...",
        flush=True,
    )
    with closing(Monitor(config, store, lambda: now)) as monitor:
        site.feed(now)
        with progress_bar() as bar:
            step = bar.add_task("Training", total=None)
            monitor.run_once(lambda done, due: bar.update(step, completed=done, total=due))
        print(f"\nIn the last {STORY_DAYS} days:\n{STORY}")
        print("\nThe daemon is told none of that. Its webhook receives:\n")
        for days_left in reversed(range(STORY_DAYS)):
            now = today - days_left * DAY
            site.feed(now)
            monitor.poll(monitor.pollers[0])
            monitor.assess()
            monitor.courier.wait()


def _go_live(site: DemoSite, config: Config, store: Store, lock: DaemonLock) -> None:
    def feed() -> None:
        while not stopped.wait(config.schedule.poll):
            site.feed(time.time())

    stopped = threading.Event()
    threading.Thread(target=feed, daemon=True).start()
    link = config.http.link(f"/#name=demo&token={site.token}")
    print(f"\nThe daemon is now running. Ctrl-C stops it.\n  Open {link}")
    # As it was called, since `make demo` puts no command on the PATH.
    print(f"  Try  {sys.argv[0]} explain 1 --config {site.config_path}", flush=True)
    try:
        serve(config, store, lock)
    finally:
        stopped.set()


class _Printer(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        notice = json.loads(self.rfile.read(int(self.headers["content-length"])))
        data, kind = notice["data"], notice["type"].removeprefix("incident.")
        if "incident" in data and kind != "reminder":
            why = data["reasons"][0]["text"] if kind in ("opened", "escalated") else ""
            text = f"{why} {data['note']}".strip()
            print(
                f"{notice['timestamp'][:10]}  {data['instrument']:6} {kind:9} {data['level']:6}  {text}",
                flush=True,
            )
        self.send_response(204)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def _printing_receiver() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), _Printer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
