"""What a slope's last readings and its loads say of its next move, as terms of about unit size."""

from dataclasses import dataclass

import numpy as np

from models.auto import screening
from models.auto.inputs import Inputs
from models.auto.momentum import momentum
from models.auto.movement import Terms
from models.auto.recent import Recent, Rows, spread_rows, windows
from models.durations import YEAR
from models.features import season
from models.record import Floats, Record
from models.storage import storable

_SAMPLED_WINDOWS = 2000
_BELIEF = 3.0
"""Low, because a jump taken for a speed is multiplied by the lead."""
_BACKGROUND = 0.12
"""The share of the mean speed that is first put down to the loads, when the present speed is also used."""


@dataclass(frozen=True, eq=False)
class Situation:
    """One row for each forecast."""

    with_speed: Terms
    loads_alone: Terms
    onward: Floats
    """The move if the present speed lasts."""
    leads: Floats
    speed: Floats
    roughness: Floats


@storable("auto.slope-habits")
@dataclass(frozen=True, eq=False)
class Habits:
    """What is usual for a slope. Its speeds are in units a pace."""

    inputs: Inputs
    unit: float
    """The usual change between readings."""
    pace: float
    creep: float
    """The mean speed."""
    least_creep: float
    """What it has kept up over three in four of its windows."""
    fastest: float
    level_moves: Floats
    """Large values of the level's last two changes, and of its lead over its slowest lag."""
    yearly: bool
    reach: float
    """The longest lead over which a speed is carried."""

    @classmethod
    def of(cls, record: Record, inputs: Inputs, reach: float) -> "Habits":
        readings, pace = record.readings, record.readings.pace
        unit = max(screening.roughness(readings.values), screening.resolution(readings.values) / 2)
        rows = windows(spread_rows(len(readings), _SAMPLED_WINDOWS)[1:])[0]
        speeds = Recent.of(readings.times[rows], readings.values[rows] / unit, _BELIEF).speeds * pace
        low, high = np.quantile(speeds[:, -1], [0.25, 0.75])
        moves = np.ones(3)
        if level := inputs.columns.get("level"):
            before, now = (inputs.at(record.loads, readings.times[rows[:, n]])[:, level] for n in (-2, -1))
            moves = 2 * np.std([(now - before)[:, 0]] * 2 + [now[:, 0] - now[:, -1]], axis=1) + 1e-9
        creep, least = float(speeds[:, 0].mean()), float(np.clip(0, low, high))
        fastest = float(np.abs(speeds[:, 1]).max())
        yearly = bool(readings.times[-1] - readings.times[0] >= 2 * YEAR)
        return cls(inputs, unit, pace, creep, least, fastest, moves, yearly, reach)

    def situation(self, record: Record, newest: Rows, times: Floats, values: Floats) -> Situation:
        """From the rows up to `newest`, with the inputs at `times` being `values`."""
        rows, which = windows(newest)
        when, seen = record.readings.times[rows], record.readings.values[rows]
        recent = Recent.of(when, (seen - seen[:, -1:]) / self.unit, _BELIEF)
        rates = recent.rates * self.pace
        speed, rebound = momentum(rates)
        forwards = np.sign(speed) / (np.abs(speed) + recent.roughness[:, 2] + 0.1)
        gaining = np.tanh((rates[:, -2:] - rates[:, -3:-1]) * forwards[:, None])[which]
        speed, rebound, speeds = speed[which], rebound[which], recent.speeds[which] * self.pace

        leads = np.maximum(times - when[which, -1], 0)
        run = np.minimum(leads, self.reach) / self.pace
        # Across a long gap a slope may stop: count only on the creep that it nearly always keeps up.
        gap = self.least_creep * (leads / self.pace - run)
        # A speed no larger than the noise may be noise, so how far it carries is learned apart.
        moved = speed * run
        unclear = moved * 2 / (speed**2 + 2)
        others = 0.4 * (speeds - speed[:, None]) * run[:, None]

        past = self.inputs.at(record.loads, when[:, -2:].ravel())
        felt = self._felt(np.concatenate([values, past]))
        before, last = felt[len(times) :: 2][which], felt[len(times) + 1 :: 2][which]
        change, drive, shift, presumed = self._load_terms(felt[: len(times)], last, before, times - leads / 2)
        change = np.concatenate([change, gaining, np.log1p(np.abs(speed))[:, None] / 2], axis=1)
        # A slope that has been still stays so through rain that would speed it up if it were moving.
        lately = np.maximum(speeds[:, ::4] / (self.creep or 1), 0)
        stirred = np.concatenate([drive, 2 * (lately - 1) / (lately + 1.2)], axis=1)

        # Some years a slope is livelier than others.
        creep = self.creep * run * ((np.clip(speeds[:, -2] / (self.creep or 1), 0, 3) + 0.1) / 1.1) ** 0.4
        # Loads may also add to a speed instead of multiplying it, as they do on a slope that never rests.
        added = 3 * drive * creep[:, None]
        noise = [6 * unclear[:, None], rebound[:, None], recent.pulls[which]]
        linear = np.concatenate([*noise, others, shift, added], axis=1)
        sure = gap + rebound + 0.3 * unclear
        carried, none = 0.9 * (moved - unclear), 0 * gap
        with_speed = Terms(sure, carried, _BACKGROUND * creep, change, stirred, linear, none)
        loads_alone = Terms(gap, none, creep, change[:, :0], 0.85 * drive, 0.2 * linear, presumed)
        return Situation(with_speed, loads_alone, moved + gap, leads, speed, recent.roughness[which])

    def _load_terms(self, now: Floats, last: Floats, before: Floats, middle: Floats) -> tuple[Floats, ...]:
        """From the loads then and lately: what may change a speed, drive one or shift a reading.

        Last comes the drive that is presumed of any slope: rain and a falling level speed it up.
        """
        constant = np.ones((len(now), 1))
        change, drive = [1.5 * constant], [2.5 * constant]
        shift, presumed = now[:, :0], np.zeros(len(now))
        latest, earlier = now - last, last - before
        if rain := self.inputs.columns.get("rainfall"):
            change += [latest[:, rain][:, :3], earlier[:, rain][:, :3], last[:, rain][:, :1]]
            drive += [0.7 * wet for wet in (now[:, rain], last[:, rain][:, :2], before[:, rain][:, :1])]
            # Rain can move a reading and give it back as the ground dries.
            shift = latest[:, rain][:, :3]
            presumed += 0.35 * (now[:, rain].mean(axis=1) + last[:, rain.start])
        if level := self.inputs.columns.get("level"):
            lags = now[:, level]
            moves = [latest[:, level][:, :1], earlier[:, level][:, :1], lags[:, :1] - lags[:, -1:]]
            rising = np.tanh(np.concatenate(moves, axis=1) / self.level_moves)
            drive += [lags[:, :1], 5 * rising]
            presumed -= rising.mean(axis=1) / 2
        if self.yearly:
            drive.append(1.4 * season(middle, 1))
        return np.concatenate(change, axis=1), np.concatenate(drive, axis=1), shift, presumed

    def _felt(self, values: Floats) -> Floats:
        """Loads held to their known range, and rain by its root: the first millimetres count for most."""
        inputs = self.inputs
        felt = np.fmin(np.fmax(values, inputs.lowest), inputs.highest)
        if rain := inputs.columns.get("rainfall"):
            mean = np.abs(inputs.centre[rain] / inputs.spread[rain])
            felt[:, rain] = 2 * np.sqrt(np.maximum(felt[:, rain] + mean, 0) * (mean + 0.5)) - 2 * mean
        return felt
