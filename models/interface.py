"""What every model offers. Fitting is apart from applying, and applying never looks ahead."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from models.record import Bools, Floats, Loads, Record, Series
from models.storage import storable

COVERAGE = 0.95
BAND_SIGMAS = 1.959964
"""Half the width of a 95% band, in standard deviations of a normal error."""
FEWEST_READINGS = 48


class FitError(Exception):
    """A model cannot be fitted or applied. The message says why, in an engineer's words."""


@dataclass(frozen=True, eq=False)
class Band:
    """Predictions with their 95% limits, NaN where the model has nothing to go on.

    `outside` marks the times whose loads lie beyond those the model learned from.
    """

    predicted: Floats
    lower: Floats
    upper: Floats
    outside: Bools

    @classmethod
    def around(cls, predicted: Floats, half_width: Floats | float, outside: Bools | None = None) -> "Band":
        outside = np.zeros(predicted.shape, dtype=bool) if outside is None else outside
        return cls(predicted, predicted - half_width, predicted + half_width, outside)

    @classmethod
    def unknown(cls, count: int) -> "Band":
        return cls.around(np.full(count, np.nan), 0.0)

    @classmethod
    def joined(cls, bands: Sequence["Band"]) -> "Band":
        if len(bands) == 1:
            return bands[0]
        return cls(
            *(np.concatenate(parts, axis=-1) for parts in zip(*(band.parts for band in bands), strict=True))
        )

    def __getitem__(self, rows: slice | Bools) -> "Band":
        return Band(*[part[..., rows] for part in self.parts])

    def unknown_at(self, rows: Bools) -> "Band":
        gap = np.where(rows, np.nan, 0.0)
        return Band(self.predicted + gap, self.lower + gap, self.upper + gap, self.outside & ~rows)

    def unstacked(self) -> list["Band"]:
        return [self] if self.predicted.ndim == 1 else list(map(Band, *self.parts))

    @property
    def parts(self) -> tuple[Any, ...]:
        return self.predicted, self.lower, self.upper, self.outside

    @property
    def sigma(self) -> Floats:
        return (self.upper - self.lower) / (2 * BAND_SIGMAS)


@storable("summary")
@dataclass(frozen=True)
class Summary:
    """What a fit found, as plain JSON values."""

    name: str
    loads: tuple[str, ...] = ()
    """The loads that the model needs."""
    settings: dict[str, Any] = field(default_factory=dict)
    """What the search chose. Given back to a fit, they spare it the search."""
    scores: dict[str, float] = field(default_factory=dict)
    """Out-of-sample figures, with at least `rmse`."""
    notes: tuple[str, ...] = ()
    """Anything a person should know, such as a filter that was shortened to fit the record."""


class Reference(Protocol):
    """Predicts a reading from the loads alone."""

    @property
    def summary(self) -> Summary: ...

    @property
    def errors(self) -> Series:
        """Out-of-sample errors (observed less predicted) over the period it learned from."""

    @property
    def irreversible_rate(self) -> tuple[float, float] | None:
        """Units a year at the end of that period, with a standard error; None if it has no such part."""

    def expect(self, loads: Loads, times: Floats) -> Band:
        """Each time uses the loads up to and including that time."""

    def parts(self, loads: Loads, times: Floats) -> dict[str, Floats]:
        """`level`, `thermal`, `rain` and `irreversible`, adding up to the prediction; or empty."""


class Forecaster(Protocol):
    """Predicts from recent readings as well as loads. It holds no state between calls."""

    @property
    def summary(self) -> Summary: ...

    @property
    def memory(self) -> int:
        """How many readings before an origin can affect a forecast from it."""

    def next_reading(self, record: Record, times: Floats) -> Band:
        """Each time uses the readings strictly before it, and the loads up to and including it."""

    def ahead(self, record: Record, origins: Floats, times: Floats) -> Band:
        """Each time uses the readings and loads up to and including its origin, and any planned loads."""

    def measures(self, record: Record) -> dict[str, float]:
        """Figures of its own at the newest reading, such as a Markov state. Usually empty."""


class Model(Protocol):
    """A way to fit. With `settings` from an earlier summary it refits; without, it searches first.

    A fit is a pure function of its arguments, and raises `FitError` when it cannot be made.
    """

    def fit_reference(
        self, record: Record, *, settings: Mapping[str, Any] | None = None, seed: int = 0
    ) -> Reference: ...

    def fit_forecaster(
        self, record: Record, horizon: float, *, settings: Mapping[str, Any] | None = None, seed: int = 0
    ) -> Forecaster:
        """`horizon` is the longest lead that `ahead` will be asked for; 0 if only the next reading is."""
