"""`crestwatch backup` and `crestwatch restore`. Neither upgrades the store first."""

import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from daemon.cli.options import DEFAULT_CONFIG, ConfigPath


def backup(
    file: Annotated[Path, Argument(help="The file to write.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")] = False,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Copy the store to a file. The daemon may keep running."""
    from daemon.cli.terminal import working
    from daemon.config.loading import load_config
    from daemon.store.backup import back_up
    from daemon.store.database import Store

    with closing(Store(load_config(config).store.url.get_secret_value())) as store, working("Backing up"):
        back_up(store, file, overwrite=overwrite)
    print(f"Wrote and verified {file} ({file.stat().st_size / 1e6:.1f} MB).")


def restore(
    file: Annotated[Path, Argument(help="A file that `crestwatch backup` wrote.")],
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Put a backup in place of the store, and keep what it replaces. Stop the daemon first."""
    from daemon.cli.terminal import working
    from daemon.config.loading import load_config
    from daemon.store import restore
    from daemon.store.database import Store
    from daemon.store.upgrade import backup_folder

    settings = load_config(config).store
    with closing(Store(settings.url.get_secret_value())) as store, working("Restoring"):
        done = restore.restore(store, file, backup_folder(store, settings.backups), time.time())
    print(f"Restored {file}.")
    if done.kept_incidents:
        print("Incidents and notices stay as they were, because people have been told of them.")
    if done.former:
        print(f"What it replaced is kept in {done.former}.")
