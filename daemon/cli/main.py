"""The `crestwatch` command."""

import gc
import os
import sys
from typing import Annotated

import typer

from daemon.cli import (
    analyze,
    backtest,
    backup,
    check,
    compare,
    declare,
    demo,
    export,
    importing,
    incidents,
    init,
    limits,
    reference,
    replay,
    report,
    run,
    status,
)
from daemon.config.secrets import mask
from daemon.errors import UserError

app = typer.Typer(
    help="Watch dam and landslide instruments, and warn people when they stop behaving.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can show variables, and so secrets
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(init.init)
app.command()(check.check)
app.command()(run.run)
app.command()(status.status)
app.command()(incidents.incidents)
app.command()(incidents.explain)
app.command()(incidents.acknowledge)
app.command("ack", hidden=True)(incidents.acknowledge)
app.command()(incidents.comment)
app.command()(incidents.shelve)
app.command()(incidents.close)
app.add_typer(reference.app, name="reference")
app.add_typer(declare.app, name="declare")
app.command("import")(importing.import_files)
app.command()(export.export)
app.command()(report.report)
app.command()(backup.backup)
app.command()(backup.restore)
app.command()(backtest.backtest)
app.command()(compare.compare)
app.command()(analyze.analyze)
app.command()(replay.replay)
app.command()(limits.limits)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"crestwatch {version('crestwatch')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    # The matrices are small: threads inside BLAS only get in the way of the worker processes.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # By default the collector runs every 700 objects, which is felt in imports and on a large site.
    gc.set_threshold(50_000)
    try:
        app()
    except UserError as error:
        print(f"crestwatch: {mask(str(error))}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # or Python would comb through every library once more as it exits
