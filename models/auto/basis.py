"""The shapes that a dam's response to its loads can take, in groups that share a prior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.auto.inputs import Inputs
from models.durations import DAY, YEAR
from models.record import Floats, Series
from models.storage import storable

_BENDS, _DELAYED_BENDS, _GATES = 10, 5, 4

PARTS = {
    "level": ("level", "level curve", "level delay", "level memory", "delayed curve", "level by delay"),
    "thermal": ("temperature", "season", "half year", "day", "level by temperature", "level by season"),
    "rain": ("rain",),
}


@storable("auto.basis")
@dataclass(frozen=True, eq=False)
class Basis:
    inputs: Inputs
    yearly: bool
    daily: bool

    @classmethod
    def for_readings(cls, inputs: Inputs, readings: Series) -> "Basis":
        """A cycle is offered only to a record that is long enough, and read often enough, to show it."""
        span = readings.times[-1] - readings.times[0]
        return cls(inputs, bool(span >= YEAR), bool(span >= 3 * DAY and readings.pace <= DAY / 3))

    def design(self, values: Floats, times: Floats) -> Floats:
        return np.concatenate(list(self.groups(values, times).values()), axis=1)

    def groups(self, values: Floats, times: Floats) -> dict[str, Floats]:
        """Columns by group, from the inputs' `values` at `times`."""
        columns = self.inputs.columns
        waves = self.cycles(times)
        groups = {"constant": np.ones((len(times), 1))}
        if self.yearly:
            groups["season"], groups["half year"] = waves[:, :2], waves[:, 2:4]
        if self.daily:
            groups["day"] = waves[:, -4:]
        if "temperature" in columns:
            groups["temperature"] = values[:, columns["temperature"]]
        if "rainfall" in columns:
            groups["rain"] = values[:, columns["rainfall"]]
        if "level" in columns:
            self._add_level(groups, values[:, columns["level"]])
        return groups

    def cycles(self, times: Floats) -> Floats:
        """A sine and a cosine for each of two harmonics of the year, and of the day."""
        frequencies, phases = self._harmonics
        return np.sin(times[:, None] * frequencies + phases)

    def _add_level(self, groups: dict[str, Floats], lags: Floats) -> None:
        bends, delayed_bends, gates, quick = self._knots
        level = lags[:, :1]
        behind = lags[:, 1:] - level
        groups["level"] = level
        groups["level curve"] = _bend(level, bends)
        groups["level delay"] = 10 * behind[:, :quick]
        groups["level memory"] = behind[:, quick:]
        curves = _bend(lags[:, :, None], delayed_bends)
        groups["delayed curve"] = (curves[:, 1 + quick :] - curves[:, :1]).reshape(len(lags), -1)
        gate = np.tanh((level - gates) / (gates[1] - gates[0]))[:, :, None]
        groups["level by delay"] = (gate * behind[:, None, :]).reshape(len(lags), -1)
        for name in ("temperature", "season"):
            if name in groups:
                groups[f"level by {name}"] = (gate * groups[name][:, None, :]).reshape(len(lags), -1)

    @cached_property
    def _harmonics(self) -> tuple[Floats, Floats]:
        periods = [YEAR, YEAR / 2] * self.yearly + [DAY, DAY / 2] * self.daily
        return 2 * np.pi / np.repeat(periods, 2), np.tile([0, np.pi / 2], len(periods))

    @cached_property
    def _knots(self) -> tuple[Floats, Floats, Floats, int]:
        first = self.inputs.columns["level"].start
        low, high = self.inputs.lowest[first], self.inputs.highest[first]
        bends, delayed, gates = (
            np.linspace(low, high, n + 2)[1:-1] for n in (_BENDS, _DELAYED_BENDS, _GATES)
        )
        return bends, delayed, gates, sum(0 < lag < 7 * DAY for lag in self.inputs.constants["level"])


def _bend(values: Floats, knots: Floats) -> Floats:
    """A rounded hinge at each knot. Past the last it is straight, so a record flood is not raised to a power."""
    width = (knots[1] - knots[0]) / 2
    return np.asarray(width * np.logaddexp(0, (values - knots) / width))
