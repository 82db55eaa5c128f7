"""`crestwatch declare`."""

import math
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from daemon.cli.options import DEFAULT_CONFIG, ConfigPath, Who, Why
from daemon.cli.site import open_site
from daemon.declarations import Declaration, Kind
from daemon.errors import UserError
from daemon.times import parse_instant, say_time

app = Typer(help="Record what happened to a gauge. The raw readings stay as they are.", no_args_is_help=True)
Name = Annotated[str, Argument(metavar="INSTRUMENT", help="An instrument or a load.")]
At = Annotated[str, Option(help="The time of the first reading that has the jump, or just before it.")]
Step = Annotated[float | None, Option(help="The jump, in its unit.  [default: estimated from the readings]")]


@app.command()
def rezero(
    name: Name, at: At, who: Who, why: Why, step: Step = None, config: ConfigPath = DEFAULT_CONFIG
) -> None:
    """The gauge was re-zeroed: take the jump out from then on."""
    _declare(config, name, "rezero", who, why, at, step=step)


@app.command()
def replace(
    name: Name, at: At, who: Who, why: Why, step: Step = None, config: ConfigPath = DEFAULT_CONFIG
) -> None:
    """The gauge was replaced: join the new one's readings to the old one's."""
    _declare(config, name, "replace", who, why, at, step=step)


@app.command()
def exclude(
    name: Name,
    start: Annotated[str, Option("--from")],
    end: Annotated[str, Option("--to", help="The readings from this time on count again.")],
    who: Who,
    why: Why,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Leave a period's readings out of the rules, and of models fitted from now on."""
    _declare(config, name, "exclude", who, why, start, end)


@app.command()
def retire(name: Name, who: Who, why: Why, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Stop watching an instrument, and close its incident."""
    _declare(config, name, "retire", who, why)


@app.command("list")
def list_declarations(config: ConfigPath = DEFAULT_CONFIG) -> None:
    """List the declarations in force."""
    from daemon.cli.terminal import print_table
    from daemon.store.series import all_declarations

    with open_site(config) as (settings, store), store.read() as connection:
        declared, zone = all_declarations(connection), settings.site.timezone
    rows = [
        [
            str(d.id),
            name,
            d.kind,
            say_time(d.start, zone),
            say_time(d.end, zone) if d.end else "",
            f"{d.step:g}" if d.step else "",
            d.who,
            d.why,
        ]
        for name, own in declared.items()
        for d in own
    ]
    print_table(["number", "instrument", "kind", "from", "to", "step", "who", "why"], rows)


@app.command()
def withdraw(number: int, who: Who, why: Why, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Take a declaration back. It stays on record."""
    from daemon.store import series

    with open_site(config) as (settings, store), store.write() as connection:
        reason = f"{say_time(time.time(), settings.site.timezone)}, {who}: {why}"
        if not 0 < number < 2**31 or not series.withdraw(connection, number, reason):
            raise UserError(
                f"no declaration {number} is in force; `crestwatch declare list` shows those that are"
            )
    print(f"Declaration {number} is withdrawn.")


def _declare(
    config: Path,
    name: str,
    kind: Kind,
    who: str,
    why: str,
    start: str = "",
    end: str = "",
    step: float | None = 0.0,
) -> None:
    from daemon.answers import close_incidents_of
    from daemon.config.instruments import Instrument
    from daemon.store.series import current_roster, declare, series_id

    with open_site(config) as (settings, store):
        zone, now = settings.site.timezone, time.time()
        begins, ends = parse_instant(start, zone) if start else now, parse_instant(end, zone) if end else None
        if ends is not None and ends <= begins:
            raise UserError("--to must be after --from")
        with store.read() as connection:
            number, roster = series_id(connection, name), current_roster(connection, settings)
            if number is None:
                raise UserError(f"the store has no series {name!r}")
            if step is None:
                from daemon.cycle.steps import estimate_step

                gauge = roster.gauge(name).model_dump(include={"id", "scale", "offset", "range", "missing"})
                step = estimate_step(connection, roster.instruments.get(name) or Instrument(**gauge), begins)
        if not math.isfinite(step):
            raise UserError("--step must be a number")
        with store.write() as connection:
            made = declare(connection, number, Declaration(kind, begins, who, why, ends, step), now)
            if kind == "retire":
                close_incidents_of(connection, settings, [name], who, f"It is retired: {why}", now)
    period = f"from {say_time(begins, zone)}" + ("" if ends is None else f" to {say_time(ends, zone)}")
    print(f"Declaration {made}: {kind} {name} {period}" + (f", a step of {step:.6g}." if step else "."))
    if ends is not None and ends > now:
        print(
            f"Until then, no reading of {name} can raise a warning. `crestwatch declare withdraw` ends that."
        )
