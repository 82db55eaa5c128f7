"""`crestwatch export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from daemon.cli.options import DEFAULT_CONFIG, ConfigPath
from daemon.cli.site import open_site
from daemon.errors import UserError


class Table(StrEnum):
    readings = "readings"
    expected = "expected"
    incidents = "incidents"


def export(
    output: Annotated[Path, Option("--output", "-o", help="A .csv or .xlsx file.")],
    what: Annotated[
        Table | None, Argument(help="By default, readings for CSV and a sheet of each for xlsx.")
    ] = None,
    instrument: Annotated[str, Option(help="One id, or a pattern for many.")] = "*",
    since: Annotated[str | None, Option(help="From this time on.")] = None,
    until: Annotated[str | None, Option(help="Before this time.")] = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Write readings, expected values or incidents as CSV or xlsx."""
    from daemon.cli.export_tables import Selection
    from daemon.cli.spreadsheets import write_csv, write_xlsx
    from daemon.cli.terminal import working
    from daemon.times import parse_instant

    if output.suffix.lower() not in (".csv", ".xlsx"):
        raise UserError("--output: the name must end in .csv or .xlsx")
    with open_site(config) as (settings, store), store.read() as connection, working("Exporting"):
        zone = settings.site.timezone
        start = parse_instant(since, zone) if since else -1e18
        end = parse_instant(until, zone) if until else 1e18
        if start >= end:
            raise UserError("--since must come before --until")
        selection = Selection(connection, settings, instrument, start, end)
        tables = {
            Table.readings: selection.readings(),
            Table.expected: selection.expected(),
            Table.incidents: selection.incidents(),
        }
        if output.suffix.lower() == ".csv":
            count = write_csv(output, tables[what or Table.readings])
        else:
            count = write_xlsx(
                output, {str(name): rows for name, rows in tables.items() if what in (None, name)}
            )
    print(f"Rows written to {output}: {count:,}.")
