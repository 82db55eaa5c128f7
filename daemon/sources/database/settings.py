"""A `[[sources]]` entry that names a database."""

from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from alerts.settings import Duration, Settings
from daemon.sources.settings import CellFormat
from models.durations import DAY


class Columns(Settings):
    """A long table has an instrument and a value in each row; a wide one has a column for each instrument."""

    time: str
    instrument: str | None = None
    value: str | None = None
    quality: str | None = None
    instruments: list[str] | None = Field(default=None, min_length=1)
    """Of a wide table, the columns to read. By default, all but the time and the quality."""

    @model_validator(mode="after")
    def _long_or_wide(self) -> Self:
        if (self.instrument is None) != (self.value is None):
            raise ValueError("give both instrument and value for a long table, or neither for a wide one")
        if self.instrument is not None and self.instruments is not None:
            raise ValueError("instruments is for a wide table, instrument and value for a long one")
        return self


class DatabaseSettings(CellFormat):
    name: str = Field(min_length=1)
    url: SecretStr
    table: str | None = Field(default=None, min_length=1)
    query: str | None = Field(default=None, min_length=1)
    columns: Columns
    decimal: Literal[".", ","] = "."
    timeout: Duration = Field(default=30.0, le=DAY)
    overlap: Duration = 7 * DAY

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.table is None) == (self.query is None):
            raise ValueError("give either table or query")
        self.check_quality(self.columns.quality)
        return self
