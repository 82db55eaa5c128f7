"""A notice's fields, made ready for templates."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from alerts.notice import NoticeData

# Control codes, the marks that reverse the order of text, and halves of characters.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ABSENT: dict[str, Any] = dict.fromkeys(NoticeData.__annotations__) | {
    "instruments": (),
    "rules": (),
    "reasons": (),
    "incidents": (),
    "counts": {},
}


def template_data(data: NoticeData) -> dict[str, Any]:
    """Every field is there, empty if the notice lacks it, so that only a misspelt name is an error."""
    fields: dict[str, Any] = _ABSENT | _on_one_line(
        {key: value for key, value in data.items() if key != "incidents"}
    )
    fields |= {key: data.get(key) for key in ("note", "action")}  # prose keeps its lines
    fields["incidents"] = [template_data(incident) for incident in data.get("incidents", ())]
    if not (fields["link"] or "").startswith(("http://", "https://")):
        fields["link"] = None
    return fields


def _on_one_line(value: Any) -> Any:
    """A name with a line break in it could pass for another line of the notice."""
    if isinstance(value, str):
        return one_line(value)
    if isinstance(value, Mapping):
        return {key: _on_one_line(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_on_one_line(item) for item in value]
    return value


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("", text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def figure(value: float, band: float | None = None) -> str:
    """Three decimals, or three digits of a small number; or as fine as a band of this width can tell."""
    if value == 0 or not math.isfinite(value) or abs(value) >= 1e12:
        return f"{value + 0.0:.4g}"
    scale = abs(band) if band and math.isfinite(band) else min(abs(value), 0.1)
    decimals = 2 - math.floor(math.log10(scale))
    if decimals > 9:
        return f"{value:.4g}"
    text = f"{value:z.{max(decimals, 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def moment(time: str | float, like: str | None = None) -> str:
    """As "2027-01-04 09:30 UTC+01:00". An instant in seconds takes its offset from the ISO time `like`."""
    if isinstance(time, str):
        when = datetime.fromisoformat(time)
    else:
        when = datetime.fromtimestamp(time, datetime.fromisoformat(like).tzinfo if like else UTC)
    return f"{when:%Y-%m-%d %H:%M %Z}".strip()
