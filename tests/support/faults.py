"""Real faults to put a site through: a small disk, and a PostgreSQL server that can be stopped."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
import sqlalchemy as sa

from daemon.store import schema
from tests.support.process import wait_until
from tests.support.receivers import free_port
from tests.support.site import Site


def turn(site, after=0.0):
    """What the service does in one tick, where a step that fails is noted. Gives what was heard."""
    site.now += after
    monitor = site.monitor
    for poller in monitor.pollers:
        with monitor.minding(f"poll {poller.name}"):
            monitor.poll_and_assess(poller)
    with monitor.minding("watch"):
        monitor.assess()
    monitor.courier.wait()
    with monitor.minding("deliver"):
        monitor.courier.dispatch()
    monitor.courier.wait()
    monitor.outage.tell(site.now)
    return site.heard()


def stored(site, name="P1"):
    """The time and value of each stored row."""
    rows, series = schema.readings, schema.series
    query = sa.select(rows.c.time, rows.c.value).join(series, series.c.id == rows.c.series_id)
    with site.store.read() as connection:
        return [tuple(row) for row in connection.execute(query.where(series.c.name == name).order_by("time"))]


def contents(store):
    """Every row of every table."""
    with store.read() as connection:
        return {
            name: [tuple(row) for row in connection.execute(sa.select(table).order_by(*table.primary_key))]
            for name, table in schema.metadata.tables.items()
        }


@pytest.fixture
def site_at(tmp_path, webhook_receiver):
    """`site_at(store_url)` makes a site in a folder of its own. All of them share the receiver."""
    sites = []

    def make(store_url="sqlite:///crestwatch.db"):
        (folder := tmp_path / f"site-{len(sites)}").mkdir()
        sites.append(Site(folder, webhook_receiver, store_url))
        sites[-1].heard()
        return sites[-1]

    yield make
    for site in sites:
        site.stop()


@pytest.fixture
def any_site(store_url, site_at):
    """A site on each kind of store."""
    return site_at(store_url)


class Disk:
    def __init__(self, path):
        self.path = path

    def fill(self):
        with suppress(OSError), (self.path / "ballast").open("ab", buffering=0) as ballast:
            while ballast.write(bytes(4096)):
                pass

    def clear(self):
        (self.path / "ballast").unlink()

    def remount(self, mode):
        subprocess.run(["mount", "-o", f"remount,{mode}", self.path], check=True)


@pytest.fixture
def disk(tmp_path):
    """A file system of 4 MB."""
    (path := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", path]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user may not mount a file system")
    yield Disk(path)
    subprocess.run(["umount", "--lazy", path], check=True)


class PostgresqlServer:
    def __init__(self, programs, home):
        self._programs, self._home, self._port = programs, home, free_port()
        self._options = {"cwd": home, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(home, "nobody")
            self._options["user"] = "nobody"
        self.url = f"postgresql://crestwatch@127.0.0.1:{self._port}/postgres"
        setup = ["--pgdata=data", "--username=crestwatch", "--auth=trust", "--encoding=UTF8", "--no-locale"]
        subprocess.run([programs / "initdb", *setup, "--no-sync"], check=True, **self._options)
        self.start()

    def start(self):
        address = ["-h", "127.0.0.1", "-p", str(self._port)]
        command = [self._programs / "postgres", "-D", "data", "-k", self._home, "-F", *address]
        self._process = subprocess.Popen(command, **self._options)
        ready = [self._programs / "pg_isready", *address, "-U", "crestwatch"]
        wait_until(lambda: subprocess.run(ready, **self._options).returncode == 0)

    def stop(self):
        """As in a crash: nothing is flushed and no client is told."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()


@pytest.fixture
def own_postgresql():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        outcome = pytest.fail if os.environ.get("CRESTWATCH_TEST_REQUIRE_SERVERS") else pytest.skip
        outcome("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory(prefix="crestwatch-postgresql-") as home:
        server = PostgresqlServer(Path(found).resolve().parent, home)
        yield server
        server.stop()
