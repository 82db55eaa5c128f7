"""What the words at the top of a table mean."""

import re

from alerts.settings import is_timezone
from daemon.errors import UserError

TIME = re.compile(
    r"date|time|^ts$|^t$|^day$|epoch|_at$|datum|zeit|fecha|^data$|日期|时间|时刻", re.IGNORECASE
)
CLOCK = re.compile(r"time|hour|heure|hora|zeit|时间|时刻", re.IGNORECASE)
VALUE = re.compile(
    r"value|val|reading|measurement|measuredvalue|result|valeur|valor|(mess)?wert|(观?测|监测|数|测量)?值|读数"
)
INSTRUMENT = re.compile(
    r"(instrument|point|sensor|gauge|tag|channel|series|capteur|messstelle)(id|name|code|no)?"
    r"|(测点|监测点|仪器|传感器)(编号|名称|号|名)?|点号|点名"
)
PERHAPS_INSTRUMENT = re.compile(r"(station|device|variable|parameter)(id|name|code)?|name|id|编号|名称")
QUALITY = re.compile(r"quality|flags?|status|质量|状态")
ABOUT_A_READING = re.compile(rf"{QUALITY.pattern}|units?|(remark|note|comment)s?|单位|备注")
ROW_NUMBER = re.compile(r"record|no|index|row|id|序号")

_SIMPLE_UNIT = (
    r"(?:[kcmµμu]?m[23²³]?|[kmh]?pa|m?bar|psi|k?hz|[°º]\s?[cf]?|[℃℉%‰]|deg\s?[cf]?|degrees?|celsius|m?v|volts?|ma"
    r"|[km]?n|kg|m?l|m?rad|arcsec|[µμu]ε|[µμu]e|microstrain|digits?|ohms?|ω|ft|in|inch|mh2[o0]|m\s?a\.?s\.?l\.?"
    r"|[毫厘]?米|摄氏度|度|[千兆]帕)"
)
_UNIT = re.compile(rf"{_SIMPLE_UNIT}(?:\s?/\s?[\w²³]+)?", re.IGNORECASE)
_BRACKETED = re.compile(r"(.*?)\s*[(\[（【]\s*([^()\[\]（）【】]*?)\s*[)\]）】]")
_ZONE_LABEL = re.compile(r"\W*(?:time[ _]?zone|tz|时区)\b[\s:=：]*(.*)", re.IGNORECASE)
_OFFSET = re.compile(
    r"(?<![a-z])(?:utc|gmt)(?![a-z])\s*(?:([-+])\s*(\d\d?)(?:[:.]?(\d\d?))?)?", re.IGNORECASE
)
_CAMPBELL_PROCESSING = {"Avg", "Min", "Max", "Tot", "Std", "Med", "WVc", "TMn", "TMx", "SMM"}
_LONGEST_HEADING = 300


def split_unit(heading: str) -> tuple[str, str]:
    """The name and unit in "GL (m)". Brackets that hold no unit, as in "P1 (left)", are part of the name."""
    match = _BRACKETED.fullmatch(heading) if len(heading) < _LONGEST_HEADING else None
    return (match[1], match[2]) if match and match[1] and _UNIT.fullmatch(match[2]) else (heading, "")


def key(heading: str) -> str:
    """A heading without its unit, case and punctuation."""
    return re.sub(r"[\W_]", "", split_unit(heading)[0]).casefold()


def unit_after_number(cell: str) -> str:
    unit = cell.lstrip("-+−0123456789.,'’ ")
    return unit if any(map(str.isdigit, cell.removesuffix(unit))) and _UNIT.fullmatch(unit) else ""


def describe_columns(cells: list[str]) -> bool:
    """Whether a row gives units, or what a Campbell logger did to each column, or is only a ruled line."""
    filled = [cell for cell in cells if cell.strip("-=")]
    units = [cell for cell in filled if _UNIT.fullmatch(cell) or (cell[0] in "([（" and cell[-1] in ")]）")]
    return 2 * len(units) >= len(filled) or ("Smp" in filled or set(filled) <= _CAMPBELL_PROCESSING)


def find_heading(headings: list[str], wanted: str) -> int | None:
    """The column with this heading; failing that, one that differs only in case, unit or punctuation."""
    if wanted in headings:
        return headings.index(wanted)
    return next((at for at, heading in enumerate(headings) if heading and key(heading) == key(wanted)), None)


def stated_zone(preamble: list[list[str]], time_heading: str) -> str | None:
    """The zone in a line such as `Timezone,Australia/Perth`, or in a heading such as `Time (UTC+8)`."""
    labels = (_ZONE_LABEL.fullmatch(" ".join(row)) for row in preamble)
    stated = next((label[1].strip() for label in labels if label and label[1].strip()), None)
    if stated and not _OFFSET.match(stated) and is_timezone(stated):
        return stated
    offset = _OFFSET.search(time_heading) or _OFFSET.search(re.sub(r"^(?=[-+]\d)", "UTC", stated or ""))
    if offset and not int(offset[3] or 0):
        # The zone database counts these westwards.
        zone = f"Etc/GMT{'+' if offset[1] == '-' else '-'}{int(offset[2])}" if offset[2] else "UTC"
        if is_timezone(zone):
            return zone
    if offset or stated:
        raise UserError(
            f"it gives its time zone as {stated or time_heading!r}: name the zone, such as Asia/Kolkata, "
            "with timezone in the config, or --timezone"
        )
    return None
