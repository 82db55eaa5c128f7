"""What people do to an incident, and what happens while they do nothing."""

from collections.abc import Mapping
from dataclasses import replace

from alerts.incidents.incident import Change, Incident
from alerts.levels import Level
from models.durations import say_duration


def acknowledge(incident: Incident, who: str, note: str) -> Change:
    after = replace(incident, acknowledged=True)
    return Change("acknowledged", after, incident.level, note=note, quiet=True, who=who)


def comment(incident: Incident, who: str, note: str) -> Change:
    return Change("commented", incident, incident.level, note=note, quiet=True, who=who)


def shelve(incident: Incident, until: float, who: str, note: str) -> Change:
    return Change(
        "shelved", replace(incident, shelved_until=until), incident.level, note=note, quiet=True, who=who
    )


def close(incident: Incident, who: str, note: str, now: float) -> Change:
    """If an instrument's next reading is still in breach, that opens a new incident."""
    after = replace(incident, closed=now, lingering=incident.topic == "condition")
    return Change("resolved", after, incident.level, "closed", f"Closed by {who}. {note}".strip(), who=who)


def awaits_answer(incident: Incident, now: float) -> bool:
    return incident.closed is None and not incident.acknowledged and not incident.is_shelved(now)


def remind(incident: Incident, every: Mapping[str, float], now: float) -> Change | None:
    """Once a shelving ends, and at the level's interval while nobody has acknowledged it."""
    if incident.closed is None and incident.shelved_until is not None and not incident.is_shelved(now):
        after = replace(incident, shelved_until=None, told_at=now)
        return Change("reminder", after, incident.level, note="It is no longer shelved, and still stands.")
    interval = every.get(str(incident.level))
    # Either way, so that a clock set back does not put reminders off.
    if interval is None or not awaits_answer(incident, now) or abs(now - incident.told_at) < interval:
        return None
    return unanswered(replace(incident, told_at=now), now)


def unanswered(incident: Incident, now: float) -> Change:
    since = incident.unanswered_since(min(incident.level, Level.YELLOW))  # by default, a blue is not sent
    note = f"Nobody has acknowledged it for {say_duration(max(now - since, 0))}."
    return Change("reminder", incident, incident.level, note=note)
