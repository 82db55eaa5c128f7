"""The daemon as a process: real signals, a real clock, and a socket that stands in for systemd."""

import base64
import signal
import socket
import sqlite3
import ssl
import tempfile
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx
import pytest
import trustme
from standardwebhooks import Webhook

from tests.support.process import crestwatch, lacking, wait_until
from tests.support.receivers import WebhookReceiver, free_port
from tests.support.site import LIMITS, LOADS, simulated_dam

POLL = 0.3
FAST = f'[schedule]\npoll = "{POLL}s"\n'
SIGNING_KEY = base64.b64encode(b"thirty-two bytes that stay quiet").decode()
PROMPTLY = 8  # seconds: the daemon's own deadline, and some for a busy machine


class Systemd:
    def __init__(self, folder):
        self.said = []
        self.env = {"NOTIFY_SOCKET": f"{folder}/notify"}
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(self.env["NOTIFY_SOCKET"])
        self._socket.settimeout(0.1)
        self._closed = False
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        with self._socket:
            while not self._closed:
                with suppress(TimeoutError):
                    self.said += self._socket.recv(4096).decode().splitlines()

    def close(self):
        self._closed = True

    @property
    def status(self):
        return [line for line in self.said if line.startswith("STATUS=")][-1]

    def await_more(self, daemon, line, count=1, after=lambda: None):
        before = self.said.count(line)
        after()
        daemon.wait_until(lambda: self.said.count(line) >= before + count)

    def reload(self, daemon):
        self.await_more(daemon, "READY=1", after=lambda: daemon.signal(signal.SIGHUP))
        return self.status


@pytest.fixture
def systemd():
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Systemd(folder)) as made,
    ):  # a socket's path is short
        yield made


@pytest.fixture
def start(site, systemd, start_daemon):
    """Starts a daemon on the site, and waits until it says that it is ready."""

    def start(more="", env=None, **keys):
        site.configure(more=FAST + more, **keys).stop()
        daemon = start_daemon(site.config_path, systemd.env | (env or {}))
        daemon.wait_until(lambda: "READY=1" in systemd.said)
        return daemon

    site.now = time.time() - 3600
    return start


def edit(site, old, new):
    text = site.config_path.read_text()
    assert old in text
    site.config_path.write_text(text.replace(old, new))


def arrives(site, value):
    site.now += 1
    site.put("P1", [site.now], [value])


def shows(daemon, line):
    return line in daemon.get("/metrics").text.splitlines()


def last_poll(daemon):
    name = 'crestwatch_job_last_success_timestamp_seconds{source="scada",task="poll"} '
    return float(daemon.get("/metrics").text.partition(name)[2].split()[0])


def await_one_whole_poll(daemon):
    """The first to end may have begun too early. The third shows that the second has been assessed."""
    for _ in range(3):
        now = time.time()
        daemon.wait_until(lambda now=now: last_poll(daemon) > now)


def await_reading(daemon, value):
    daemon.wait_until(lambda: shows(daemon, f'crestwatch_reading{{instrument="P1"}} {value}'))


def assert_stops_promptly(daemon):
    assert daemon.stop(timeout=PROMPTLY) == 0, daemon.log
    assert "Traceback" not in daemon.log


def test_a_breach_gives_one_email_and_one_signed_webhook_and_no_secret_shows(
    site, start, systemd, smtp_server, tmp_path, monkeypatch
):
    (tmp_path / "credentials").mkdir()
    (tmp_path / "credentials" / "smtp").write_text(smtp_server.password + "\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "credentials"))
    monkeypatch.setenv("SIGNING_SECRET", f"whsec_{SIGNING_KEY}")
    site.history()
    daemon = start(
        smtp_server.toml(password="${file:$CREDENTIALS_DIRECTORY/smtp}"),
        channel='secret = "${SIGNING_SECRET}"',
    )
    assert daemon.status_of("/metrics") == 200  # ready means that it already answers
    daemon.wait_until_healthy()
    assert not site.receiver.requests

    arrives(site, 25.0)
    await_one_whole_poll(daemon)
    assert shows(daemon, 'crestwatch_level{instrument="P1"} 3.0')
    assert shows(daemon, 'crestwatch_reading{instrument="P1"} 25.0')
    daemon.wait_until(lambda: smtp_server.messages and site.receiver.requests)
    systemd.await_more(daemon, "WATCHDOG=1", 10)

    (request,), (email,) = site.receiver.requests, smtp_server.messages
    notice = Webhook(f"whsec_{SIGNING_KEY}").verify(request.raw, request.headers)
    assert (notice["type"], notice["data"]["level"]) == ("incident.opened", "orange")
    assert "P1" in email["subject"]

    smtp_server.data_reply = f"554 Will not relay for {smtp_server.password}"
    arrives(site, 35.0)
    daemon.wait_until(lambda: "Could not send to mail" in daemon.log)
    shown = daemon.get("/metrics").text + daemon.get("/healthz").text
    assert_stops_promptly(daemon)
    wait_until(lambda: "STOPPING=1" in systemd.said)
    for secret in (smtp_server.password, SIGNING_KEY):
        assert secret not in shown + daemon.log + "".join(systemd.said)


def test_a_reload_brings_new_limits_and_a_new_port_into_force(site, start, systemd):
    site.history()
    daemon = start().wait_until_healthy()
    old_port, daemon.port = daemon.port, free_port()
    edit(site, f"127.0.0.1:{old_port}", f"127.0.0.1:{daemon.port}")
    edit(site, LIMITS, "limits = { red = [-5, 5] }")

    assert systemd.reload(daemon).startswith("STATUS=Watching")
    assert "RELOADING=1" in systemd.said
    arrives(site, 7.0)
    assert daemon.wait_until(site.heard) == [("opened", "P1", "red")]
    assert shows(daemon, 'crestwatch_limit{instrument="P1",level="red",side="upper"} 5.0')
    socket.create_server(("127.0.0.1", old_port)).close()

    systemd.reload(daemon)
    systemd.await_more(daemon, "WATCHDOG=1", 6)
    assert site.heard() == []


def test_a_wrong_config_is_refused_at_a_reload_and_the_old_one_goes_on(site, start, systemd):
    site.history()
    daemon = start().wait_until_healthy()
    good = site.config_path.read_text()
    with socket.create_server(("127.0.0.1", 0)) as occupant:
        mistakes = [
            ("[site]", "[site", "config.toml: Expected ']'"),
            ("unit =", "unti =", "did you mean unit?"),
            ("crestwatch.db", "other.db", "only a restart"),
            (f":{daemon.port}", f":{occupant.getsockname()[1]}", "Address already in use"),
        ]
        for count, (old, new, cause) in enumerate(mistakes, 1):
            site.config_path.write_text(good.replace(LIMITS, ""))
            edit(site, old, new)
            status = systemd.reload(daemon)
            assert "refused" in status and cause in status and cause in daemon.log
            failures = f'crestwatch_job_failures{{source="",task="reload"}} {count}.0'
            daemon.wait_until(lambda failures=failures: shows(daemon, failures))

    arrives(site, 25.0)
    assert daemon.wait_until(site.heard) == [("opened", "P1", "orange")]
    site.config_path.write_text(good)
    assert "refused" not in systemd.reload(daemon)
    daemon.wait_until(lambda: shows(daemon, 'crestwatch_job_failures{source="",task="reload"} 0.0'))
    assert_stops_promptly(daemon)


def test_a_reload_takes_up_a_renewed_certificate_and_survives_a_spoilt_one(site, start, systemd, tmp_path):
    def issue():
        authority, trust = trustme.CA(), ssl.create_default_context()
        authority.configure_trust(trust)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "tls.pem")
        return trust

    def answers(trust):
        url = f"https://127.0.0.1:{daemon.port}/metrics"
        return httpx.get(url, verify=trust, trust_env=False, timeout=30).is_success

    first = issue()
    daemon = start(f'[http]\nlisten = "127.0.0.1:{free_port()}"\ntls_cert = "tls.pem"\ntls_key = "tls.pem"')
    assert answers(first)
    (tmp_path / "tls.pem").write_text("half a certif")
    assert "refused" in systemd.reload(daemon)
    assert answers(first)
    second = issue()
    assert "refused" not in systemd.reload(daemon)
    assert answers(second)


def test_a_hung_source_keeps_the_watchdog_fed_and_holds_up_neither_a_reload_nor_a_stop(site, start, systemd):
    site.history()
    with socket.create_server(("127.0.0.1", 0)) as mute:
        mute.settimeout(60)
        daemon = start(f"""
            [[sources]]
            name = "mute"
            url = "mysql://reader:hush-hush-hush@127.0.0.1:{mute.getsockname()[1]}/site"
            table = "readings"
            timeout = "10m"
            columns = {{ time = "ts" }}
        """)
        with mute.accept()[0]:
            systemd.await_more(daemon, "WATCHDOG=1", 3)
            assert "refused" not in systemd.reload(daemon)
            arrives(site, 25.0)
            assert daemon.wait_until(site.heard) == [("opened", "P1", "orange")]
            health = daemon.get("/healthz")
            assert health.status_code == 503 and "source mute" in health.text
            assert_stops_promptly(daemon)
            assert "hush-hush-hush" not in health.text + daemon.log


def test_the_heartbeat_stops_while_a_source_is_dead_and_the_watchdog_does_not(site, start, systemd):
    site.history()
    with ExitStack() as cleanup:
        cleanup.callback((switch := WebhookReceiver()).stop)
        daemon = start(f'[notices]\nheartbeat = "{switch.url}"')
        daemon.wait_until(lambda: switch.probes)
        site.sql("ALTER TABLE readings RENAME TO gone")
        daemon.wait_until(lambda: daemon.status_of("/healthz") == 503)
        systemd.await_more(daemon, "WATCHDOG=1", 8)  # a beat may have been on its way
        beats = len(switch.probes)
        systemd.await_more(daemon, "WATCHDOG=1", 8)
        assert len(switch.probes) == beats
        site.sql("ALTER TABLE gone RENAME TO readings")
        daemon.wait_until(lambda: len(switch.probes) > beats)


def test_the_watchdog_starves_while_the_loop_is_stuck_and_it_still_stops(site, start, systemd):
    site.history()
    daemon = start().wait_until_healthy()
    with closing(sqlite3.connect(site.folder / "crestwatch.db", timeout=30)) as intruder:
        intruder.execute("BEGIN IMMEDIATE")  # every pass now waits, for ten seconds at least
        time.sleep(2)  # a ping may have been on its way
        pings = systemd.said.count("WATCHDOG=1")
        time.sleep(6 * POLL)
        assert systemd.said.count("WATCHDOG=1") == pings
        assert_stops_promptly(daemon)


def children_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    with suppress(OSError):  # a thread ended meanwhile
        return [child for each in lists for child in each.read_text().split()]
    return []


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="needs Linux's /proc")
def test_it_stops_in_the_middle_of_training_and_leaves_no_worker(site, start):
    for name, series in simulated_dam([f"P{number}" for number in range(6)], years=2).items():
        site.put(name, (series.times - series.times[-1] + site.now).tolist(), series.values.tolist())
    daemon = start(f"{LOADS}\n[training]\nworkers = 1", instrument='model = "appso-svm-mc"')
    daemon.wait_until(lambda: "Fitted" in daemon.log)
    workers = daemon.wait_until(lambda: children_of(daemon.pid))
    assert_stops_promptly(daemon)
    assert daemon.log.count("Fitted") < 12
    wait_until(lambda: not any(map(is_alive, workers)), PROMPTLY)


def test_it_stops_in_the_middle_of_a_first_load_and_keeps_its_place(site, start):
    rows = 1_500_000
    site.sql("DROP TABLE readings")
    site.sql("CREATE TABLE readings (ts INTEGER PRIMARY KEY, point, value)")
    site.sql(f"""
        WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter LIMIT {rows})
        INSERT INTO readings SELECT {int(site.now) - rows} + n, 'P' || (n % 100), n % 7 FROM counter
    """)
    daemon = start()

    def cursor():
        with closing(sqlite3.connect(site.folder / "crestwatch.db")) as store:
            return store.execute("SELECT succeeded_at, state FROM jobs WHERE kind = 'poll'").fetchone()

    daemon.wait_until(cursor)
    assert_stops_promptly(daemon)
    finished, place = cursor()
    assert finished is None and "after" in place


def test_a_second_daemon_on_the_store_is_refused_and_a_killed_one_leaves_it_free(site, start, start_daemon):
    first = start()
    edit(site, f":{first.port}", f":{free_port()}")
    second = start_daemon(site.config_path)
    assert second.wait() == 2
    assert second.log == "crestwatch: another crestwatch daemon is already running on this store\n"
    first.kill()
    start_daemon(site.config_path).wait_until_healthy()


def test_a_wrong_config_or_a_port_in_use_gives_one_message_at_the_start(site):
    with socket.create_server(("127.0.0.1", 0)) as occupant:
        listen = f'[http]\nlisten = "127.0.0.1:{occupant.getsockname()[1]}"'
        for text, cause in [('[schedule]\npoll = "often"', "schedule.poll"), (listen, "http.listen")]:
            site.config_path.write_text(text)
            with crestwatch("run", "--config", site.config_path) as daemon:
                assert daemon.wait() == 2
                (message,) = daemon.log.splitlines()
                assert cause in message


def test_polling_goes_on_when_the_clock_is_set_back_or_leaps_ahead(site, start, systemd, tmp_path):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None) or lacking("libfaketime")

    def set_clock(offset):
        (tmp_path / "next").write_text(offset)
        (tmp_path / "next").replace(tmp_path / "offset")

    set_clock("+0")
    faked = {"FAKETIME_TIMESTAMP_FILE": str(tmp_path / "offset"), "FAKETIME_CACHE_DURATION": "1"}
    site.history()
    daemon = start(env=faked | {"LD_PRELOAD": str(library), "FAKETIME_DONT_FAKE_MONOTONIC": "1"})
    daemon.wait_until_healthy()

    set_clock("-30m")
    daemon.wait_until(lambda: last_poll(daemon) < time.time() - 1500, timeout=20)
    arrives(site, 1.5)
    await_reading(daemon, 1.5)

    set_clock("+10y")
    daemon.wait_until(lambda: last_poll(daemon) > time.time() + 3e8, timeout=20)
