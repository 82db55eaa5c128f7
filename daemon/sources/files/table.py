"""From the rows under a table's headings to readings, with an account of every row that gives none."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from daemon.errors import UserError
from daemon.sources.cells import parse_times
from daemon.sources.cells.local_time import repeat_delays
from daemon.sources.cells.values import Cells
from daemon.sources.files import headings
from daemon.sources.files.grid import Grid, Rows, tidy
from daemon.sources.files.layout import Layout
from daemon.sources.files.series import Series, find_roles
from daemon.sources.files.settings import FileFormat
from daemon.sources.interface import Batch, Reject
from models.record import Floats

QUOTED_LENGTH = 200
_LONGEST_NAME = 200
_USUAL_CODES = (
    *(1e6, 1e7, 1e8, 1e9, -1e6, 7999, -7999),
    *(9999, 9999.9, 99999, 999999, 9999999, -999, -999.9, -999999),
)


@dataclass(frozen=True, eq=False)
class FileBatch(Batch):
    """A file's readings, in the order of its lines, and what a person should know of how it was read."""

    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    unfinished: str = ""
    """The last line, if it has no line end."""
    delays: Floats | None = None
    """For a file that begins in the hour that autumn repeats and cannot show which pass it means: the
    seconds to add to each time if it is the second."""


class Table:
    def __init__(
        self, grid: Grid, layout: Layout, format: FileFormat, site_timezone: str, place: str
    ) -> None:
        self._grid, self._layout, self._format, self._place = grid, layout, format, place
        self._rows = np.arange(layout.first_row, len(grid))
        self._sound = np.ones(len(self._rows), bool)
        self._reasons: dict[int, str] = {}
        self._roles = find_roles(grid, self._rows, layout, format)
        time_heading = " ".join(
            [*layout.headings[layout.time : layout.time + 1], layout.units.get(layout.time, "")]
        )
        preamble = layout.top[: layout.heading_row]
        self._zone = format.timezone or headings.stated_zone(preamble, time_heading) or site_timezone

    def read(self, last_line_unfinished: bool) -> FileBatch:
        owner_codes, owners = self._owners()
        self._check_widths(last_line_unfinished)
        # Broken rows are included: they still show where the clock went back.
        times = self._times(self._zone, owner_codes)
        self._check_for_new_headings(np.isnan(times))
        self._reject(np.isnan(times), "its time is unreadable, or does not exist on the local clock")
        self._check_names(owner_codes, owners)

        series = self._roles.series
        faults = np.column_stack([one.faults for one in series])
        values = np.column_stack([one.values for one in series])
        kept = np.repeat(self._sound[:, None], len(series), axis=1)
        if self._roles.instrument is None or len(series) > 1:
            kept[np.isnan(values)] &= faults[np.isnan(values)] != "no value"
        row, column = np.nonzero(kept)
        values, faults = values[kept], faults[kept]
        codes, pairs = pd.factorize(owner_codes[row] * len(series) + column)
        named = [(owners[pair // len(series)], series[pair % len(series)]) for pair in pairs]
        names = [self._name(owner, one) for owner, one in named]
        readings = pd.DataFrame(
            {
                "instrument": np.array(names, dtype=object)[codes],
                "time": times[row],
                "value": values,
                "fault": faults,
            }
        )
        notes = [*self._describe(), *self._check_clashes(codes, readings), *self._doubts(values, faults, row)]
        units = {name: one.unit for name, (_, one) in zip(names, named, strict=True) if one.unit}
        delays = self._delays(times, owner_codes)
        return FileBatch(
            readings,
            self._rejects(),
            units=units,
            notes=notes,
            delays=None if delays is None else delays[row],
        )

    def _owners(self) -> tuple[NDArray[np.intp], list[str]]:
        """The names in a long table's instrument column, and which of them each row has."""
        if self._roles.instrument is None:
            return np.zeros(len(self._rows), np.intp), [""]
        codes, cells = pd.factorize(self._grid.column(self._roles.instrument, self._rows))
        merged, names = pd.factorize(np.array([tidy(cell) for cell in cells], dtype=object))
        return merged[codes], list(names)

    def _name(self, owner: str, series: Series) -> str:
        parts = [owner] if owner and len(self._roles.series) == 1 else filter(None, [owner, series.name])
        return self._format.prefix + ".".join(parts)

    def _times(self, zone: str, owners: NDArray[np.intp]) -> Floats:
        cells = self._grid.column(self._layout.time, self._rows)
        if self._layout.clock is not None:
            pairs = zip(cells, self._grid.column(self._layout.clock, self._rows), strict=True)
            cells[:] = [f"{tidy(day).removesuffix(' 00:00:00')} {tidy(clock) or '?'}" for day, clock in pairs]
        return parse_times(
            pd.Series(cells, dtype=object),
            timezone=zone,
            instruments=pd.Series(owners),
            date_order=self._format.date_order,
            time_format=self._format.time_format,
        )

    def _delays(self, times: Floats, owners: NDArray[np.intp]) -> Floats | None:
        delays = repeat_delays(times, self._zone)
        # Times that carry their own offset read the same in any zone, and are in no doubt.
        if delays is None or np.array_equal(times, self._times("Etc/GMT-14", owners), equal_nan=True):
            return None
        return delays

    def _reject(self, rows: NDArray[np.bool_], reason: str) -> None:
        self._reasons.update(dict.fromkeys(self._rows[rows & self._sound].tolist(), reason))
        self._sound &= ~rows

    def _check_widths(self, last_line_unfinished: bool) -> None:
        """A cell too many or too few may have moved every value to its neighbour's column."""
        if self._grid.separator is None:
            return
        expected, widths = len(self._layout.headings), self._grid.widths[self._rows]
        overfull = np.zeros(len(widths), bool)
        for at in range(expected, widths.max(initial=0)):
            longer = np.flatnonzero(widths > at)
            cells = self._grid.column(at, self._rows[longer])
            overfull[longer[cells != ""]] |= np.array(
                [bool(cell.strip()) for cell in cells[cells != ""]], bool
            )
        self._reject(overfull, f"it has more cells than the {expected} headings")
        needed = max(self._roles.instrument or 0, *(one.column for one in self._roles.series))
        short = widths <= needed
        # Some writers leave off the empty cells at the end of a row, and then short rows are common.
        trimmed = short & (widths > 1)
        if self._grid.separator != " " and trimmed.sum() > max(2, 0.05 * len(widths)):
            short[: len(short) - last_line_unfinished] = False
        self._reject(short, f"it has fewer cells than the {expected} headings")

    def _check_for_new_headings(self, untimed: NDArray[np.bool_]) -> None:
        top = self._layout.top
        heading = top[self._layout.heading_row][self._layout.time : self._layout.time + 1]
        for at in np.flatnonzero(untimed):
            row = self._grid.row(self._rows[at])
            if any(heading) and row[self._layout.time : self._layout.time + 1] == heading and row not in top:
                line = self._grid.lines[self._rows[at]]
                reason = (
                    f"the headings change at line {line}: move the rows from there on to a file of their own"
                )
                self._reject(self._rows >= self._rows[at], reason)
                return

    def _check_names(self, codes: NDArray[np.intp], owners: list[str]) -> None:
        garbled = "is garbled: give the encoding with encoding in the config, or --encoding"
        for one in self._roles.series:
            if "\ufffd" in one.name:
                raise UserError(f"the heading {one.name[:QUOTED_LENGTH]!r} {garbled}")
            if len(one.name) > _LONGEST_NAME:
                raise UserError(f"the heading of column {one.column + 1} has over {_LONGEST_NAME} characters")
        if self._roles.instrument is not None:
            for wrong, reason in (
                ([not name for name in owners], "it names no instrument"),
                (["\ufffd" in name for name in owners], f"its instrument's name {garbled}"),
                ([len(name) > _LONGEST_NAME for name in owners], "its instrument's name is too long"),
            ):
                self._reject(np.array(wrong, bool)[codes], reason)

    def _rejects(self) -> list[Reject]:
        """Empty rows and repeats of the headings hold nothing, so they need no report."""
        reasons = dict(self._reasons)
        if unheaded := self._unheaded_columns():
            numbers = ", ".join(str(at + 1) for at in unheaded[:20])
            reasons[self._layout.heading_row] = f"columns with no heading are left out: {numbers}"
        rejects = []
        for index, reason in sorted(reasons.items()):
            row = self._grid.row(index)
            if index == self._layout.heading_row or (row and row not in self._layout.top):
                content = (self._grid.separator or ",").join(row)[:QUOTED_LENGTH]
                rejects.append(Reject(f"{self._place} {self._grid.lines[index]}", content, reason))
        return rejects

    def _unheaded_columns(self) -> list[int]:
        names, rows = self._layout.headings, self._rows[self._sound]
        # A first column with no heading is a row number.
        blank = [at for at in range(1, self._grid.widths[rows].max(initial=0)) if not any(names[at : at + 1])]
        blank = [at for at in blank if at not in (self._layout.time, self._layout.clock)]
        filled = {at: set(self._grid.column(at, rows[self._grid.widths[rows] > at])) for at in blank}
        return [at for at in blank if any(map(tidy, filled[at]))]

    def _describe(self) -> list[str]:
        names, roles = self._layout.headings, self._roles
        shape = "A column for each instrument"
        if roles.instrument is not None:
            shape = f"Instruments named in {names[roles.instrument]!r}"
        comma = "; decimal comma" if roles.decimal_comma else ""
        notes = [f"{shape}; times with no zone taken as {self._zone}{comma}."]
        if roles.left_out:
            notes.append(f"Columns left out: {', '.join(repr(names[at]) for at in roles.left_out)}.")
        if any(headings.QUALITY.fullmatch(headings.key(names[at])) for at in roles.left_out):
            notes.append(
                "To apply quality flags, give columns.quality and good_quality in the config, "
                "or --quality-column and --good-quality."
            )
        return notes

    def _check_clashes(self, codes: NDArray[np.intp], readings: pd.DataFrame) -> list[str]:
        moments, distinct = pd.factorize(readings["time"].to_numpy())
        slots = pd.Series(codes * len(distinct) + moments)
        if slots.is_unique:
            return []
        clashes = (
            len(pd.DataFrame({"slot": slots, "value": readings["value"]}).drop_duplicates()) - slots.nunique()
        )
        if clashes > 0.25 * len(slots) and self._roles.left_out and not self._format.columns.instrument:
            raise UserError(
                "many rows give different values for one time, so another column may name their instruments: "
                "say which with columns.instrument in the config, or --instrument-column"
            )
        return (
            [f"{clashes:,} readings share a time with a different one; the later row stands."]
            if clashes
            else []
        )

    def _doubts(self, values: Floats, faults: Cells, row: Rows) -> list[str]:
        notes = []
        unsound = np.flatnonzero(faults != "")
        if len(unsound):
            lines = self._grid.lines[self._rows[row[unsound[:5]]]]
            examples = zip(faults[unsound[:5]], lines, strict=True)
            shown = ", ".join(f"{fault} at line {line}" for fault, line in examples)
            notes.append(f"Cells that give no reading, kept as faults: {len(unsound):,} ({shown}).")
        for code, count in zip(
            *np.unique(values[np.isin(values, _USUAL_CODES)], return_counts=True), strict=True
        ):
            if count > 2:
                notes.append(
                    f"{count:,} cells hold {code:.10g}. If that means no reading, "
                    f"give missing = [{code:.10g}] in the config, or --missing {code:.10g}."
                )
        return notes
