"""What a person may say about a file. Whatever is left out is worked out from the file."""

from pathlib import Path, PurePath
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from alerts.settings import Settings
from daemon.sources.settings import CellFormat


class FileColumns(Settings):
    """Headings. Naming `instrument` or `value` makes the table a long one."""

    time: str | None = None
    instrument: str | None = None
    value: str | None = None
    quality: str | None = None


class FileFormat(CellFormat):
    encoding: str | None = None
    separator: str | None = Field(None, pattern=r'^[^"\r\n]$')
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    columns: FileColumns = Field(default_factory=FileColumns)
    missing: tuple[float, ...] = ()
    """Numbers that mean no reading."""
    prefix: str = ""
    """Put before each instrument's name, for loggers that all use the same headings."""

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f'{name!r} is not an encoding: use a name such as "gb18030"') from None
        return name

    @model_validator(mode="after")
    def _quality_is_whole(self) -> Self:
        self.check_quality(self.columns.quality)
        return self


class FolderSettings(FileFormat):
    name: str = Field(min_length=1)
    folder: Path
    pattern: str = "*"

    @field_validator("pattern")
    @classmethod
    def _is_a_glob(cls, pattern: str) -> str:
        parts = PurePath(pattern).parts
        if not parts or PurePath(pattern).anchor or any("**" in part and part != "**" for part in parts):
            raise ValueError('must match files inside the folder, as "*.dat" and "**/*.csv" do')
        return pattern
