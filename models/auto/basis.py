"""The shapes that a dam's response to its loads can take, in groups that share a prior."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.auto.inputs import Inputs
from models.durations import DAY, YEAR
from models.features import rounded_hinge
from models.record import Floats, Loads, Series
from models.storage import storable

_BENDS, _DELAYED_BENDS, _GATES = 10, 5, 4
_SLOW = {"level": 7 * DAY, "temperature": 20 * DAY, "rainfall": 10 * DAY}
"""Lags from these on reach the body of the dam or its foundation, and get priors of their own."""

PARTS = {
    "level": ("level", "level curve", "level delay", "level memory", "delayed curve", "level by delay"),
    "thermal": (
        "skin",
        "core",
        "season",
        "half year",
        "day",
        "cold start",
        "level by skin",
        "level by core",
        "level by season",
    ),
    "rain": ("rain", "wetness"),
}

Pairs = list[tuple[int, int]]


@storable("auto.basis")
@dataclass(frozen=True, eq=False)
class Basis:
    """Every column is the product of two atoms, so that a design takes few steps however many it has.

    The atoms are 1, the inputs, the cycles, the fading of a cold start and, with a level:
    how far each of its lags is behind it,
    rounded hinges of it, the same of its slow lags less its own, and gates that open as it rises.
    """

    inputs: Inputs
    yearly: bool
    daily: bool
    cold_start: float | None
    """When the temperature began, if so lately that its slow lags started from a guess."""

    @classmethod
    def for_readings(cls, inputs: Inputs, readings: Series, loads: Loads) -> "Basis":
        """A cycle is offered only to a record that is long enough, and read often enough, to show it."""
        span = readings.times[-1] - readings.times[0]
        begin = float(loads.temperature.times[0]) if "temperature" in inputs.constants else -np.inf
        daily = bool(span >= 3 * DAY and readings.pace <= DAY / 3)
        return cls(inputs, bool(span >= YEAR), daily, begin if readings.times[0] - begin < YEAR else None)

    def design(self, values: Floats, times: Floats) -> Floats:
        """The columns, from the inputs' `values` at `times`."""
        atoms = [np.ones((*times.shape, 1)), values, self.cycles(times)]
        if self.cold_start is not None:
            atoms.append(np.exp(np.minimum(self.cold_start - times, 0)[..., None] / self._slow_lags))
        if level := self.inputs.columns.get("level"):
            lags, hinges = values[..., level], self._hinges
            low, high = (
                end[..., level.start, None, None] for end in (self.inputs.lowest, self.inputs.highest)
            )
            reached = (
                ((lags - low) / (high - low)).take(hinges.lags, axis=-1) - hinges.knots
            ) / hinges.widths
            # Past the last knot a hinge is straight, so a record flood is not raised to a power.
            bent = rounded_hinge(reached)
            atoms += [
                lags - lags[..., :1],
                (high - low) * (bent @ hinges.mixing),
                np.tanh(reached[..., -_GATES:]),
            ]
        # With the atoms' axis first, picking one is a plain copy.
        every = np.concatenate([atom.transpose(-1, *range(times.ndim)) for atom in atoms])
        left, right = self._factors
        design = every.take(left, axis=0)
        design *= every.take(right, axis=0)
        return np.asarray(np.moveaxis(design, 0, -1))

    def groups(self, values: Floats, times: Floats) -> dict[str, Floats]:
        ends = np.cumsum([len(pairs) for pairs in self._pairs.values()])
        return dict(zip(self._pairs, np.split(self.design(values, times), ends[:-1], axis=1), strict=True))

    def cycles(self, times: Floats) -> Floats:
        """A sine and a cosine for each of two harmonics of the year, and of the day."""
        frequencies, phases = self._harmonics
        return np.sin(times[..., None] * frequencies + phases)

    @cached_property
    def _harmonics(self) -> tuple[Floats, Floats]:
        periods = [YEAR, YEAR / 2] * self.yearly + [DAY, DAY / 2] * self.daily
        return 2 * np.pi / np.repeat(periods, 2), np.tile([0, np.pi / 2], len(periods))

    @cached_property
    def _slow_lags(self) -> Floats:
        return np.array([lag for lag in self.inputs.constants["temperature"] if lag >= _SLOW["temperature"]])

    @cached_property
    def _hinges(self) -> "_Hinges":
        slow = [place for place, lag in enumerate(self.inputs.constants["level"]) if lag >= _SLOW["level"]]
        return _Hinges.of(slow)

    @cached_property
    def _factors(self) -> NDArray[np.intp]:
        return np.array([pair for pairs in self._pairs.values() for pair in pairs]).T.copy()

    @property
    def _pairs(self) -> dict[str, Pairs]:
        """The two atoms of each column, by group."""
        numbers = count(1)

        def take(many: int) -> list[int]:
            return list(islice(numbers, many))

        def quick_and_slow(name: str) -> tuple[list[int], list[int]]:
            lags = self.inputs.constants.get(name, ())
            return take(sum(lag < _SLOW[name] for lag in lags)), take(sum(lag >= _SLOW[name] for lag in lags))

        level = quick_and_slow("level")[0][:1]
        plain = {"constant": [0]}
        plain["skin"], plain["core"] = quick_and_slow("temperature")
        plain["rain"], plain["wetness"] = quick_and_slow("rainfall")
        plain["season"], plain["half year"] = take(2 * self.yearly), take(2 * self.yearly)
        plain["day"], plain["level"] = take(4 * self.daily), level
        crossed = {}
        if self.cold_start is not None:
            # A lag lacks the unknown temperature of before, and makes up for it with more of its own.
            fading = take(len(plain["core"]))
            crossed["cold start"] = [*product([0], fading), *zip(plain["core"], fading, strict=True)]
        if level:
            delay, memory = quick_and_slow("level")
            plain["level delay"], plain["level memory"] = delay[1:], memory
            plain["level curve"], plain["delayed curve"] = take(_BENDS), take(_DELAYED_BENDS * len(memory))
            gates = take(_GATES)
            crossed["level by delay"] = list(product(gates, delay[1:] + memory))
            crossed["level by season"] = list(product(gates, plain["season"]))
            for name in ("skin", "core"):
                crossed[f"level by {name}"] = list(product(gates + level, plain[name]))
        pairs = {name: [(0, atom) for atom in atoms] for name, atoms in plain.items()} | crossed
        return {name: own for name, own in pairs.items() if own}


class _Hinges(NamedTuple):
    """The level curve's, then those of the level and each slow lag for the delayed curve, then the gates.

    Knots and widths are shares of the level's range.
    """

    lags: NDArray[np.intp]
    knots: Floats
    widths: Floats
    mixing: Floats
    """Scales the hinges to unit slope, and takes the level's own from those of its lags."""

    @classmethod
    def of(cls, slow: list[int]) -> "_Hinges":
        sets = [(0, _BENDS, 0.5), *((lag, _DELAYED_BENDS, 0.5) for lag in [0, *slow]), (0, _GATES, 1.0)]
        lags = np.concatenate([np.full(many, lag) for lag, many, _ in sets])
        knots = np.concatenate([np.linspace(0, 1, many + 2)[1:-1] for _, many, _ in sets])
        widths = np.concatenate([np.full(many, share / (many + 1)) for _, many, share in sets])
        each, own = np.diag(widths), slice(_BENDS, _BENDS + _DELAYED_BENDS)
        delayed = each[:, own.stop : -_GATES] - np.tile(each[:, own], len(slow))
        return cls(lags, knots, widths, np.column_stack([each[:, :_BENDS], delayed]))
