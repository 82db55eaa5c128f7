"""The rule `drift`, at its start: a ramp of unknown onset in the residuals, which misfit cannot explain.

The scores are averaged in slots of time. Their covariance holds the noise, a bias, an error of trend and the
patterns of misfit. Whitened by it, a ramp's likelihood ratio is a running sum, so one factoring serves every
slot in view. A ramp is tested for a limited time; the window means keep up what has grown large by then.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from alerts.findings import Finding
from alerts.levels import Level
from alerts.rules.dam.budget import critical_value
from alerts.rules.dam.misfit import Misfit
from alerts.rules.dam.noise import AGEING_CEILINGS, Noise, mean_variances
from alerts.rules.dam.residuals import Indices, Residuals
from alerts.rules.dam.windows import LEAST_REACH
from alerts.rules.verdict import Verdict, held
from models.durations import DAY, YEAR
from models.record import Floats, Loads

SLOT, MOST_IN_SLOT = 6 * DAY, 32
VIEW, BLOCK = 88, 16
"""Slots. The view starts this far before the newest block, so it moves on only once a block."""
ONSET_EVERY, LONGEST_RAMP = 4, 42
LOOK, DENSE_LOOK = 17, 10
"""Slots between independent chances of a false alarm, with one reading in each or more. Set on trial runs."""
FEWEST_IN_RAMP = 4
BIAS, TREND_ERROR, WANDER, WANDER_SPAN = 0.3, 0.4 / YEAR, 0.3, 60 * DAY
"""Sigmas of further error that follows no load, and how long the wander takes to forget itself."""
SURPRISE_CAP = 1.7
"""Standard deviations that one slot can count for, so that it takes a run of them to make a ramp."""
ROUGHNESS_SLOTS, ROUGHNESS_PRIOR, LEAST_ROUGHNESS = 40, 10, 0.7
"""The test is scaled by the latest surprises, with this many imagined ones of the usual size."""
LEAST_VARIANCE, OUTSIDE_VARIANCE = 0.003, 0.5
"""Added to that of every slot, and of one whose loads are outside experience."""
LEAST_DEPARTURE = 0.8
"""Of the band's standard error. A ramp that has not left that much of it behind is no alarm yet."""
GROSS, GROSS_VARIANCE = 3.0, 10.0
"""A mean beyond so many sigmas is left to the other rules, or its end would look like a ramp."""
RELEASE = 0.8
"""Higher than for the other rules, because a running sum is steadier than a mean."""


class _Slots(NamedTuple):
    times: Floats
    means: Floats
    trust: Floats
    causes: Floats
    floors: Floats

    def within(self, view: slice) -> "_Slots":
        return _Slots(*(part[view] for part in self))


@dataclass(frozen=True, eq=False)
class RampRule:
    noise: Noise
    misfit: Misfit
    slot: float
    critical: float
    covariances: Floats
    """Of the means of two slots, by how many slots they are apart."""
    least: float
    """Sigmas under which a departure may be the gauge's resolution, or a season not seen before."""

    @classmethod
    def within(cls, every: float, noise: Noise, misfit: Misfit, least: float) -> "RampRule":
        slot, rest = slot_at(noise.pace), misfit.rest
        count, apart = max(round(slot / rest.pace), 1), slot * np.arange(VIEW + BLOCK + 1)
        variances, quick = rest.variances * (rest.sigma / noise.sigma) ** 2, rest.keeps**count < np.exp(-1)
        covariances = rest.keeps ** (apart[:, None] / rest.pace) @ (variances * ~quick)
        covariances += BIAS**2 + (misfit.size * WANDER) ** 2 * np.exp(-apart / WANDER_SPAN)
        covariances[0] += (
            mean_variances(np.array([count]), rest.keeps)[0] @ (variances * quick) + LEAST_VARIANCE
        )
        critical = float(critical_value(every, np.array((LOOK if count == 1 else DENSE_LOOK) * slot)))
        if noise.ageing_ceiling > AGEING_CEILINGS[1]:
            # It has not seen every season, and the start of a new one looks like a ramp.
            least = max(least, critical * noise.ageing_ceiling)
        return cls(noise, misfit, slot, critical, covariances, least)

    def judge(self, residuals: Residuals, sums: Floats, loads: Loads, first: int) -> Verdict:
        """`sums` has two rows that run up from zero: weighted scores, and their weights."""
        starts, ends, slots = self._slots(residuals, sums, loads)
        rows = np.arange(first, len(residuals))
        seen = ends.searchsorted(rows, "right")
        blocks = residuals.times[first:] // (self.slot * BLOCK)
        oldest = np.maximum(
            slots.times.searchsorted((blocks * BLOCK - VIEW) * self.slot),
            starts.searchsorted(rows - reach_at(self.noise.pace)),
        )
        near = (np.abs(slots.means) < RELEASE * slots.floors) & (slots.trust == 1)
        onsets, start = np.full(len(rows), np.nan), 0
        while start < len(rows):
            low = oldest[start]
            stop = int(oldest.searchsorted(low, "right"))
            # Most polls find the newest slot near the reference, and so need no factoring.
            if (
                seen[stop - 1] - low > FEWEST_IN_RAMP
                and not near[max(seen[start] - 1, 0) : seen[stop - 1]].all()
            ):
                found = self._onsets(slots.within(slice(low, seen[stop - 1])))
                onsets[start:stop] = found[np.maximum(seen[start:stop] - low - 1, 0)]
            start = stop

        def explain(index: int) -> Finding:
            earliest = int(starts[oldest[index - first]])
            onset = int(residuals.times.searchsorted(onsets[index - first]))
            return residuals.mean_finding("drift", index, max(onset, earliest), earliest)

        return Verdict("drift", residuals.levels(first, np.isfinite(onsets) * Level.YELLOW.value), explain)

    def smallest(self, change: Callable[[Floats], Floats], until: float, doubt: float) -> float:
        """The multiple of a change that reaches the threshold by itself, if the loads repeat their last year.

        `change` gives its shape from the time left `until` it must be noticed.
        """
        pace = max(self.slot, self.noise.pace)
        left = np.arange(0, VIEW * self.slot, pace)[::-1]
        times, ones = until - left, np.ones(len(left))
        shape = np.mean([change(left + ago) for ago in np.arange(0, pace, self.noise.pace)], axis=0)
        slots = _Slots(times, shape, ones, self.misfit.usual_causes(times), self._floors(doubt * ones))

        def noticed(size: float) -> bool:
            return bool(np.isfinite(self._onsets(slots._replace(means=size * shape), noiseless=True)).any())

        # A short change may stay under the threshold at every size short of gross.
        sizes = np.geomspace(0.03, 1, 128) * GROSS / shape.max()
        return float(np.append(sizes, np.inf)[bisect_left(sizes.tolist(), True, key=noticed)])

    def _slots(self, residuals: Residuals, sums: Floats, loads: Loads) -> tuple[Indices, Indices, _Slots]:
        """Each ends at the first reading in a slot of time, and holds the readings since the one before."""
        numbers = np.floor(residuals.times / self.slot)
        ends = (numbers[1:] != numbers[:-1]).nonzero()[0] + 1
        known = residuals.trust[ends] > 0
        starts, ends = np.concatenate(([0], ends + 1))[:-1][known], ends[known]
        total, weight = sums.take(ends + 1, axis=1) - sums.take(starts, axis=1)
        times, band = residuals.times[ends], residuals.band
        causes = self.misfit.causes(times, band.predicted[ends], loads)
        floors = self._floors(band.sigma[ends] / self.noise.sigma)
        return starts, ends, _Slots(times, total / weight, residuals.trust[ends], causes, floors)

    def _floors(self, doubts: Floats) -> Floats:
        return np.maximum(LEAST_DEPARTURE * np.minimum(doubts, self.misfit.discount(doubts)), self.least)

    def _onsets(self, slots: _Slots, *, noiseless: bool = False) -> Floats:
        """For each slot, when the ramp that holds it at yellow began; NaN if none does."""
        places = slots.times / self.slot
        onsets = np.arange(places[0] // ONSET_EVERY + 1, places[-1] // ONSET_EVERY + 1) * ONSET_EVERY
        ages = np.maximum(places[:, None] - onsets, 0)
        white = self._whitened(slots, np.column_stack((slots.means, ages)))
        surprises, ramps = np.minimum(np.maximum(white[:, 0], -SURPRISE_CAP), SURPRISE_CAP), white[:, 1:]
        ratios = (ramps * surprises[:, None]).cumsum(axis=0) / np.sqrt((ramps * ramps).cumsum(axis=0) + 1e-9)
        tested = (ages < LONGEST_RAMP) & ((ages > 0).cumsum(axis=0) >= FEWEST_IN_RAMP)
        # A ramp counts only if it leads away from the reference.
        ratios *= tested * np.sign(slots.means)[:, None]
        roughness = _roughness(np.hypot(surprises, 1) if noiseless else surprises)
        strains = ratios.max(axis=1) / (self.critical * roughness)
        strains = np.minimum(strains, np.abs(slots.means) / slots.floors)
        on = strains > 1
        up = held(on, (strains < RELEASE) & (slots.trust == 1))
        raised_at = np.maximum.accumulate(np.arange(len(on)) * on)
        return np.where(up, onsets[ratios.argmax(axis=1)[raised_at]] * self.slot, np.nan)

    def _whitened(self, slots: _Slots, columns: Floats) -> Floats:
        """Each row less what the rows before it foretell, in standard deviations."""
        age = np.maximum(slots.times - self.noise.learned_until, 0)[:, None]
        # In the period learned from, the fit has already taken these patterns out.
        shapes = self.misfit.size * np.hstack(
            (self.misfit.shapes(slots.times, slots.causes) * (age > 0), TREND_ERROR * age)
        )
        numbers = np.floor(slots.times / self.slot).astype(np.intp)
        covariance = self.covariances.take(np.abs(numbers[:, None] - numbers)) + shapes @ shapes.T
        excess = np.maximum(np.abs(slots.means) - GROSS, 0)
        covariance.flat[:: len(age) + 1] += OUTSIDE_VARIANCE * (1 - slots.trust) + GROSS_VARIANCE * excess**2
        factor = lapack.dpotrf(covariance.T, lower=1, overwrite_a=1, clean=0)[0]
        return np.asarray(lapack.dtrtrs(factor, columns, lower=1)[0])


def slot_at(pace: float) -> float:
    return max(min(SLOT, MOST_IN_SLOT * pace), 0.4 * pace)


def reach_at(pace: float) -> int:
    """Readings that the view can go back."""
    return max(round((VIEW + BLOCK + 1) * slot_at(pace) / pace), LEAST_REACH)


def _roughness(surprises: Floats) -> Floats:
    excess = np.convolve(surprises**2 - 1, np.ones(ROUGHNESS_SLOTS))[: len(surprises)]
    counts = np.minimum(np.arange(1, len(surprises) + 1), ROUGHNESS_SLOTS) + ROUGHNESS_PRIOR
    return np.asarray(np.maximum(np.sqrt(1 + excess / counts), LEAST_ROUGHNESS))
