"""The rule `drift`, at its start: a ramp of unknown onset, which a sound instrument would not have made.

The tracker says how the errors of the slots in view go together. Whitened by that, a ramp's likelihood ratio
is a running sum, so one factoring serves them all. A ramp is tested for a limited time; the window means keep
up what has grown large by then.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from alerts.rules.dam.budget import critical_value
from alerts.rules.dam.noise import AGEING_CEILINGS, Noise
from alerts.rules.dam.slots import SLOT, slot_at
from alerts.rules.dam.windows import LEAST_REACH
from alerts.rules.verdict import held, latest
from models.durations import DAY, YEAR
from models.record import Floats, Loads
from models.tracker.tracker import Tracker

VIEW, BLOCK = 88, 16
"""Slots. The view starts this far before the newest block, so it moves on only once a block."""
ONSET_EVERY, LONGEST_RAMP = 4, 33
"""Slots of at least the usual length, so that a dense record is tested for slow ramps too."""
LOOK = 145 * DAY
"""Between independent chances of a false alarm. Set so that simulated gauges keep to their budget."""
FEWEST_IN_RAMP = 4
LIKELY_RATE = 6 / YEAR
"""Sigmas a second. A ramp that would have to be much steeper counts for less: the window means find that."""
SURPRISE_CAP = 2.0
"""Standard deviations that one slot can count for, so that it takes a run of them to make a ramp."""
ROUGHNESS_SLOTS, ROUGHNESS_PRIOR, LEAST_ROUGHNESS = 40, 20, 0.8
"""The test is scaled by the latest surprises, with this many imagined ones of the usual size."""
OUTSIDE_VARIANCE = 0.5
"""Added to that of a slot whose loads are outside experience, in sigmas squared."""
LEAST_DEPARTURE = 0.3
"""Sigmas from the reference, within which nobody would see a ramp on the plot."""
GROSS, GROSS_VARIANCE = 4.0, 10.0
"""A mean beyond so many sigmas is left to the other rules, or its end would look like a ramp."""
RELEASE = 0.8
"""Higher than for the other rules, because a running sum is steadier than a mean."""


class View(NamedTuple):
    """One entry a slot, in sigmas."""

    times: Floats
    means: Floats
    """From the reference."""
    departures: Floats
    """From the tracker."""
    trust: Floats
    covariance: Floats
    """Its lower triangle."""


@dataclass(frozen=True, eq=False)
class RampRule:
    noise: Noise
    tracker: Tracker | None
    slot: float
    reach: int
    critical: float
    least: float
    """Sigmas under which a departure may be the gauge's resolution, or a season not seen before."""

    @classmethod
    def within(cls, every: float, noise: Noise, tracker: Tracker | None, least: float) -> "RampRule":
        slot, critical = slot_at(noise.pace), float(critical_value(every, np.array(LOOK)))
        if noise.ageing_ceiling > AGEING_CEILINGS[1]:
            # It has not seen every season, and the start of a new one looks like a ramp.
            least = max(least, critical * noise.ageing_ceiling)
        return cls(noise, tracker, slot, reach_at(noise.pace), critical, max(least, LEAST_DEPARTURE))

    def smallest(self, loads: Loads, change: Callable[[Floats], Floats]) -> float:
        """The multiple of a change that reaches the threshold by itself, if the loads repeat their last year.

        `change` gives its shape from the time left until that year ends, by when it must be noticed.
        """
        if self.tracker is None or self.tracker.learned_span < YEAR:
            return np.inf
        pace, sigma = max(self.slot, self.noise.pace), self.noise.sigma
        left = np.arange(pace / 2, min(YEAR, VIEW * self.slot), pace)[::-1]
        shape = np.mean([change(left + ago) for ago in np.arange(0, pace, self.noise.pace)], axis=0)
        if not shape.any():
            return np.inf
        times, ones = self.tracker.end - left, np.ones(len(left))
        covariance = self.tracker.foretell(loads, times, later=YEAR)[1] / sigma**2

        def noticed(size: float) -> bool:
            view = View(times + YEAR, size * shape, size * shape, ones, covariance)
            return bool(np.isfinite(self.find(view, noiseless=True)).any())

        # A short change may stay under the threshold at every size short of gross.
        sizes = np.geomspace(0.03, 1, 128) * GROSS / shape.max()
        return sigma * float(np.append(sizes, np.inf)[bisect_left(sizes.tolist(), True, key=noticed)])

    def sparseness(self, counts: Floats) -> Floats:
        """The variance that a slot gains by holding fewer readings than those that were learned from."""
        return self.noise.fresh_variance * np.maximum(1 / counts - 1 / _in_slot(self.noise.pace), 0)

    def find(self, view: View, *, noiseless: bool = False) -> Floats:
        """(slots, 2): the onset of the ramp that holds each at yellow and its sigmas a second, or NaN."""
        stride = max(self.slot, SLOT)
        places = view.times / stride
        earliest = max(places[0] - LONGEST_RAMP, self.noise.learned_until / stride)
        onsets = np.arange(earliest // ONSET_EVERY, places[-1] // ONSET_EVERY + 1) * ONSET_EVERY
        ages = np.maximum(places[:, None] - onsets, 0)
        white = _whitened(view, np.column_stack((view.departures, ages)))
        surprises, ramps = np.minimum(np.maximum(white[:, 0], -SURPRISE_CAP), SURPRISE_CAP), white[:, 1:]
        if noiseless:
            # Noise would take a surprise under the cap as often as over it.
            surprises = SURPRISE_CAP * np.tanh(white[:, 0] / SURPRISE_CAP)
        evidence = (ramps * ramps).cumsum(axis=0)
        ratios = (ramps * surprises[:, None]).cumsum(axis=0) / np.sqrt(
            evidence + (LIKELY_RATE * stride) ** -2
        )
        tested = (ages < LONGEST_RAMP) & ((ages > 0).cumsum(axis=0) >= FEWEST_IN_RAMP)
        roughness = _roughness(np.hypot(surprises, 1) if noiseless else surprises)
        ratios *= tested / (self.critical * roughness[:, None])
        # A ramp counts only if it leads away from what was expected.
        ratios *= np.sign(view.departures)[:, None]
        on = (ratios.max(axis=1) > 1) & (np.abs(view.means) > self.least)
        up = held(on, (np.abs(ratios).max(axis=1) < RELEASE) & (view.trust == 1))
        found = np.full((len(up), 2), np.nan)
        if up.any():
            best = ratios.argmax(axis=1)[latest(on)[up]]
            rates = (ramps * white[:, :1]).cumsum(axis=0)[up, best] / evidence[up, best]
            found[up] = np.column_stack((onsets[best] * stride, rates / stride))
        return found


def reach_at(pace: float) -> int:
    """Readings that the view can go back."""
    return max(round((VIEW + BLOCK + 1) * slot_at(pace) / pace), LEAST_REACH)


def _in_slot(pace: float) -> int:
    return max(round(slot_at(pace) / pace), 1)


def _whitened(view: View, columns: Floats) -> Floats:
    """Each row less what the rows before it foretell, in standard deviations."""
    excess = np.maximum(np.minimum(np.abs(view.means), np.abs(view.departures)) - GROSS, 0)
    covariance = view.covariance + np.diag(OUTSIDE_VARIANCE * (1 - view.trust) + GROSS_VARIANCE * excess**2)
    factor = lapack.dpotrf(covariance, lower=1, overwrite_a=1, clean=0)[0]
    return np.asarray(lapack.dtrtrs(factor, columns, lower=1)[0])


def _roughness(surprises: Floats) -> Floats:
    excess = np.convolve(surprises**2 - 1, np.ones(ROUGHNESS_SLOTS))[: len(surprises)]
    return np.asarray(np.maximum(np.sqrt(1 + excess / (ROUGHNESS_SLOTS + ROUGHNESS_PRIOR)), LEAST_ROUGHNESS))
