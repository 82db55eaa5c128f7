"""The one reader of files."""

from pathlib import Path

import pandas as pd

from daemon.sources.cells import parse_times, parse_values
from daemon.sources.files.settings import FileFormat
from daemon.sources.interface import Batch


def read_file(path: Path, format: FileFormat, site_timezone: str = "UTC") -> Batch:
    """`site_timezone` serves when neither `format` nor the file names a zone."""
    table = pd.read_csv(path, dtype=str, encoding=format.encoding)
    if "instrument" not in table:
        table = table.melt(table.columns[0], var_name="instrument", value_name="cell").dropna()
    names = table["instrument"]
    times = parse_times(table.iloc[:, 0], timezone=format.timezone or site_timezone, instruments=names)
    values, faults = parse_values(table.iloc[:, -1])
    return Batch(
        pd.DataFrame({"instrument": names.to_numpy(), "time": times, "value": values, "fault": faults})
    )
