"""The verbs on incidents."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from daemon.cli.options import DEFAULT_CONFIG, ConfigPath, Who, duration_of
from daemon.cli.site import open_site
from daemon.times import parse_instant, say_time

if TYPE_CHECKING:
    from alerts.incidents.incident import Change, Incident

Number = Annotated[int, Argument(metavar="INCIDENT", help="The incident's number.")]
Note = Annotated[str, Option("--why", "--note", help="A note for the record.")]


def incidents(
    config: ConfigPath = DEFAULT_CONFIG,
    past: Annotated[str | None, Option(help="Also those that ended within this long, as 30d.")] = None,
) -> None:
    """List the open incidents."""
    from daemon.store.incidents import incidents_between, open_incidents

    now = time.time()
    with open_site(config) as (settings, store), store.read() as connection:
        found = (
            incidents_between(connection, now - duration_of("--past", past), now)
            if past
            else open_incidents(connection)
        )
    if found:
        print_incidents(found, settings.site.timezone)
    else:
        print("There are no incidents.")


def explain(number: Number, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Show the readings, model, limits and rule behind an incident."""
    from daemon import explanation
    from daemon.cli.terminal import printable

    with open_site(config) as (settings, store), store.read() as connection:
        told = explanation.explain(connection, number, settings.site.timezone, time.time())
    print(printable(told.headline))
    timeline = explanation.reminders_folded(told.timeline)
    tables = {"Readings": told.readings, "Timeline": timeline, "Notices": _folded(told.deliveries)}
    sections = {"Why": told.reasons, "Basis, when it rose to its worst": told.basis} | {
        k: ["  ".join(row) for row in v] for k, v in tables.items()
    }
    for heading, lines in sections.items():
        if lines:
            print(f"\n{heading}", *(f"  {printable(line)}" for line in lines), sep="\n")


def _folded(deliveries: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Only each recipient's last sent reminder: a night of them would bury a notice that is stuck."""
    sent = [i for i, (_, text) in enumerate(deliveries) if text.startswith("incident.reminder, sent")]
    counts, last = Counter(deliveries[i][0] for i in sent), {deliveries[i][0]: i for i in sent}
    earlier = set(sent) - set(last.values())
    return [
        (to, f"{text} (the last of {counts[to]})" if i == last.get(to) and counts[to] > 1 else text)
        for i, (to, text) in enumerate(deliveries)
        if i not in earlier
    ]


def acknowledge(number: Number, who: Who, note: Note = "", config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Say that you are on it. Reminders stop until its level rises."""
    from alerts.incidents import people

    _answer(config, number, lambda incident, _: people.acknowledge(incident, who, note))


def comment(number: Number, text: str, who: Who, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Add a note to an incident's timeline."""
    from alerts.incidents import people

    _answer(config, number, lambda incident, _: people.comment(incident, who, text))


def shelve(
    number: Number,
    until: Annotated[str, Option(help="A time, or a span from now such as 3d.")],
    who: Who,
    note: Note = "",
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Keep an incident quiet until a time. A higher level or a new rule still notifies."""
    from alerts.incidents import people

    def act(incident: "Incident", zone: str) -> "Change":
        is_span = until[-1:].islower()
        end = time.time() + duration_of("--until", until) if is_span else parse_instant(until, zone)
        return people.shelve(incident, end, who, note)

    _answer(config, number, act)


def close(number: Number, who: Who, note: Note = "", config: ConfigPath = DEFAULT_CONFIG) -> None:
    """End an incident. A new reading that is still in breach opens another."""
    from alerts.incidents import people

    _answer(config, number, lambda incident, _: people.close(incident, who, note, time.time()))


def print_incidents(found: Sequence["Incident"], zone: str) -> None:
    from daemon.cli.terminal import print_table
    from daemon.explanation import standing_of

    rows = [
        [
            str(i.id),
            str(i.level),
            i.category,
            i.subject,
            " ".join(i.rules),
            say_time(i.since, zone),
            standing_of(i, zone, time.time()),
        ]
        for i in found
    ]
    print_table(["incident", "level", "category", "about", "rules", "since", "standing"], rows)


def _answer(config: Path, number: int, act: Callable[["Incident", str], "Change"]) -> None:
    from daemon.answers import answer
    from daemon.cli.terminal import printable
    from daemon.explanation import standing_of
    from daemon.store.series import series_id
    from daemon.store.statuses import get_status

    with open_site(config) as (settings, store):
        zone, now = settings.site.timezone, time.time()
        incident = answer(store, settings, number, lambda incident: act(incident, zone), now)
        # With its level, which may have risen since the person last looked.
        subject = printable(incident.subject)
        print(f"Incident {number} ({subject}, {incident.level}) is {standing_of(incident, zone, now)}.")
        if incident.closed is not None and incident.topic == "readings":
            with store.read() as connection:
                status = get_status(connection, series_id(connection, incident.subject) or 0)
            if status and status.findings:
                print(f"{subject} is still {status.level}. A new reading in breach opens another incident.")
