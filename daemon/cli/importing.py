"""`crestwatch import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from daemon.cli.options import DEFAULT_CONFIG, ConfigPath, FileOptions, with_option_groups


@with_option_groups
def import_files(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Delimited text, TOA5, xlsx or xls.")],
    reading: FileOptions,
    config: ConfigPath = DEFAULT_CONFIG,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what would be stored, and store nothing.")
    ] = False,
) -> None:
    """Load files into the store. Importing a file again changes nothing."""
    import time

    from daemon.cli.import_plan import plan_import, show
    from daemon.cli.records import file_format
    from daemon.cli.terminal import working
    from daemon.config.loading import load_config
    from daemon.cycle.ingest import store_batch
    from daemon.store.database import open_store

    settings, now = load_config(config), time.time()
    with working("Reading"):
        plan = plan_import(files, file_format(reading), settings, now)
    show(plan, settings, in_full=dry_run)
    if dry_run:
        tally = plan.foreseen(settings)
    else:
        with open_store(settings, create=True) as store, working("Storing"):
            tally = store_batch(store, plan.batch, "import", now)
    print(
        f"\n{'Nothing was stored. There would be' if dry_run else 'Readings:'} {tally.added:,} new, "
        f"{tally.corrected:,} corrected, {tally.unchanged:,} already stored. "
        f"Rows set aside: {len(plan.batch.rejects):,}."
    )
