import logging
import os

# Tests run side by side, one core each.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

pytest_plugins = [
    "tests.support.site",
    "tests.support.databases",
    "tests.support.receivers",
    "tests.support.pages",
    "tests.support.process",
    "tests.support.faults",
]


@pytest.fixture(autouse=True)
def keep_the_log_as_it_was(monkeypatch):
    """A verb that runs in this process would leave its handler behind, on a stream that is then closed."""
    monkeypatch.setattr(logging.root, "handlers", list(logging.root.handlers))
