"""Open the site that a config file describes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from daemon.config.schema import Config
    from daemon.store.database import Store


@contextmanager
def open_site(path: Path) -> Iterator[tuple["Config", "Store"]]:
    from daemon.config.loading import load_config
    from daemon.store.database import open_store

    config = load_config(path)
    with open_store(config) as store:
        yield config, store
