"""Forecasts for a slope. It never comes back to where it was, so the loads act on its speed."""

from dataclasses import dataclass

import numpy as np

from models.auto import screening
from models.auto.bands import fit_width
from models.auto.inputs import Inputs
from models.auto.ladder import Ladder
from models.auto.momentum import momentum
from models.auto.movement import Terms, fit_movement
from models.auto.recent import Recent, Rows, examples, windows
from models.durations import DAY, YEAR
from models.features import season
from models.record import Floats, Record
from models.storage import storable

_EXAMPLES = 4000

_SPEED_LASTS = 14 * DAY
"""The lead at which, before any evidence, the loads alone are as good a guide as the present speed."""


@storable("auto.slope-scales")
@dataclass(frozen=True, eq=False)
class SlopeScales:
    """What is usual for this slope, by which a situation is turned into terms of about unit size."""

    inputs: Inputs
    unit: float
    """The usual change between readings."""
    pace: float
    creep: float
    """The mean speed, in units a pace."""
    least_creep: float
    """What it has kept up over three in four of its windows."""
    yearly: bool
    reach: float
    """The longest lead over which a speed is carried."""
    level_moves: Floats
    """Large values of the level's last two changes, and of its lead over its slowest lag."""

    def terms(
        self, record: Record, newest: Rows, times: Floats, values: Floats
    ) -> tuple[Terms, Floats, Floats, Floats]:
        """Also the leads, the present speeds and the recent roughness."""
        readings = record.readings
        rows, which = windows(newest)
        when, seen = readings.times[rows], readings.values[rows]
        recent = Recent.of(when, (seen - seen[:, -1:]) / self.unit)
        rates = recent.rates * self.pace
        speed, rebound = momentum(rates)
        noise = recent.roughness[:, 2] + 0.1
        gaining = (rates[:, -2:] - rates[:, -3:-1]) * (np.sign(speed) / (np.abs(speed) + noise))[:, None]
        own = np.concatenate([np.tanh(gaining), np.log1p(np.abs(speed))[:, None] / 2], axis=1)[which]
        speed, rebound, speeds = speed[which], rebound[which], recent.speeds[which] * self.pace
        leads = np.maximum(times - when[which, -1], 0)
        run = np.minimum(leads, self.reach) / self.pace
        moved = speed * run
        clear = speed**2 / (speed**2 + 2)

        past = self.inputs.at(record.loads, when[:, -2:].ravel())
        felt = self._felt(np.concatenate([values, past]))
        now, (before, last) = felt[: len(times)], felt[len(times) :].reshape(len(rows), 2, -1).swapaxes(0, 1)
        last, before = last[which], before[which]
        constant = np.ones((len(times), 1))
        change, drive = [1.5 * constant, own], [2.5 * constant]
        if rain := self.inputs.columns.get("rainfall"):
            change += [(now - last)[:, rain][:, :3], (last - before)[:, rain][:, :3]]
            change.append(last[:, rain][:, :1])
            drive += [now[:, rain], last[:, rain][:, :2], before[:, rain][:, :1]]
        if level := self.inputs.columns.get("level"):
            first = slice(level.start, level.start + 1)
            moves = [(now - last)[:, first], (last - before)[:, first], now[:, first] - now[:, level][:, -1:]]
            drive += [now[:, first], np.tanh(np.concatenate(moves, axis=1) / self.level_moves) * 2]
        # A slope that has been still stays so through rain that would speed it up if it were moving.
        lately = np.maximum(speeds[:, ::4] / (self.creep or 1), 0)
        drive.append(2 * (lately - 1) / (lately + 1.2))
        if self.yearly:
            drive.append(1.4 * season(times - leads / 2, 1))
        others = speeds * run[:, None] - moved[:, None]
        unclear = moved * (1 - clear)
        linear = [6 * unclear[:, None], rebound[:, None], recent.pulls[which], 0.4 * others]
        blocks = (np.concatenate(block, axis=1) for block in (change, drive, linear))
        # Across a long gap a slope may stop: count only on the creep that it nearly always keeps up.
        sure = rebound + 0.3 * unclear + self.least_creep * (leads / self.pace - run)
        terms = Terms(sure, 0.9 * moved * clear, self.creep * run, *blocks)
        return terms, leads, speed, recent.roughness[which]

    def _felt(self, values: Floats) -> Floats:
        """Loads held to their known range, and rain by its root: the first millimetres count for most."""
        inputs = self.inputs
        felt = np.fmin(np.fmax(values, inputs.lowest), inputs.highest)
        if rain := inputs.columns.get("rainfall"):
            mean = inputs.centre[rain] / inputs.spread[rain]
            felt[:, rain] = 2 * np.sqrt(np.maximum(felt[:, rain] + mean, 0) * (mean + 0.5)) - 2 * mean
        return felt


@storable("auto.slope")
@dataclass(frozen=True, eq=False)
class Slope:
    """Two forecasts are blended: one that carries the present speed on, and one from the loads alone."""

    scales: SlopeScales
    ladder: Ladder
    with_speed: Floats
    """Weights, one column for each rung; as are the next."""
    loads_alone: Floats
    shares: Floats
    """The share of the forecast from the loads alone, for each rung."""
    fastest: float
    widths: Floats

    def forecast(self, record: Record, newest: Rows, times: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Predictions and half their bands, from the rows up to `newest` and the inputs' `values` then."""
        terms, leads, speed, roughness = self.scales.terms(record, newest, times, values)
        carried = terms.with_speed().moves(self.with_speed)
        driven = terms.loads_alone().moves(self.loads_alone)
        # A slope that is faster than ever before has stopped answering to its loads as it did.
        usual = self.shares / (1 + (speed[:, None] / self.fastest) ** 4)
        rungs = self.ladder.shares(leads)
        move = ((carried + usual * (driven - carried)) * rungs).sum(axis=1)
        width = (_error_scales(roughness, move) * (rungs @ self.widths)).sum(axis=1)
        unit = self.scales.unit
        return record.readings.values[newest] + unit * move, unit * width * self.ladder.growth(leads)


def fit_slope(record: Record, inputs: Inputs, ladder: Ladder) -> Slope:
    readings = record.readings
    floor = screening.resolution(readings.values) / 2
    unit = max(screening.roughness(readings.values), floor)
    span = readings.times[-1] - readings.times[0]
    steps = Recent.of(*_last_steps(record, unit))
    creep = float(steps.rates[:, -1].mean()) * readings.pace
    low, high = np.quantile(steps.speeds[:, -1], [0.25, 0.75]) * readings.pace
    least = float(np.clip(0, low, high))
    moves = np.ones(3)
    if level := inputs.columns.get("level"):
        lags = inputs.at(record.loads, readings.times[-_EXAMPLES:])[:, level]
        moves = 2 * np.array([np.diff(lags[:, 0]).std()] * 2 + [(lags[:, 0] - lags[:, -1]).std()]) + 1e-9
    scales = SlopeScales(
        inputs, unit, readings.pace, creep, least, bool(span >= 2 * YEAR), 2 * ladder.leads[-1], moves
    )
    rungs = [_fit_rung(scales, record, lead, floor / unit) for lead in ladder.leads]
    with_speed, loads_alone, shares, widths = (np.array(each) for each in zip(*rungs, strict=True))
    fastest = 1.5 * float(np.abs(steps.speeds[:, 1]).max()) * readings.pace + 1
    return Slope(scales, ladder, with_speed.T, loads_alone.T, shares, fastest, widths)


def _last_steps(record: Record, unit: float) -> tuple[Floats, Floats]:
    readings = record.readings
    rows = windows(np.unique(np.linspace(1, len(readings) - 1, _EXAMPLES).astype(np.intp)))[0]
    return readings.times[rows], readings.values[rows] / unit


def _fit_rung(
    scales: SlopeScales, record: Record, lead: float, floor: float
) -> tuple[Floats, Floats, float, Floats]:
    readings = record.readings
    newest, targets, overlap = examples(readings, lead, _EXAMPLES)
    times = readings.times[targets]
    terms, leads, speed, roughness = scales.terms(
        record, newest, times, scales.inputs.at(record.loads, times)
    )
    moves = (readings.values[targets] - readings.values[newest]) / scales.unit
    deviations = np.repeat(
        [0.12, 0.45, 0.05], [terms.change.shape[1], terms.drive.shape[1], terms.linear.shape[1]]
    )
    outages = np.maximum(leads / lead / 2, 1)
    sizes = np.hypot(outages, 0.1 * speed * leads / scales.pace)
    first, errors = fit_movement(terms.with_speed(), moves, deviations, sizes, overlap, robust=True)
    second, others = fit_movement(terms.loads_alone(), moves, deviations, outages, overlap, robust=False)
    # Roots, so that a few surges do not outvote the years at rest.
    better = np.sqrt(np.hypot(errors, floor)).sum() / np.sqrt(np.hypot(others, floor)).sum()
    odds = lead / _SPEED_LASTS * better**20
    share = float(odds / (1 + odds))
    errors = errors + share * (others - errors)
    return first, second, share, fit_width(_error_scales(roughness, moves - errors), errors, floor)


def _error_scales(roughness: Floats, moves: Floats) -> Floats:
    return np.concatenate([np.ones((len(moves), 1)), roughness, np.abs(moves)[:, None]], axis=1)
