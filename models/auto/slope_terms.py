"""What a slope's last readings and its loads say of its next move, as terms of about unit size."""

from dataclasses import dataclass

import numpy as np

from models.auto import screening
from models.auto.inputs import Inputs
from models.auto.momentum import momentum
from models.auto.movement import Terms
from models.auto.recent import Recent, spread_rows, windows
from models.durations import YEAR
from models.features import season
from models.record import Floats, Indices, Record
from models.stacks import deeper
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
        unit = max(screening.roughness(readings.values), readings.resolution / 2)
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

    def situation(self, record: Record, newest: Indices, times: Floats, values: Floats) -> Situation:
        """From the rows up to `newest`, with the inputs at `times` being `values`."""
        rows, which = windows(newest)
        past = record.readings[rows]
        recent = Recent.of(past.times, (past.values - past.values[..., -1:]) / deeper(self.unit), _BELIEF)
        rates = recent.rates * deeper(self.pace)
        speed, rebound = momentum(rates)
        forwards = np.sign(speed) / (np.abs(speed) + recent.roughness[..., 2] + 0.1)
        gaining = np.tanh((rates[..., -2:] - rates[..., -3:-1]) * forwards[..., None])[..., which, :]
        speed, rebound = speed[..., which], rebound[..., which]
        speeds = recent.speeds[..., which, :] * deeper(self.pace)

        leads = np.maximum(times - past.times[..., which, -1], 0)
        run = np.minimum(leads, self.reach) / self.pace
        # Across a long gap a slope may stop: count only on the creep that it nearly always keeps up.
        gap = self.least_creep * (leads / self.pace - run)
        # A speed no larger than the noise may be noise, so how far it carries is learned apart.
        moved = speed * run
        unclear = moved * 2 / (speed**2 + 2)
        others = 0.4 * (speeds - speed[..., None]) * run[..., None]

        last, before = (
            self._felt(self.inputs.at(record.loads, past.times[..., back]))[..., which, :]
            for back in (-1, -2)
        )
        change, drive, shift, presumed = self._load_terms(self._felt(values), last, before, times - leads / 2)
        change = _joined(change, gaining, np.log1p(np.abs(speed))[..., None] / 2)
        # A slope that has been still stays so through rain that would speed it up if it were moving.
        briskness = speeds / deeper(np.where(self.creep, self.creep, 1))
        lately = np.maximum(briskness[..., ::4], 0)
        stirred = _joined(drive, 2 * (lately - 1) / (lately + 1.2))

        # Some years a slope is livelier than others.
        creep = self.creep * run * ((np.clip(briskness[..., -2], 0, 3) + 0.1) / 1.1) ** 0.4
        # Loads may also add to a speed instead of multiplying it, as they do on a slope that never rests.
        added = 3 * drive * creep[..., None]
        noise = [6 * unclear[..., None], rebound[..., None], recent.pulls[..., which, :]]
        linear = _joined(*noise, others, shift, added)
        sure = gap + rebound + 0.3 * unclear
        carried, none = 0.9 * (moved - unclear), 0 * gap
        with_speed = Terms(sure, carried, _BACKGROUND * creep, change, stirred, linear, none)
        loads_alone = Terms(gap, none, creep, change[..., :0], 0.85 * drive, 0.2 * linear, presumed)
        return Situation(with_speed, loads_alone, moved + gap, leads, speed, recent.roughness[..., which, :])

    def _load_terms(self, now: Floats, last: Floats, before: Floats, middle: Floats) -> tuple[Floats, ...]:
        """From the loads then and lately: what may change a speed, drive one or shift a reading.

        Last comes the drive that is presumed of any slope: rain and a falling level speed it up.
        """
        constant = np.ones((*middle.shape, 1))
        change, drive = [1.5 * constant], [2.5 * constant]
        shift, presumed = now[..., :0], np.zeros(middle.shape)
        latest, earlier = now - last, last - before
        if rain := self.inputs.columns.get("rainfall"):
            wet, was_wet = now[..., rain], last[..., rain]
            # Rain can move a reading and give it back as the ground dries.
            shift = latest[..., rain][..., :3]
            change += [shift, earlier[..., rain][..., :3], was_wet[..., :1]]
            drive += [0.7 * each for each in (wet, was_wet[..., :2], before[..., rain][..., :1])]
            presumed += 0.35 * (wet.mean(axis=-1) + was_wet[..., 0])
        if level := self.inputs.columns.get("level"):
            lags = now[..., level]
            moves = [
                latest[..., level][..., :1],
                earlier[..., level][..., :1],
                lags[..., :1] - lags[..., -1:],
            ]
            rising = np.tanh(_joined(*moves) / self.level_moves[..., None, :])
            drive += [lags[..., :1], 5 * rising]
            presumed -= rising.mean(axis=-1) / 2
        if self.yearly:
            drive.append(1.4 * season(middle, 1))
        return _joined(*change), _joined(*drive), shift, presumed

    def _felt(self, values: Floats) -> Floats:
        """Loads held to their known range, and rain by its root: the first millimetres count for most."""
        inputs = self.inputs
        felt = np.fmin(np.fmax(values, inputs.lowest[..., None, :]), inputs.highest[..., None, :])
        if rain := inputs.columns.get("rainfall"):
            mean = np.abs(inputs.centre / inputs.spread)[..., None, rain]
            felt[..., rain] = 2 * np.sqrt(np.maximum(felt[..., rain] + mean, 0) * (mean + 0.5)) - 2 * mean
        return felt


def _joined(*columns: Floats) -> Floats:
    return np.concatenate(columns, axis=-1)
