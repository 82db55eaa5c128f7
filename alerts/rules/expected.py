"""What a reference expects of each reading, where its loads allow it to say."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, cast

import numpy as np

from alerts.rules.baselines import AnyBaseline
from alerts.rules.dam.baseline import DamBaseline
from alerts.rules.loads import stale_loads
from models.interface import Band
from models.record import Floats, Loads
from models.stacks import in_stacks, likeness, stacked

_READINGS_AN_EXPECTATION = 150
"""An expected value takes about as much room as rules do for so many."""
_TIMES_AT_ONCE = 400


class Expecting(NamedTuple):
    baseline: AnyBaseline | None
    loads: Loads
    times: Floats
    until: float = np.inf


def expected_band(baseline: AnyBaseline | None, loads: Loads, times: Floats, until: float = np.inf) -> Band:
    return expected_bands([Expecting(baseline, loads, times, until)])[0]


def expected_bands(asked: Sequence[Expecting]) -> list[Band]:
    """Each reference's band, left unknown where a load is missing, and from `until` on."""

    def kind(each: Expecting) -> tuple[Hashable, int]:
        if not isinstance(each.baseline, DamBaseline):
            return None, len(each.times)
        shared = likeness(each.baseline.reference), each.loads, each.until
        return shared, len(each.times) * _READINGS_AN_EXPECTATION

    return in_stacks(asked, kind, _expect)


def _expect(alike: list[Expecting]) -> list[Band]:
    baseline, loads, times, until = alike[0]
    unknown = [Band.unknown(len(times))] * len(alike)
    if not isinstance(baseline, DamBaseline):
        return unknown
    times = stacked([each.times for each in alike])
    blind = times >= until
    for stale in stale_loads(loads, baseline.summary.loads, times).values():
        blind |= stale
    if blind.all():
        return unknown
    reference = stacked([cast(DamBaseline, each.baseline).reference for each in alike])
    starts = range(0, times.shape[-1], _TIMES_AT_ONCE)
    band = Band.joined(
        [reference.expect(loads, times[..., start : start + _TIMES_AT_ONCE]) for start in starts]
    )
    return band.unknown_at(blind).unstacked()
