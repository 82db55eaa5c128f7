"""A history made ready for regression: spikes left out, steps given columns, rows weighted."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from models.auto import screening
from models.auto.basis import Basis
from models.auto.irreversible import TimeTerms
from models.auto.noise import Noise
from models.auto.regression import design_of
from models.record import Bools, Floats, Loads, Series

_MOST_ROWS, _NEWEST_ROWS = 3000, 600
_GROSS_SIGMAS, _SPIKE_SIGMAS = 12, 6
_RESPONSE_DOUBT = 0.15


@dataclass(frozen=True, eq=False)
class Problem:
    basis: Basis
    readings: Series
    shapes: dict[str, Floats]
    """The basis at every reading."""
    floor: float
    """The least noise that the record's resolution allows."""
    kept: Bools
    steps: Floats
    unevenness: Series
    """Relative noise as a function of the response to the loads."""
    sizes: Floats
    """The same at every reading."""

    @classmethod
    def pose(cls, basis: Basis, readings: Series, loads: Loads) -> "Problem":
        """Only what is gross is set apart at first: until the loads are taken out, a response looks odd."""
        readings = sampled(readings, _MOST_ROWS, _NEWEST_ROWS)
        times, values = readings.times, readings.values
        floor = readings.resolution / 12**0.5
        kept = ~screening.spikes(values, _GROSS_SIGMAS, floor)
        steps = times[kept][screening.steps(readings[kept], 3 * screening.roughness(values) + floor)]
        shapes = basis.groups(basis.inputs.at(loads, times), times)
        even = Series(np.zeros(1), np.ones(1))
        return cls(basis, readings, shapes, floor, kept, steps, even, np.ones(len(times)))

    def with_shapes(self, **more: Floats) -> "Problem":
        return replace(self, shapes=self.shapes | more)

    def screened(self, weights: Floats, *, uneven: bool) -> "Problem":
        """Posed again in the light of a fit. With `uneven`, rows count for less where they are noisier."""
        design = design_of(self.shapes)[0]
        loaded = self.centre + self.scale * (design @ weights[: design.shape[1]])
        left = Series(self.readings.times, self.readings.values - loaded)
        # A response that is somewhat off in size is no spike or step.
        doubt = self.floor + _RESPONSE_DOUBT * np.abs(np.diff(loaded, prepend=loaded[0]))
        kept = ~screening.spikes(left.values, _SPIKE_SIGMAS, doubt)
        problem = replace(
            self, kept=kept, steps=left.times[kept][screening.steps(left[kept], doubt[kept][1:])]
        )
        if not uneven:
            return problem
        curve = _unevenness(loaded[kept], left.values[kept], self.floor)
        return replace(problem, unevenness=curve, sizes=np.interp(loaded, curve.times, curve.values))

    @cached_property
    def times(self) -> Floats:
        return self.readings.times[self.kept]

    @cached_property
    def terms(self) -> TimeTerms:
        return TimeTerms(self.times[0], self.times[-1], self.steps)

    @cached_property
    def centre(self) -> float:
        return float(self.readings.values[self.kept].mean())

    @cached_property
    def scale(self) -> float:
        return max(float(self.readings.values[self.kept].std()), self.floor)

    @cached_property
    def columns(self) -> dict[str, Floats]:
        return {name: shape[self.kept] for name, shape in self.shapes.items()} | self.terms.groups(self.times)

    @cached_property
    def names(self) -> list[str]:
        return list(self.columns)

    @cached_property
    def groups(self) -> NDArray[np.intp]:
        return design_of(self.columns)[1]

    @cached_property
    def targets(self) -> Floats:
        """The readings on a unit scale."""
        return (self.readings.values[self.kept] - self.centre) / self.scale

    @cached_property
    def rows(self) -> Floats:
        """The basis, then the time terms, then the targets."""
        return np.asfortranarray(np.column_stack([*self.columns.values(), self.targets]))

    def priors(self, variances: dict[str, float]) -> Floats:
        """Each column's variance. A group that has appeared since the search gets a middling one."""
        return np.array([variances.get(name, 0.1) for name in self.names])[self.groups]

    def whitened(self, noise: Noise) -> tuple[Floats, float]:
        return noise.whiten(self.times, self.rows / self.sizes[self.kept, None])

    def gram(self, noise: Noise) -> Floats:
        rows = self.whitened(noise)[0]
        return rows.T @ rows

    def notes(self) -> tuple[str, ...]:
        found = {"spike": int((~self.kept).sum()), "step": len(self.steps)}
        return tuple(f"{n} {what}{'s' * (n > 1)} in the history set apart" for what, n in found.items() if n)


def _unevenness(loaded: Floats, left: Floats, floor: float) -> Series:
    knots = np.linspace(loaded.min(), loaded.max() + floor, 5)
    near = np.exp(-0.5 * ((loaded[1:, None] - knots) / (knots[1] - knots[0])) ** 2)
    near /= near.sum(axis=1, keepdims=True)
    changes = np.minimum(np.abs(np.diff(left)), 4 * screening.roughness(left)) + floor
    return Series(knots, (near.T @ (changes / changes.mean()) + 3) / (near.sum(axis=0) + 3))


def sampled(readings: Series, most: int, newest: int) -> Series:
    """The newest readings and a sample of the rest, drawn at random so as not to beat with the day."""
    if len(readings) <= most:
        return readings
    older = len(readings) - newest
    sample = np.random.default_rng(0).choice(older, most - newest, replace=False)
    return readings[np.concatenate([np.sort(sample), np.arange(older, len(readings))])]
