"""The health of a gauge, whether it is an instrument's or a load's."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from alerts.findings import Finding, amount
from alerts.levels import Level
from alerts.rules.gauge import allowed_silence, recent_pace, spike, stuck
from daemon.config.instruments import Gauge, Instrument
from daemon.config.roster import Roster
from daemon.cycle.snapshot import Snapshot
from daemon.cycle.validate import readings_of, screen
from daemon.store.readings import Rows
from daemon.store.statuses import Status
from models.durations import HOUR, MINUTE, say_duration
from models.record import Bools, Series

ROWS_NEEDED = 250
_SOUND_ROWS_TO_CLEAR = 3
_CLOCK_TOLERANCE = 10 * MINUTE
_LONGEST_UPLOAD_GAP = 26 * HOUR
_UPLOADS_REMEMBERED = _SPELLS_REMEMBERED = 8


def with_gauge_health(
    status: Status, rows: Rows, readings: Series, gauge: Gauge, now: float, *, may_stand_still: bool = False
) -> Status:
    """`status` brought up to date with the gauge's newest rows, as far as they speak of the gauge itself."""
    past, ahead_from = rows, None
    if rows.times[-1] > now:
        past, readings = rows[: int(rows.times.searchsorted(now, "right"))], readings.through(now)
        ahead_from = float(rows.times[len(past)])
    unit = gauge.unit if isinstance(gauge, Instrument) else ""
    faults = [_bad_value(past, readings, gauge, unit, first_look=status.row_time is None)]
    spells = status.stuck_spells
    if not may_stand_still and len(readings):
        # A long run would in time fill the window, and leave nothing to show that it is odd.
        still = (f for f in status.faults if f.rule == "stuck" and f.facts["observed"] == readings.values[-1])
        if fault := next(still, None) or stuck(readings, unit):
            faults.append(fault)
            if (spell := (fault.facts["since"], fault.facts["observed"])) not in spells:
                spells = (*spells, spell)[-_SPELLS_REMEMBERED:]
        faults += [spike(readings, unit)] if status.row_time is not None else []
    if rows.times[-1] > now + _CLOCK_TOLERANCE:
        text = f"It has a reading dated {say_duration(rows.times[-1] - now)} ahead of our clock."
        faults.append(Finding("clock", Level.BLUE, text, {"since": now}))
    upload_gaps = _upload_gaps(status, past, now)
    # A logger that uploads in batches is silent in between. Twice is a habit; once was an outage.
    habit = 1.5 * sorted(upload_gaps)[-2] if len(upload_gaps) > 1 else 0.0
    declared = gauge.overdue if isinstance(gauge, Instrument) else None
    pace = recent_pace(past.times)
    return replace(
        status,
        watched_since=status.watched_since or now,
        faults=tuple(fault for fault in faults if fault),
        stuck_spells=spells,
        time=float(readings.times[-1]) if len(readings) else status.time,
        observed=float(readings.values[-1]) if len(readings) else status.observed,
        pace=None if math.isnan(pace) else pace,
        allowed_silence=declared or max(allowed_silence(past.times, pace), habit),
        upload_gaps=upload_gaps,
        row_time=float(past.times[-1]) if len(past) else None,
        ahead_from=ahead_from,
    )


def read_while_stuck(status: Status, readings: Series) -> Bools:
    """A spell ends at the first other value, so readings that were corrected since count again."""
    was_stuck = np.zeros(len(readings), dtype=bool)
    for since, value in status.stuck_spells:
        start = int(readings.times.searchsorted(since))
        was_stuck[start:] |= np.logical_and.accumulate(readings.values[start:] == value)
    return was_stuck


def load_statuses(snapshot: Snapshot, roster: Roster, statuses: Mapping[str, Status]) -> dict[str, Status]:
    """Of the loads that have changed. One that is also an instrument gets its status from its look."""
    fresh, now = {}, snapshot.now
    rain = {each.loads.rainfall.id for each in roster.instruments.values() if each.loads.rainfall}
    for name, load in roster.loads.items():
        row, status = snapshot.series.get(name), statuses.get(name)
        if row is None or name in roster.instruments or (status is None and snapshot.is_loading(row)):
            continue
        if status is None or row.changed_from is not None or (status.ahead_from or math.inf) <= now:
            rows = snapshot.windows.rows(snapshot.connection, row, now, ROWS_NEEDED)
            readings = readings_of(rows, load, snapshot.declared.get(name, ()))
            status = status or Status("", history_before=row.first_time or 0.0)
            fresh[name] = with_gauge_health(status, rows, readings, load, now, may_stand_still=name in rain)
    return fresh


def _bad_value(rows: Rows, readings: Series, gauge: Gauge, unit: str, first_look: bool) -> Finding | None:
    """The fault lasts through a few sound rows, so that a gauge that comes and goes is one incident."""
    count = 1 if first_look else _SOUND_ROWS_TO_CLEAR
    if rows.times[-count:].tolist() == readings.times[-count:].tolist():
        return None
    recent = rows[-count:]
    values, invalid, out_of_range = screen(recent.values, gauge)
    if out_of_range.any() and gauge.range:
        value, (low, high) = float(values[out_of_range][-1]), gauge.range
        text = f"{amount(value, unit)} is outside the sensor's range of {low:g} to {high:g}."
        facts = {"observed": value, "since": float(recent.times[out_of_range][-1])}
        return Finding("out_of_range", Level.YELLOW, text, facts)
    if invalid.any():
        raw = float(recent.values[invalid][-1])
        what = f"the missing code {raw:g}" if raw in gauge.missing else "no usable number"
        return Finding(
            "invalid", Level.YELLOW, f"It sent {what}.", {"since": float(recent.times[invalid][-1])}
        )
    return None


def _upload_gaps(status: Status, rows: Rows, now: float) -> tuple[float, ...]:
    if status.row_time is None or not len(rows) or rows.times[-1] <= status.row_time:
        return status.upload_gaps
    silence = now - status.row_time
    return (*status.upload_gaps, silence if silence <= _LONGEST_UPLOAD_GAP else 0.0)[-_UPLOADS_REMEMBERED:]
