"""`crestwatch report`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

from daemon.cli.options import DEFAULT_CONFIG, ConfigPath
from daemon.cli.site import open_site
from daemon.errors import UserError
from daemon.times import parse_instant, say_time


def report(
    output: Annotated[Path, Option("--output", "-o", help="An .html file.")] = Path("report.html"),
    since: Annotated[str | None, Option(help="From this time on.  [default: schedule.report before]")] = None,
    until: Annotated[str | None, Option(help="Before this time.  [default: now]")] = None,
    group: Annotated[
        list[str] | None, Option(help="Only this group of instruments. May be repeated.")
    ] = None,
    plots: Annotated[
        int | None, Option(min=0, help="How many instruments to plot, worst first.  [default: 12]")
    ] = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Write a printable report on a period, as one HTML file."""
    if output.suffix.lower() not in (".html", ".htm"):
        raise UserError("--output: the name must end in .html; a browser prints that to PDF")
    if not output.parent.is_dir():
        raise UserError(f"--output: there is no folder {output.parent}")
    from daemon.cli.terminal import working
    from daemon.report.contents import PLOTS, Request
    from daemon.report.page import make_report

    with open_site(config) as (settings, store), working("Reporting"):
        zone, now = settings.site.timezone, time.time()
        end = min(parse_instant(until, zone), now) if until else now
        start = parse_instant(since, zone) if since else end - settings.schedule.report
        if start >= end:
            raise UserError(f"--since: it must come before the end of the period, {say_time(end, zone)}")
        if unknown := set(group or ()) - {entry.group for entry in settings.instruments}:
            raise UserError(f"--group: no instrument has the group {min(unknown)!r}")
        request = Request(start, end, tuple(group or ()), PLOTS if plots is None else plots)
        made = make_report(store, settings, request, now)
    try:
        output.write_text(made.html, encoding="utf-8")
    except OSError as error:
        raise UserError(f"--output: cannot write {output}: {error.strerror}") from None
    print(f"{made.summary}\nThe report is in {output}.")
