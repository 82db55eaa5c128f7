"""`crestwatch status`."""

import time
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from alerts.findings import amount
from daemon.cli.options import DEFAULT_CONFIG, ConfigPath
from daemon.cli.site import open_site
from daemon.times import say_time
from models.durations import say_duration

if TYPE_CHECKING:
    from daemon.config.schema import Config
    from daemon.overview import InstrumentView, Overview

INSTANT_MEASURES = ("failure_earliest", "failure_latest", "onset")


def status(
    instrument: Annotated[str | None, Argument(help="Show this one in full.")] = None,
    config: ConfigPath = DEFAULT_CONFIG,
    brief: Annotated[
        bool, Option("--brief", help="Leave out the instruments with nothing to remark.")
    ] = False,
) -> None:
    """Did everything report, and is anything moving that should not?"""
    from daemon.cli.terminal import printable
    from daemon.overview import overview_of
    from daemon.store.series import current_roster

    with open_site(config) as (settings, store), store.read() as connection:
        overview = overview_of(connection, settings, time.time(), around=instrument, with_models=False)
        if instrument:
            current_roster(connection, settings).instrument(instrument)
    if instrument:
        views = [view for view in overview.instruments if view.name == instrument]
        lines = _in_full(views[0], settings.site.timezone) if views else [f"{instrument} is retired."]
        print(*map(printable, lines), sep="\n")
    else:
        print_overview(overview, settings, brief)


def print_overview(overview: "Overview", config: "Config", brief: bool = False) -> None:
    from daemon.cli.incidents import print_incidents
    from daemon.cli.terminal import print_table, printable

    zone, views = config.site.timezone, overview.instruments
    counts = ", ".join(f"{count} {level}" for level, count in overview.counts.items() if count)
    reporting = sum(view.reporting for view in views)
    print(f"{config.site.name}: {reporting} of {len(views)} instruments are reporting. {counts}".strip())
    if overview.stalled:
        last = f"since {say_time(overview.assessed_at, zone)}" if overview.assessed_at else "yet"
        print(f"WARNING: nothing has been assessed {last}. Is the daemon running?")
    sources = {source.name for source in config.sources}
    for job in overview.jobs:
        if job.kind == "poll" and job.error and job.name in sources:
            print(printable(f"WARNING: source {job.name} cannot be read: {job.error}"))
    channels = {channel.name for channel in config.channels}
    for backlog in overview.backlogs:
        why = (backlog.error or "") if backlog.channel in channels else "It is no longer in the config."
        print(printable(f"WARNING: {backlog.waiting} notices wait for {backlog.channel}. {why}"))
    if overview.proposals:
        print(f"{len(overview.proposals)} proposed references wait: see `crestwatch reference show`.")
    if overview.incidents:
        print()
        print_incidents(overview.incidents, zone)
    rows = [
        [
            view.name,
            str(view.level),
            say_time(view.status.time, zone) if view.status.time is not None else "",
            _figure(view.status.observed, view.settings.unit),
            _figure(view.status.expected, view.settings.unit),
            _state(view.status.measures),
            view.remark,
        ]
        for view in views
        if not brief or view.remark
    ]
    if rows:
        print()
        print_table(
            ["instrument", "level", "last reading", "observed", "expected", "state (next)", "remark"], rows
        )


def _in_full(view: "InstrumentView", zone: str) -> list[str]:
    status, unit = view.status, view.settings.unit
    rows = []
    if status.time is not None:
        rows += [("reading", f"{_figure(status.observed, unit)} at {say_time(status.time, zone)}")]
    if status.expected is not None:
        rows += [("expected", _banded(status.expected, status.lower, status.upper, unit))]
    for lead, predicted, lower, upper in status.forecast:
        rows += [("forecast", f"{_banded(predicted, lower, upper, unit)} in {say_duration(lead)}")]
    for name, value in status.measures.items():
        if not name.startswith(("state", "markov")):
            figure = say_time(value, zone) if name in INSTANT_MEASURES else f"{value:.4g}"
            rows += [(name.replace("_", " "), figure)]
    if state := _state(status.measures):
        rows += [("state (next)", state)]
    for role, model in view.models.items():
        period = f"{say_time(model.learned_from, zone)} to {say_time(model.learned_to, zone)}"
        error = _figure(model.summary["scores"].get("rmse"), unit)
        rows += [(role, f"{model.summary['name']}, learned from {period}, error {error}")]
        rows += [("", note) for note in model.summary["notes"]]
    rows += [(f"incident {i.id}", f"{i.category}, {i.level}: {', '.join(i.rules)}") for i in view.incidents]
    width = max((len(label) for label, _ in rows), default=0)
    headline = f"{view.name} is {view.level}. {view.remark}".strip()
    return [headline, *(f"{label:{width}}  {text}" for label, text in rows)]


def _state(measures: dict[str, float]) -> str:
    """The Markov state and the next state's probabilities: the forecaster's own, or else the reference's."""
    state, chances = (
        ("markov_state", "markov_next_") if "markov_state" in measures else ("state", "state_next_")
    )
    if state not in measures:
        return ""
    following = " ".join(f"{value:.0%}" for name, value in measures.items() if name.startswith(chances))
    return f"{measures[state]:.0f} ({following})"


def _banded(value: float, lower: float | None, upper: float | None, unit: str) -> str:
    return f"{_figure(value, unit)} ({_figure(lower)} to {_figure(upper)})"


def _figure(value: float | None, unit: str = "") -> str:
    return "" if value is None else amount(value, unit)
