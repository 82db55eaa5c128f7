"""Forecasts for a slope. It never comes back to where it was, so the loads act on its speed."""

from dataclasses import dataclass

import numpy as np

from models.auto.bands import fit_width
from models.auto.inputs import Inputs
from models.auto.ladder import Ladder
from models.auto.movement import fit_movement
from models.auto.recent import examples
from models.auto.slope_terms import Habits
from models.durations import DAY
from models.record import Floats, Indices, Record
from models.storage import storable

_EXAMPLES = 4000
_SPEED_LASTS = 10 * DAY
"""The lead at which, before any evidence, the loads alone are as good a guide as the present speed."""


@storable("auto.slope", 2)
@dataclass(frozen=True, eq=False)
class Slope:
    """Two forecasts are blended: one that carries the present speed on, and one from the loads alone."""

    habits: Habits
    ladder: Ladder
    with_speed: Floats
    """Weights, one row for each rung; as are the next."""
    loads_alone: Floats
    shares: Floats
    """The share of the forecast from the loads alone."""
    widths: Floats

    def forecast(
        self, record: Record, newest: Indices, times: Floats, values: Floats
    ) -> tuple[Floats, Floats]:
        """Predictions and half their bands, from the rows up to `newest` and the inputs' `values` then."""
        seen, unit = self.habits.situation(record, newest, times, values), self.habits.unit
        carried, driven = (
            seen.with_speed.moves(self.with_speed.mT),
            seen.loads_alone.moves(self.loads_alone.mT),
        )
        rungs = self.ladder.shares(seen.leads)
        learned = ((carried + self.shares[..., None, :] * (driven - carried)) * rungs).sum(axis=-1)
        # What was learned does not hold for a slope that is faster than ever before: its speed goes on.
        known = 1 / (1 + (seen.speed / (1.5 * self.habits.fastest + 1)) ** 4)
        move = known * learned + (1 - known) * seen.onward
        width = (_error_scales(seen.roughness, move) * (rungs @ self.widths)).sum(axis=-1)
        # A history of even noise cannot teach the band to follow a gauge that turns noisy.
        width = np.maximum(width, seen.roughness[..., 1:].min(axis=-1))
        return record.readings.values[..., newest] + unit * move, unit * width * self.ladder.growth(
            seen.leads
        )


def fit_slope(record: Record, inputs: Inputs, ladder: Ladder) -> Slope:
    habits = Habits.of(record, inputs, 2 * ladder.leads[-1])
    floor = record.readings.resolution / 2 / habits.unit
    rungs = [_fit_rung(habits, record, lead, floor) for lead in ladder.leads]
    return Slope(habits, ladder, *(np.array(each) for each in zip(*rungs, strict=True)))


def _fit_rung(
    habits: Habits, record: Record, lead: float, floor: float
) -> tuple[Floats, Floats, float, Floats]:
    readings = record.readings
    newest, targets, overlap = examples(readings, lead, _EXAMPLES)
    times = readings.times[targets]
    seen = habits.situation(record, newest, times, habits.inputs.at(record.loads, times))
    raw = (readings.values[targets] - readings.values[newest]) / habits.unit
    # A spike or a re-zeroing is far beyond any move that the slope has kept up.
    most = 3 * (habits.fastest + 3) * np.maximum(seen.leads / habits.pace, 1)
    moves = raw.clip(-most, most)
    outages = np.maximum(seen.leads / lead / 2, 1)
    sizes = np.hypot(outages, 0.1 * seen.speed * seen.leads / habits.pace)
    with_speed, errors = fit_movement(seen.with_speed, moves, sizes, overlap, robust=True)
    loads_alone, others = fit_movement(seen.loads_alone, moves, outages, overlap, robust=False)
    # Roots, so that a few surges do not outvote years at rest. A slope that sleeps through most wet seasons
    # must not be forecast to move in each, so evidence against the loads counts for more than evidence for.
    better = np.sqrt(np.hypot(errors, floor)).sum() / np.sqrt(np.hypot(others, floor)).sum()
    odds = lead / _SPEED_LASTS * better ** (4 if better > 1 else 20)
    share = float(odds / (1 + odds))
    errors = errors + share * (others - errors)
    return (
        with_speed,
        loads_alone,
        share,
        fit_width(_error_scales(seen.roughness, moves - errors), errors, floor),
    )


def _error_scales(roughness: Floats, moves: Floats) -> Floats:
    return np.concatenate([np.ones((*moves.shape, 1)), roughness, np.abs(moves)[..., None]], axis=-1)
