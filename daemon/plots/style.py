"""What all the figures share."""

from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from daemon.errors import UserError
from models.record import Floats

INK, BLUE, RED = "#222222", "#1f6fb2", "#c8402b"


def save_figure(figure: Figure, path: Path) -> None:
    """The suffix chooses the format, such as .png, .svg or .pdf."""
    try:
        figure.savefig(path, dpi=110)
    except (OSError, ValueError) as error:
        raise UserError(f"--plot: cannot write {path}: {error}") from None


def dates_on(axes: Axes, times: Floats, timezone: str) -> Any:
    """The times as dates, with the axis set to show them in the site's zone."""
    locator = AutoDateLocator(tz=ZoneInfo(timezone), minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, ZoneInfo(timezone)))  # type: ignore[no-untyped-call]
    return (1000 * times).astype("datetime64[ms]")
