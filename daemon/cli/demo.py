"""`crestwatch demo`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from daemon.errors import UserError


def demo(
    once: Annotated[bool, Option("--once", help="Exit after catching up with today.")] = False,
    folder: Annotated[Path | None, Option(help="Keep the site in this new or empty folder.")] = None,
    listen: Annotated[str, Option(help="Where to serve the pages and metrics.")] = "127.0.0.1:9470",
) -> None:
    """Run the daemon on a simulated dam and slope."""
    from daemon.demo.play import play

    if folder is None:
        with TemporaryDirectory(prefix="crestwatch-demo-") as scratch:
            return play(Path(scratch), listen, once)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"--folder: {folder} is not an empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    return play(folder, listen, once)
