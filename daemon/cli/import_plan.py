"""What an import would store, worked out and shown before anything is written."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from daemon.cli.terminal import print_table, printable
from daemon.config.roster import load_choices, roster_of
from daemon.config.schema import Config
from daemon.cycle.ingest import set_aside_misdated
from daemon.errors import UserError
from daemon.sources.files.reader import read_file
from daemon.sources.files.settings import FileFormat
from daemon.sources.interface import Batch
from daemon.store.database import StoreError, open_store
from daemon.store.readings import Tally, rows_of
from daemon.store.series import all_series
from daemon.times import say_time

_LINES_SHOWN = 50


@dataclass(frozen=True, eq=False)
class Plan:
    batch: Batch
    """All the files as one, so that where they disagree the last stands, at every import."""
    units: dict[str, str]
    notes: list[str]

    def foreseen(self, config: Config) -> Tally:
        rows = self.batch.rows.drop_duplicates(["instrument", "time"], keep="last")
        found = same = 0
        with _reading_store(config) as connection:
            known = all_series(connection) if connection else {}
            for name, own in rows[rows["instrument"].isin(known)].groupby("instrument"):
                assert connection
                stored = rows_of(connection, known[str(name)].id, own["time"].min())
                _, old, new = np.intersect1d(stored.times, own["time"], return_indices=True)
                found += len(old)
                sound = own["value"].where(own["fault"] == "")
                same += np.isclose(stored.values[old], sound.iloc[new], 0, 0, equal_nan=True).sum()
        return Tally(len(rows) - found, found - same, same)


def plan_import(files: Sequence[Path], format: FileFormat, config: Config, now: float) -> Plan:
    known = {entry.id for entry in config.instruments} | {load.id for _, load in load_choices(config)}
    with _reading_store(config) as connection:
        known.update(all_series(connection) if connection else ())
    tables, rejects, units, notes = [], [], dict[str, str](), []
    for path in files:
        read = read_file(path, format, config.site.timezone)
        names = list(read.rows["instrument"].unique())
        spellings = _known_spellings(names, read.units, known)
        tables.append(read.rows.replace({"instrument": spellings}) if spellings else read.rows)
        known.update(spellings.get(name, name) for name in names)
        rejects += read.rejects
        units |= {spellings.get(name, name): unit for name, unit in read.units.items()}
        remarks = [*read.notes, *(f"{name!r} is taken as {ours!r}." for name, ours in spellings.items())]
        if read.delays is not None:
            remarks.append(
                "It begins in the hour that autumn repeats, and is taken to begin before the clock went "
                "back. If it began after, give the winter offset, as in --timezone Etc/GMT-1 for UTC+1."
            )
        if read.unfinished:
            remarks.append(
                "The last line has no line end. If it was half written, import the file again later."
            )
        notes += [f"{path}: {remark}" for remark in remarks]
    whole = Batch(pd.concat(tables, ignore_index=True), rejects)
    return Plan(set_aside_misdated(whole, config, now), units, notes)


def show(plan: Plan, config: Config, in_full: bool) -> None:
    for note in plan.notes:
        print(printable(note))
    spans = plan.batch.rows.groupby("instrument", sort=False).agg(
        rows=("time", "size"),
        first=("time", "min"),
        last=("time", "max"),
        low=("value", "min"),
        high=("value", "max"),
    )
    roster = roster_of(config, spans.index.tolist())
    watched = {**dict.fromkeys(roster.loads, "load"), **dict.fromkeys(roster.instruments, "instrument")}
    zone, most = config.site.timezone, None if in_full else _LINES_SHOWN
    print()
    print_table(
        ["Name", "Readings", "First", "Last", "Lowest", "Highest", "Unit", "In the config"],
        (
            [
                *(name, f"{rows:,}", say_time(first, zone), say_time(last, zone)),
                *(f"{low:.10g}", f"{high:.10g}", plan.units.get(name, ""), watched.get(name, "no")),
            ]
            for name, rows, first, last, low, high in spans.iloc[:most].itertuples()
        ),
    )
    for reject in plan.batch.rejects[:most]:
        print(printable(f"Set aside {reject.where}: {reject.reason}: {reject.content}"))
    if most and max(len(spans), len(plan.batch.rejects)) > most:
        print(f"Only the first {most} are shown; --dry-run lists them all.")


def _known_spellings(names: list[str], units: dict[str, str], known: Collection[str]) -> dict[str, str]:
    """`LEVEL (m)` in a file is `level`, or `level (m)`, if the site knows that name."""
    free = {name.casefold(): name for name in sorted(set(known) - set(names))}
    spellings = {}
    for name in names:
        for form in () if name in known else (name, f"{name} ({units.get(name)})"):
            if form.casefold() in free:
                spellings[name] = free.pop(form.casefold())
                break
    return spellings


@contextmanager
def _reading_store(config: Config) -> Iterator[Connection | None]:
    """None while there is no store: a preview must not create one."""
    with ExitStack() as stack:
        try:
            store = stack.enter_context(open_store(config))
        except StoreError:
            raise
        except UserError:
            store = None
        yield stack.enter_context(store.read()) if store else None
