"""Fetch the record that a verb was asked about, and write its results."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from daemon.cli.options import CONFIG_VARIABLE, DEFAULT_CONFIG, FileOptions, RecordOptions
from daemon.cli.site import open_site
from daemon.config.instruments import Gauge, Instrument, Load, LoadChoice, check_model
from daemon.config.loading import load_config
from daemon.config.roster import roster_of
from daemon.cycle.validate import readings_of
from daemon.errors import UserError
from daemon.sources.files.headings import split_unit
from daemon.sources.files.reader import read_file
from daemon.sources.files.settings import FileFormat
from daemon.store.readings import Rows
from daemon.times import iso, parse_instant
from models.catalogue import model_for
from models.interface import FitError, Model
from models.recipe import Recipe
from models.record import LOAD_NAMES, Floats, Loads, Record, Series

_REJECTS_SHOWN = 10


@dataclass(frozen=True)
class Subject:
    record: Record
    instrument: Instrument
    timezone: str

    def instant(self, text: str) -> float:
        return parse_instant(text, self.timezone)


def subject_of(options: RecordOptions, output: Path | None = None) -> Subject:
    """`output` is where the verb will write, so that a wrong place is refused before the work."""
    if output and not output.parent.is_dir():
        raise UserError(f"--output: there is no folder {output.parent}")
    if options.file is None:
        return _stored_subject(options)
    if output and output.resolve() == options.file.resolve():
        raise UserError(f"--output: {output} holds the readings, and would be overwritten")
    return _subject_in(options.file, options)


def _stored_subject(options: RecordOptions) -> Subject:
    from daemon.cycle.records import stored_record
    from daemon.store.series import current_roster

    path = options.config or Path(os.environ.get(CONFIG_VARIABLE, DEFAULT_CONFIG))
    if not options.config and not path.exists():
        raise UserError("give a FILE, or --config to use a stored instrument")
    with open_site(path) as (config, store), store.read() as connection:
        instrument = _overridden(current_roster(connection, config).instrument(options.target), options)
        return Subject(stored_record(connection, instrument), instrument, config.site.timezone)


def _subject_in(file: Path, options: RecordOptions) -> Subject:
    config = load_config(options.config) if options.config else None
    timezone = options.reading.timezone or (config.site.timezone if config else "UTC")
    rows = _rows_in(file, options.reading, timezone)
    names = list(rows["instrument"].unique())
    instrument = (
        roster_of(config, names).instrument(options.target) if config else Instrument(id=options.target)
    )
    instrument = _overridden(instrument, options)

    def series(gauge: Gauge, option: str) -> Series:
        alike = [name for name in names if name.casefold() == split_unit(gauge.id)[0].casefold()]
        if gauge.id not in names and len(alike) != 1:
            raise UserError(f"--{option}: {file} has no values of {gauge.id!r}; it has {', '.join(names)}")
        own = rows[rows["instrument"] == (gauge.id if gauge.id in names else alike[0])]
        own = own.drop_duplicates("time", keep="last").sort_values("time")
        return readings_of(
            Rows(own["time"].to_numpy(), own["value"].where(own["fault"] == "").to_numpy()), gauge
        )

    loads: dict[str, Any] = {role: series(load, role) for role, load in instrument.loads.named().items()}
    return Subject(
        Record(series(instrument, "target"), Loads(**loads), instrument.structure), instrument, timezone
    )


def file_format(options: FileOptions) -> FileFormat:
    try:
        return FileFormat.model_validate(options.format_keys())
    except ValidationError as error:
        problem = error.errors()[0]
        flag = str((problem["loc"] or ["good_quality"])[0]).replace("_", "-")
        raise UserError(f"--{flag}: {problem['msg'].removeprefix('Value error, ')}") from None


def chosen_model(choice: str | Recipe) -> Model:
    try:
        return model_for(check_model(choice))
    except ValueError as error:
        raise UserError(f"--model: {error}") from None


@contextmanager
def fit_errors_shown(name: str) -> Iterator[None]:
    try:
        yield
    except FitError as error:
        raise UserError(f"{name}: {error}") from None


def write_rows(path: Path, times: Floats, timezone: str, columns: Mapping[str, Any]) -> None:
    table = pd.DataFrame({"time": [iso(time, timezone) for time in times.tolist()], **columns})
    try:
        table.to_csv(path, index=False)
    except OSError as error:
        raise UserError(f"--output: cannot write {path}: {error}") from None


def _rows_in(path: Path, options: FileOptions, timezone: str) -> pd.DataFrame:
    batch = read_file(path, file_format(options), timezone)
    for note in batch.notes[1:]:  # the first only says what the file holds
        print(f"crestwatch: {note}", file=sys.stderr)
    for reject in batch.rejects[:_REJECTS_SHOWN]:
        print(f"crestwatch: left out {reject.where}: {reject.reason}", file=sys.stderr)
    if len(batch.rejects) > _REJECTS_SHOWN:
        print(f"crestwatch: left out {len(batch.rejects) - _REJECTS_SHOWN} more rows", file=sys.stderr)
    return batch.rows


def _overridden(instrument: Instrument, options: RecordOptions) -> Instrument:
    flagged = {role: Load(id=name) for role in LOAD_NAMES if (name := getattr(options, role))}
    loads: LoadChoice = instrument.loads.model_copy(update=flagged)
    structure = options.structure.value if options.structure else instrument.structure
    return instrument.model_copy(update={"loads": loads, "structure": structure})
