"""The report as one HTML file, which needs nothing beside it."""

import base64
import math
from collections import Counter
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from alerts.findings import amount
from alerts.levels import Level
from alerts.messages.fields import printable
from daemon.config.schema import Config
from daemon.history import History
from daemon.report.behaviour import SKETCH_HEIGHT, SKETCH_WIDTH
from daemon.report.contents import Contents, Entry, Request, gather
from daemon.store.database import Store
from daemon.times import say_time
from models.durations import say_duration

MOST_ROWS, MOST_INCIDENTS = 25, 100
"""In a section, worst first. The last table has every instrument."""


@dataclass(frozen=True)
class Report:
    html: str
    summary: str
    """Its main figures, in a few sentences."""


def make_report(store: Store, config: Config, request: Request, now: float) -> Report:
    with store.read() as connection:
        contents = gather(connection, config, request)
    zone, entries, summary = config.site.timezone, contents.entries, _summary(contents)
    gauges = [*contents.loads, *(entry.completeness for entry in entries)]
    environment = Environment(
        loader=PackageLoader("daemon.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        time=partial(say_time, timezone=zone),
        day=lambda instant: say_time(instant, zone).split()[0],
        span=say_duration,
        figure=lambda value: amount(float(f"{value:.3g}"), ""),
        percent=_percent,
        with_error=_with_error,
    )
    html = environment.get_template("report.html").render(
        site=config.site,
        request=request,
        now=now,
        version=version("crestwatch"),
        summary=summary,
        counts=sorted(Counter(entry.level for entry in entries).items(), reverse=True),
        episodes=contents.episodes,
        incomplete=sorted(
            (g for g in gauges if g.missing or g.silent), key=lambda g: (not g.silent, g.share)
        ),
        drifting=sorted((e for e in entries if e.drift), key=lambda e: -e.drift.strength if e.drift else 0),
        slopes=[entry for entry in entries if entry.creep],
        modelled=sorted(entries, key=_trust),
        plots=[(entry, _picture(history, zone)) for entry, history in contents.plotted],
        entries=sorted(entries, key=lambda entry: (entry.instrument.group or "", entry.instrument.id)),
        most_rows=MOST_ROWS,
        most_incidents=MOST_INCIDENTS,
        sketch_box=f"0 0 {SKETCH_WIDTH} {SKETCH_HEIGHT}",
    )
    period = f"From {say_time(request.start, zone)} to {say_time(request.end, zone)}."
    return Report(printable(html), " ".join([period, *summary]))


def _summary(contents: Contents) -> list[str]:
    entries, episodes = contents.entries, contents.episodes
    received = sum(entry.completeness.received for entry in entries)
    due = received + sum(entry.completeness.missing for entry in entries)
    silent = sum(entry.completeness.silent for entry in entries)
    structural = sum(episode.worst.category == "structure" for episode in episodes)
    still_open = [episode.last.level for episode in episodes if episode.last.closed is None]
    rates = [entry.drift for entry in entries if entry.drift]
    fast = sum(entry.level > Level.NORMAL for entry in entries if entry.creep)
    slopes = sum(bool(entry.creep) for entry in entries)
    lines = [
        f"Readings: {received:,} of {due:,} due ({_percent(received / due)})."
        if received
        else "No readings came.",
        f"Instruments silent at the end: {silent:,} of {len(entries):,}.",
        f"Incidents: {structural:,} about the structure and {len(episodes) - structural:,} about the data.",
        f"Still open at the end: {len(still_open):,}"
        + (f", the worst {max(still_open)}." if still_open else "."),
    ]
    if blind := sum(entry.reference is None or bool(entry.problem) for entry in entries):
        lines.append(f"Instruments with no usable reference: {blind:,}.")
    if rates:
        drifting = sum(rate.significant for rate in rates)
        lines.append(
            f"Instruments with a significant irreversible rate: {drifting:,} of {len(rates):,} tested."
        )
    return lines + ([f"Slope instruments above normal: {fast:,} of {slopes:,}."] if slopes else [])


def _percent(share: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{int(1000 * share + 1e-9) / 10:g}%"


def _with_error(rate: tuple[float, float], scale: float) -> str:
    """To the second digit of `scale`."""
    decimals = min(max(1 - math.floor(math.log10(scale or 1)), 0), 9)
    return f"{rate[0]:z.{decimals}f} ± {rate[1]:.{decimals}f}"


def _trust(entry: Entry) -> float:
    if entry.reference is None or entry.problem:
        return -1
    return entry.agreement.in_band if entry.agreement else 2


def _picture(history: History, zone: str) -> str:
    from daemon.plots.record import draw_history, png_of

    return base64.b64encode(png_of(draw_history(history, zone, size=(9, 5.6)))).decode()
