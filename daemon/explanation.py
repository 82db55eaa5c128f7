"""An incident in plain words: the readings, model, limits and rule behind it, and what has happened."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from sqlalchemy import Connection

from alerts.findings import amount
from alerts.incidents.incident import Change, Incident
from daemon.store.incidents import get_incident, timeline
from daemon.store.models import find_models
from daemon.store.outbox import deliveries_of
from daemon.times import say_time

RULES = {
    "limit": "a reading is beyond a limit that the engineer set",
    "rate": "the readings are moving faster than a limit that the engineer set",
    "forecast": "two forecasts in a row cross a limit within the horizon",
    "residual": "several readings in a row are outside the reference's band",
    "step": "the readings have shifted suddenly from what the loads explain",
    "drift": "the readings are moving away from what the loads explain",
    "scatter": "the readings scatter more than they used to",
    "state": "the residual (on a slope, the rate) stayed in or moved between its states in an unlikely way",
    "first_day": "the structure was already moving irreversibly before crestwatch began to watch it",
    "velocity": "the slope is moving faster than its usual rate",
    "acceleration": "the slope is speeding up",
    "failure": "inverse velocity is falling towards zero, as it does before a slope fails",
    "rain": "more rain has fallen than a threshold that the engineer set",
    "drawdown": "the water level is falling faster than a threshold that the engineer set",
}


@dataclass(frozen=True)
class Explanation:
    incident: Incident
    headline: str
    reasons: list[str]
    basis: list[str]
    """The reading, the models and the limits, as they were when it last rose."""
    readings: list[tuple[str, str]]
    timeline: list[tuple[str, str]]
    deliveries: list[tuple[str, str]]


def explain(connection: Connection, number: int, zone: str, now: float) -> Explanation:
    incident, events = get_incident(connection, number), timeline(connection, number)
    rises = [change.incident for _, change in events if change.type in ("opened", "escalated")]
    worst = max(reversed(rises), key=lambda risen: risen.level, default=incident)
    reading, unit = worst.reading, worst.reading.get("unit", "")
    reasons = [
        f"{name}, rule {f.rule} ({f.level}){f': {RULES[f.rule]}' if f.rule in RULES else ''}. {f.text}"
        for name, findings in (worst if incident.closed is not None else incident).members.items()
        for f in findings
    ]
    deliveries = [
        (
            f"{row.channel} {row.recipient}".strip(),
            f"{row.notice['type']}, "
            + (
                f"sent {say_time(row.sent_at, zone)}"
                if row.sent_at
                else f"NOT YET SENT. {row.error or ''}".strip()
            ),
        )
        for row in deliveries_of(connection, number)
    ]
    return Explanation(
        incident,
        f"Incident {number}: {incident.subject}, {incident.category}, {incident.level}, "
        f"since {say_time(incident.since, zone)}. It is {standing_of(incident, zone, now)}.",
        reasons,
        _basis(connection, reading, zone) if "time" in reading else [],
        [(say_time(time, zone), amount(value, unit)) for time, value in reading.get("readings", ())],
        [(say_time(time, zone), _told(change, zone)) for time, change in events],
        deliveries,
    )


def standing_of(incident: Incident, zone: str, now: float) -> str:
    if incident.closed is not None:
        return f"over since {say_time(incident.closed, zone)}"
    words = ["acknowledged" if incident.acknowledged else "open"]
    words += (
        [f"shelved until {say_time(incident.shelved_until or 0, zone)}"] if incident.is_shelved(now) else []
    )
    return ", ".join([*words, "held until a person closes it"] if incident.latched else words)


def reminders_folded(timeline: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """A day of reminders would bury what people said."""
    folded = []
    for are_reminders, run in groupby(timeline, lambda row: row[1].startswith("Reminder. Nobody")):
        rows = list(run)
        if are_reminders and len(rows) > 1:
            rows = [(rows[-1][0], f"{rows[-1][1]} ({len(rows)} reminders since {rows[0][0]})")]
        folded += rows
    return folded


def _basis(connection: Connection, reading: dict[str, Any], zone: str) -> list[str]:
    unit = reading["unit"]
    lines = [f"At {say_time(reading['time'], zone)} it read {amount(reading['observed'], unit)}."]
    if reading["expected"] is not None:
        band = f"{amount(reading['lower'], '')} to {amount(reading['upper'], unit)}"
        lines[0] += f" From the loads, {amount(reading['expected'], unit)} was expected (95% band {band})."
    if reading["outside_experience"]:
        lines.append("The loads were outside the reference's experience, so its band was widened.")
    for role in ("reference", "forecaster"):
        for model in find_models(connection, id=reading[role]) if reading[role] else ():
            period = f"{say_time(model.learned_from, zone)} to {say_time(model.learned_to, zone)}"
            lines.append(f"The {role} was model {model.id} ({model.summary['name']}), learned from {period}.")
    if reading["reference"] is None:
        lines.append("There was no reference yet.")
    for level, (low, high) in reading["limits"].items():
        sides = [
            f"{word} {amount(side, unit)}"
            for word, side in (("below", low), ("above", high))
            if side is not None
        ]
        lines.append(f"The {level} limit was {' or '.join(sides)}.")
    return lines + [
        f"The {level} rate limit was {amount(rate, unit)} a day."
        for level, rate in reading["rate_limits"].items()
    ]


def _told(change: Change, zone: str) -> str:
    incident = change.incident
    what = {
        "opened": f"Opened at {incident.level} ({', '.join(incident.rules)}).",
        "escalated": f"Rose from {change.previous_level} to {incident.level} ({', '.join(incident.rules)}).",
        "updated": f"Now {incident.level}." if incident.level != change.previous_level else "",
        "reminder": "Reminder.",
        "resolved": "Resolved.",
        "acknowledged": f"Acknowledged by {change.who}.",
        "commented": f"{change.who}:",
        "shelved": f"Shelved by {change.who} until {say_time(incident.shelved_until or 0, zone)}.",
    }[change.type]
    return " ".join(filter(None, [what, "Its readings arrived late." if change.late else "", change.note]))
