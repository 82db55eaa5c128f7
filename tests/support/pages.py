"""A site's pages on a loopback port, and a real Chromium to look at them."""

import os
import shutil
from contextlib import ExitStack

import httpx
import pytest

from tests.support.receivers import free_port
from tests.support.site import LIMITS, LOADS, QUICK_MODELS, simulated_dam

TOKEN = "the-token-that-may-act"
READ_TOKEN = "the-token-that-only-reads"
TOKENS = f'token = "{TOKEN}"\nread_token = "{READ_TOKEN}"'
ODD_NAME = 'P/../大坝 #1?&%2F"><img src=x onerror=alert(1)>'
_QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def bearer(token=TOKEN):
    return {"Authorization": f"Bearer {token}"}


class Web:
    """Serves a `Site` at the site's own time."""

    def __init__(self, site):
        self.site, self.port, self._running = site, free_port(), ExitStack()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self, http=TOKENS, more="", **keys):
        from daemon.web.server import serving

        self.stop()
        site = self.site.configure(more=f'{more}\n[http]\nlisten = "127.0.0.1:{self.port}"\n{http}', **keys)
        self._running.enter_context(serving(site.config, site.store, lambda: site.now, lambda: None))
        self.client = httpx.Client(base_url=self.url, verify=False, trust_env=False, timeout=30)
        self._running.enter_context(self.client)
        self.get = self.client.get
        return self

    def stop(self):
        self._running.close()

    def act(self, path, **body):
        return self.client.post(f"/api/{path}", json={"who": "night shift"} | body, headers=bearer())

    def with_incident(self, name="P1", value=25, **keys):
        """Incident 1, which is orange by default."""
        self.start(**keys).site.history(name).cycle().read(value, value, name=name)
        return self

    def with_proposal(self):
        """P1, a dam gauge with its first reference in force and another proposed."""
        from models.durations import YEAR

        site = self.start(instrument=f"{LIMITS}\n{QUICK_MODELS}", more=LOADS).site
        site.play(simulated_dam(years=3), site.now + 2.9 * YEAR, every=3 * YEAR, train=True)
        site.cycle().command("reference", "propose", "P1", "--who", "day shift")
        return self


@pytest.fixture
def web(site):
    made = Web(site)
    yield made
    made.stop()


@pytest.fixture(scope="module")
def chromium():
    """For one module only: while Playwright runs, no other test can start an event loop."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        outcome = pytest.fail if os.environ.get("CRESTWATCH_TEST_REQUIRE_SERVERS") else pytest.skip
        outcome("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", *_QUIET])


@pytest.fixture
def tab(chromium):
    """Fails the test on a script's error, or on anything that the content security policy blocks."""
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    page, errors = chromium.new_context().new_page(), []
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
    yield page
    page.context.close()
    assert not errors
