"""The keys that say what a table's cells mean, whether the table is a file's or a database's."""

from typing import Literal

from alerts.settings import Settings, Timezone

DateOrder = Literal["dmy", "mdy", "ymd"]
Flags = tuple[str | int | bool, ...]


class CellFormat(Settings):
    timezone: Timezone | None = None
    date_order: DateOrder | None = None
    time_format: str | None = None
    good_quality: Flags = ()

    def check_quality(self, column: str | None) -> None:
        if (column is None) != (not self.good_quality):
            raise ValueError("columns.quality and good_quality go together, as in good_quality = [0, 192]")
