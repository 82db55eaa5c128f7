"""Times and values from the cells of any table, whether a file's or a database's."""

from daemon.sources.cells.times import parse_times
from daemon.sources.cells.values import parse_values

__all__ = ["parse_times", "parse_values"]
