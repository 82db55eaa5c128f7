"""The one reader of files, for `import`, a watched folder and every verb that takes a file."""

from dataclasses import replace
from pathlib import Path

from daemon.errors import UserError
from daemon.sources.files import limits
from daemon.sources.files.delimited import read_delimited
from daemon.sources.files.layout import Head
from daemon.sources.files.settings import FileFormat
from daemon.sources.files.table import FileBatch, Table
from daemon.sources.files.workbook import is_workbook, read_workbook


def read_file(
    path: Path, format: FileFormat, site_timezone: str = "UTC", *, hold_last_line: bool = False
) -> FileBatch:
    """All the readings in a file, or a UserError that names the file and says why there are none.

    `site_timezone` serves when neither `format` nor the file names a zone. `hold_last_line` leaves out a
    last line that has no line end, since it may be half written.
    """
    name, shown = printable(path.name), printable(str(path))
    try:
        limits.refuse_above(limits.FILE_BYTES, path.stat().st_size, "bytes")
        with path.open("rb") as file:
            # A pipe has no size to check beforehand.
            data = file.read() if path.is_file() else file.read(limits.FILE_BYTES + 1)
        limits.refuse_above(limits.FILE_BYTES, len(data), "bytes")
        if is_workbook(data):
            return _read_sheet(data, format, site_timezone, name)
        grid, unfinished = read_delimited(data, format, hold_last_line)
        del data
        table = Table(grid, Head(grid, format).layout(), format, site_timezone, f"{name} line")
        return replace(table.read(bool(unfinished) and not hold_last_line), unfinished=unfinished)
    except UserError as error:
        raise type(error)(f"{shown}: {error}") from None
    except OSError as error:
        raise UserError(f"{shown}: {error.strerror}") from error
    except MemoryError:
        raise UserError(
            f"{shown}: there is too little memory to read it: split it into smaller files"
        ) from None
    except UnicodeError as error:
        raise UserError(f"{shown}: {error}: check the encoding") from None


def printable(name: str) -> str:
    """A file's name may hold bytes that are not text, which no store or terminal would take."""
    return name.encode(errors="backslashreplace").decode()


def _read_sheet(data: bytes, format: FileFormat, site_timezone: str, file_name: str) -> FileBatch:
    grids = read_workbook(data, format.sheet)
    heads = {name: Head(grid, format) for name, grid in grids.items()}
    tables = [name for name, head in heads.items() if head.has_readings()]
    if len(tables) > 1:
        raise UserError(
            f"several sheets hold readings ({', '.join(map(repr, tables))}): "
            "choose one with sheet in the config, or --sheet"
        )
    name = tables[0] if tables else max(grids, key=lambda name: len(grids[name]))
    place = f"{file_name} sheet {name} row"
    batch = Table(grids[name], heads[name].layout(), format, site_timezone, place).read(False)
    if others := [repr(other) for other, grid in grids.items() if other != name and len(grid)]:
        batch.notes.append(f"Sheets left out, with no table found: {', '.join(others)}.")
    return batch
