"""What a model is given: an instrument's readings and the loads on the structure."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from models.durations import YEAR
from models.storage import storable

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Indices = NDArray[np.intp]
Structure = Literal["dam", "slope"]
T = TypeVar("T")

LOAD_NAMES = ("level", "temperature", "rainfall")
LOAD_MEMORY = 3 * YEAR
"""Loads older than this before a reading have no noticeable effect on what any model says of it."""


@storable("series")
@dataclass(frozen=True, eq=False)
class Series:
    """Finite values at strictly rising times, at any spacing."""

    times: Floats = field(default_factory=lambda: np.empty(0))
    values: Floats = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return int(self.times.shape[-1])

    def __getitem__(self, rows: slice | Bools | Indices) -> "Series":
        return Series(self.times[..., rows], self.values[..., rows])

    def before(self, time: float) -> "Series":
        return self[: int(self.times.searchsorted(time))]

    def through(self, time: float) -> "Series":
        return self[: int(self.times.searchsorted(time, "right"))]

    def since(self, time: float) -> "Series":
        return self[int(self.times.searchsorted(time)) :]

    @cached_property
    def pace(self) -> float:
        """The median time between readings; NaN with fewer than two."""
        return float(np.median(np.diff(self.times))) if len(self) > 1 else np.nan

    @cached_property
    def resolution(self) -> float:
        """The finest step between its values. One change shows none, so then a millionth of their size."""
        if np.count_nonzero(np.diff(self.values)) > 1:
            return float(np.diff(np.unique(self.values)).min())
        return 1e-6 * float(np.abs(self.values).max()) or 1e-6


@dataclass(frozen=True, eq=False)
class Loads:
    """Reservoir or groundwater level, air temperature, and rain since the row before. Any may be empty.

    `planned` holds loads that the site expects, for forecasts past the last measured one.
    """

    level: Series = field(default_factory=Series)
    temperature: Series = field(default_factory=Series)
    rainfall: Series = field(default_factory=Series)
    planned: "Loads | None" = None
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def present(self) -> dict[str, Series]:
        return {name: series for name in LOAD_NAMES if len(series := getattr(self, name))}

    def before(self, time: float) -> "Loads":
        return Loads(self.level.before(time), self.temperature.before(time), self.rainfall.before(time))

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something from these loads once, for all the instruments that share them."""
        if key not in self._derived:
            self._derived[key] = compute()
        return cast(T, self._derived[key])


@dataclass(frozen=True, eq=False)
class Record:
    readings: Series
    loads: Loads = field(default_factory=Loads)
    structure: Structure = "dam"

    def __getitem__(self, rows: slice | Bools) -> "Record":
        """Some of the readings, with the whole of the loads."""
        return Record(self.readings[rows], self.loads, self.structure)

    def before(self, time: float) -> "Record":
        return Record(self.readings.before(time), self.loads.before(time), self.structure)
