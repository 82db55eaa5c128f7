"""A real `crestwatch` process, with its log captured."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.support.receivers import free_port


def lacking(what):
    """Skip the test. CI sets the variable, so that it cannot pass that way."""
    (pytest.fail if os.environ.get("CRESTWATCH_TEST_REQUIRE_SERVERS") else pytest.skip)(
        f"{what} is not installed"
    )


def installed(program):
    return shutil.which(program) or lacking(program)


def output_of(program, *words, **options):
    """Run a tool, which must succeed."""
    done = subprocess.run([installed(program), *map(str, words)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wait_until(condition, timeout=60, explain=str):
    """Gives the condition's first true value. The timeout is generous: tests share their cores."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout} s\n{explain()}"
        time.sleep(0.05)
    return value


class Process:
    """Any program that serves HTTP on a loopback port. Use it in a `with` block."""

    def __init__(self, command, port=None, env=None):
        self.port = port
        self._output = tempfile.NamedTemporaryFile(prefix="crestwatch-log-")  # noqa: SIM115
        self._client = httpx.Client(trust_env=False, timeout=30)
        inherited = {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"}
        self._process = subprocess.Popen(
            [*map(str, command)],
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            env=inherited | (env or {}),
            start_new_session=True,  # so that its workers can be ended with it
        )
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._client.close()
        self._output.close()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return Path(self._output.name).read_text(errors="replace")

    @property
    def running(self):
        return self._process.poll() is None

    def get(self, path, **options):
        return self._client.get(self.url + path, **options)

    def status_of(self, path):
        """None while nothing listens."""
        with suppress(httpx.TransportError):
            return self.get(path).status_code

    def wait_until(self, condition, timeout=60):
        """Fails with the log, and at once if the process has ended."""

        def met():
            running, value = self.running, condition()
            assert value or running, f"it ended with status {self._process.returncode}\n{self.log}"
            return value

        return wait_until(met, timeout, lambda: self.log)

    def wait_until_healthy(self, timeout=60):
        self.wait_until(lambda: self.status_of("/healthz") == 200, timeout)
        return self

    def signal(self, number):
        self._process.send_signal(number)

    def wait(self, timeout=60):
        """Gives the exit status."""
        return self._process.wait(timeout)

    def stop(self, timeout=60):
        self.signal(signal.SIGTERM)
        return self.wait(timeout)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()


def crestwatch(*words, port=None, env=None):
    return Process([sys.executable, "-m", "daemon", *words], port, env)


def run_daemon(config_path, env=None):
    """`crestwatch run`. A config with no `[http]` section gets one, on a free port."""
    if "[http]" not in (text := config_path.read_text()):
        config_path.write_text(text := f'{text}\n[http]\nlisten = "127.0.0.1:{free_port()}"\n')
    port = int(text.partition('listen = "127.0.0.1:')[2].partition('"')[0])
    return crestwatch("run", "--config", config_path, port=port, env=env)


@pytest.fixture
def start_daemon():
    """`start_daemon(config_path, env)` returns at once. What it starts is killed after the test."""
    started = []

    def start(config_path, env=None):
        started.append(run_daemon(config_path, env))
        return started[-1]

    yield start
    for process in started:
        process.__exit__()
