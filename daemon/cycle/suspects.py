"""A faulty load shifts the residuals of every instrument that shares it."""

from collections.abc import Mapping

from alerts.findings import Finding
from alerts.incidents.conditions import Condition
from alerts.levels import Level
from alerts.rules.loads import jumped_before
from daemon.config.roster import Roster
from daemon.cycle.snapshot import Snapshot
from daemon.store.statuses import Status
from daemon.times import say_time
from models.durations import DAY

_RESIDUAL_RULES = {"residual", "step", "drift", "scatter", "state"}
_ONSET_READINGS = 10
_SHORTEST_ONSET = 3 * DAY


def suspect_loads(
    snapshot: Snapshot,
    roster: Roster,
    statuses: Mapping[str, Status],
    onsets: Mapping[str, float],
    timezone: str,
) -> dict[str, Condition]:
    """For each instrument whose residuals have shifted, the load that jumped or stuck just before.

    A load is suspect only if at least two instruments, and half of those that use it, have shifted.
    `onsets` gives the start of each open incident.
    """
    shifted = {
        name for name, status in statuses.items() if any(f.rule in _RESIDUAL_RULES for f in status.findings)
    }
    if len(shifted) < 2:
        return {}
    users: dict[tuple[str, str], list[str]] = {}
    for name, instrument in roster.instruments.items():
        if name in statuses and statuses[name].expected is not None:
            for role, load in instrument.loads.named().items():
                users.setdefault((role, load.id), []).append(name)
    suspects: dict[str, Condition] = {}
    for (role, load_name), names in users.items():
        misled = [name for name in names if name in shifted]
        if role == "rainfall" or len(misled) < max(2, len(names) / 2) or load_name not in statuses:
            continue
        starts = sorted(onsets.get(name, statuses[name].time or 0.0) for name in misled)
        onset = starts[len(starts) // 2]
        span = max(_ONSET_READINGS * (statuses[misled[0]].pace or 0.0), _SHORTEST_ONSET)
        series = getattr(snapshot.loads(roster.instruments[misled[0]].loads, onset), role)
        stuck = [fault.facts["since"] for fault in statuses[load_name].faults if fault.rule == "stuck"]
        since = stuck[0] if stuck and stuck[0] <= onset else jumped_before(series, onset, span)
        if since is not None:
            text = (
                f"It {'stuck' if since in stuck else 'jumped'} at {say_time(since, timezone)}, "
                f"and {len(misled)} of the {len(names)} instruments that use it have shifted since."
            )
            condition = Condition(load_name, Finding("suspect_load", Level.YELLOW, text), since)
            suspects |= dict.fromkeys(misled, condition)
    return suspects
