"""`crestwatch reference`."""

import math
import time
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from daemon.cli.options import DEFAULT_CONFIG, ConfigPath, Who, Why
from daemon.cli.site import open_site
from daemon.times import parse_instant, say_time

if TYPE_CHECKING:
    from daemon.store.models import ModelRow

app = Typer(help="Show, propose, compare, accept and roll back references.", no_args_is_help=True)
Name = Annotated[str, Argument(metavar="INSTRUMENT")]


@app.command()
def show(
    name: Annotated[str | None, Argument(metavar="[INSTRUMENT]", help="Show all of its models.")] = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """List the references in force and proposed, or one instrument's whole history of models."""
    from daemon.cli.terminal import print_table
    from daemon.store.models import find_models
    from daemon.store.references import references_of
    from daemon.store.series import all_series

    with open_site(config) as (settings, store), store.read() as connection:
        names = {row.id: row.name for row in all_series(connection).values()}
        if name:
            models = references_of(connection, name)
            models += find_models(connection, series_id=models[0].series_id, role="forecaster")
        else:
            models = [
                m
                for s in ("proposed", "in force")
                for m in find_models(connection, role="reference", standing=s)
            ]
    rows = [[names[model.series_id], *_described(model, settings.site.timezone)] for model in models]
    print_table(
        ["instrument", "number", "role", "standing", "model", "learned from", "to", "error", "decisions"],
        rows,
    )


@app.command()
def propose(
    name: Name,
    who: Who,
    start: Annotated[str | None, Option("--from", help="Learn from this time on.")] = None,
    end: Annotated[str | None, Option("--to", help="Learn from the readings before this time.")] = None,
    why: Why = "",
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Fit a new reference over a period. It changes nothing until it is accepted."""
    from daemon.cli.terminal import working
    from daemon.store.series import current_roster
    from daemon.training import references

    with open_site(config) as (settings, store), working(f"Fitting {name}"):
        with store.read() as connection:
            instrument = current_roster(connection, settings).instrument(name)
        zone = settings.site.timezone
        period = (
            parse_instant(start, zone) if start else -math.inf,
            parse_instant(end, zone) if end else math.inf,
        )
        model = references.propose(store, instrument, who, why, time.time(), *period)
    print(f"Proposed reference {model.id} for {name}. `crestwatch reference accept` puts it in force.\n")
    compare(name, config)


@app.command()
def compare(name: Name, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Set the proposed reference beside the one in force, on the last year, with what each would notice."""
    from daemon.cli.terminal import print_table
    from daemon.store.series import current_roster
    from daemon.training import references

    with open_site(config) as (settings, store), store.read() as connection:
        shown = references.compare(connection, current_roster(connection, settings).instrument(name))
    zone = settings.site.timezone
    rows = [
        ["learned from", *(say_time(each.model.learned_from, zone) for each in shown)],
        ["to", *(say_time(each.model.learned_to, zone) for each in shown)],
        ["level now", *(str(each.level) for each in shown)],
    ]
    for figure in dict.fromkeys(figure for each in shown for figure in each.figures):
        rows.append(
            [figure.replace("_", " "), *(f"{each.figures.get(figure, math.nan):.3g}" for each in shown)]
        )
    print_table(["", *(f"{each.model.standing} ({each.model.id})" for each in shown)], rows)
    for each in shown:
        if each.finding:
            print(f"Reference {each.model.id}: {each.finding}")


@app.command()
def accept(
    name: Name,
    who: Who,
    why: Why,
    number: Annotated[int | None, Option(help="A particular reference, from `reference show`.")] = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Put the proposed reference in force, or with none proposed accept the first one and its finding."""
    from daemon.store import references

    with open_site(config) as (_, store), store.write() as connection:
        model = references.accept(connection, name, who, why, time.time(), number)
    print(f"Reference {model.id} of {name} is accepted, and in force from the next poll.")


@app.command()
def rollback(name: Name, who: Who, why: Why, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Return to the reference that was in force before."""
    from daemon.store import references

    with open_site(config) as (_, store), store.write() as connection:
        model = references.roll_back(connection, name, who, why, time.time())
    print(f"Reference {model.id} of {name} is in force again from the next poll.")


def _described(model: "ModelRow", zone: str) -> list[str]:
    error = model.summary["scores"].get("rmse")
    decisions = (
        f"{say_time(d['time'], zone)} {d['what']} by {d['who']}: {d['why']}".rstrip(": ")
        for d in model.history
    )
    return [
        str(model.id),
        model.role,
        model.standing,
        model.summary["name"],
        say_time(model.learned_from, zone),
        say_time(model.learned_to, zone),
        "" if error is None else f"{error:.3g}",
        "; ".join(decisions),
    ]
