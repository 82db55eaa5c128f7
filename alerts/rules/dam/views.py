"""Which slots the test for a ramp has in view at each reading, and when it need not be run at all."""

from typing import NamedTuple

import numpy as np

from alerts.findings import Finding
from alerts.levels import Level
from alerts.rules.dam.ramps import BLOCK, FEWEST_IN_RAMP, GROSS, VIEW, RampRule, View
from alerts.rules.dam.residuals import Residuals
from alerts.rules.dam.slots import MOST_IN_SLOT, Slots
from alerts.rules.verdict import Verdict
from models.durations import say_duration
from models.record import Bools, Floats, Indices, Loads
from models.tracker.tracker import Tracker, foretell_all

_MOST_SIGMAS = 1e6
"""In a running total, a logger's overflow code such as 9.9e37 would round away every later reading."""


class _Run(NamedTuple):
    """One instrument's part of the residuals."""

    times: Floats
    values: Floats
    scores: Floats
    middle: Floats
    trust: Floats
    predicted: Floats


class _Stretch(NamedTuple):
    """Readings that have the same oldest slot in view."""

    rule: RampRule
    tracker: Tracker
    run: _Run
    slots: Slots
    readings: Indices
    """Counted from the first that is asked about."""
    newest_slots: Indices

    def ramps(self, expected: Floats, covariance: Floats) -> Floats:
        """The onset and rate at each reading, given what the tracker foretells of the slots."""
        run, slots, sigma = self.run, self.slots, self.rule.noise.sigma
        departures = slots.residuals + (run.predicted[slots.ends] - expected) / sigma
        covariance = covariance / sigma**2
        covariance.flat[:: len(expected) + 1] += self.rule.sparseness(slots.counts)
        view = View(run.times[slots.ends], slots.residuals, departures, run.trust[slots.ends], covariance)
        return self.rule.find(view)[self.newest_slots]


def judge_ramps(rules: list[RampRule], residuals: Residuals, loads: Loads) -> Verdict:
    """`rules` has one for each instrument in the residuals. Those that need any work are taken one by one."""
    first, calm_before, paddings = (
        residuals.first,
        residuals.calm_before,
        np.ravel(residuals.padding).tolist(),
    )
    parts = residuals.times, residuals.values, residuals.scores, residuals.middle, residuals.trust
    runs = _Run(*np.atleast_2d(*parts, residuals.band.predicted))
    due = _may_have_changed(rules, runs.times, first) if calm_before else np.ones(len(rules), dtype=bool)
    stretches = []
    for row in np.flatnonzero(due).tolist():
        run = _Run(*[part[row, paddings[row] :] for part in runs])
        stretches += [(row, each) for each in _stretches(rules[row], run, first - paddings[row], calm_before)]
    found = np.full((*runs.times[:, first:].shape, 2), np.nan)
    asked = [(each.tracker, each.run.times[each.slots.ends]) for _, each in stretches]
    for (row, each), foretold in zip(stretches, foretell_all(asked, loads), strict=True):
        found[row, each.readings] = each.ramps(*foretold)

    def explain(index: int) -> Finding:
        onset, rate = found[0, index - first].tolist()
        span, residual = float(residuals.times[index]) - onset, float(residuals.values[index])
        moved = rate * span * rules[0].noise.sigma
        text = (
            f"Over the last {say_duration(span)} the readings have drifted {'up' if moved > 0 else 'down'} "
            f"by about {residuals.say(moved)}, more than the loads and this instrument's usual wander "
            f"explain. The latest is {residuals.say_departure(residual)}."
        )
        return Finding(
            "drift", Level.YELLOW, text, residuals.facts(index, moved) | {"moved": moved, "span": span}
        )

    up = np.isfinite(found[..., 0]).reshape(residuals.times[..., first:].shape)
    return Verdict("drift", residuals.levels(up * Level.YELLOW.value), explain)


def _stretches(rule: RampRule, run: _Run, first: int, calm_before: bool) -> list[_Stretch]:
    """From `first` on, but for those in which the level cannot be up."""
    if rule.tracker is None:
        return []
    rows = np.arange(first - calm_before, len(run.times))
    spikes = run.scores - np.minimum(np.maximum(run.scores, run.middle - GROSS), run.middle + GROSS)
    sigmas = np.minimum(np.maximum(run.values / rule.noise.sigma - spikes, -_MOST_SIGMAS), _MOST_SIGMAS)
    slots = Slots.of(run.times, sigmas, rule.slot)
    seen = slots.ends.searchsorted(rows, "right")
    begins = np.maximum(_view_begins(run.times[rows], rule.slot), rule.tracker.end)
    oldest = np.maximum(
        run.times[slots.ends].searchsorted(begins, "right"), slots.starts.searchsorted(rows - rule.reach)
    )
    stretches, start = [], 0
    while start < len(rows):
        low = oldest[start]
        stop = int(oldest.searchsorted(low, "right"))
        high, was_calm = seen[stop - 1], calm_before and start == 0
        # In a view that was calm, only a new slot that has left the reference can raise the level.
        may_rise = not was_calm or (np.abs(slots.residuals[seen[0] : high]) > rule.least).any()
        if may_rise and high - low >= FEWEST_IN_RAMP:
            asked, own = slice(start + was_calm, stop), Slots._make(column[low:high] for column in slots)
            newest = np.maximum(seen[asked] - low - 1, 0)
            stretches.append(_Stretch(rule, rule.tracker, run, own, rows[asked] - first, newest))
        start = stop
    return stretches


def _may_have_changed(rules: list[RampRule], times: Floats, first: int) -> Bools:
    """False where no slot has come into view or left it since the reading before `first`."""
    slot, reach = np.array([rule.slot for rule in rules]), min(rule.reach for rule in rules)
    changed = np.floor(times[:, first - 1] / slot) != np.floor(times[:, -1] / slot)
    if (edge := times.shape[1] - 1 - reach) > 0:
        # The slot at the edge of reach must have ended before the view begins.
        later = times[:, edge + MOST_IN_SLOT + 1]
        has_ended = np.floor(later / slot) > np.floor(times[:, edge] / slot)
        is_padding = times[:, edge] == times[:, 0]
        changed |= ~(is_padding | (has_ended & (later <= _view_begins(times[:, -1], slot))))
    return np.asarray(changed)


def _view_begins(times: Floats, slot: Floats | float) -> Floats:
    return np.asarray((times // (slot * BLOCK) * BLOCK - VIEW) * slot)
