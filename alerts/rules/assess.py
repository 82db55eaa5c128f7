"""All the structural rules on one instrument. The daemon and `replay` both come through here."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, cast

import numpy as np

from alerts.findings import Finding
from alerts.levels import Level
from alerts.rules.baselines import AnyBaseline as AnyBaseline
from alerts.rules.baselines import judge_all
from alerts.rules.dam.baseline import DamBaseline, fit_dam_baseline
from alerts.rules.forecast import Lookout, Origins, forecasts, judge_forecast
from alerts.rules.limits import judge_rates, judge_values, readings_in_window
from alerts.rules.loads import stale_loads
from alerts.rules.settings import RuleSettings
from alerts.rules.slope.baseline import fit_slope_baseline
from alerts.rules.verdict import Evidence, Judgement, Levels, Verdict, unknown_levels
from models.interface import Band, Model
from models.record import Floats, Loads, Record
from models.stacks import in_stacks, likeness, stacked

_LIMIT_MEMORY = 100
_READINGS_AN_EXPECTATION = 25
"""An expected value takes about as much room as rules do for so many."""


class Case(NamedTuple):
    """The limits judge every reading that is asked about; each model may begin at a later index."""

    evidence: Evidence
    settings: RuleSettings
    baseline: AnyBaseline | None
    lookout: Lookout | None = None
    baseline_from: int = 0
    forecast_from: int = 0


class Expecting(NamedTuple):
    baseline: AnyBaseline | None
    loads: Loads
    times: Floats
    until: float = np.inf


@dataclass(frozen=True, eq=False)
class Assessment:
    evidence: Evidence
    verdicts: list[Verdict]
    measures: dict[str, Floats]
    levels: Levels
    """Normal only where something that counts could be checked."""
    forecast: Band | None
    """From the newest reading, for each of the lookout's leads."""

    def findings(self, index: int) -> list[Finding]:
        """What is above normal at a reading, worst first."""
        found = [verdict.explain(index) for verdict in self.verdicts if verdict.levels[index] > Level.NORMAL]
        return sorted(found, key=lambda finding: -finding.level)

    def rules_that_can_tell(self, index: int) -> frozenset[str]:
        return frozenset(verdict.rule for verdict in self.verdicts if verdict.levels[index] != Level.UNKNOWN)


def fit_baseline(record: Record, model: Model) -> AnyBaseline:
    return fit_dam_baseline(record, model) if record.structure == "dam" else fit_slope_baseline(record)


def memory(baseline: AnyBaseline | None, lookout: Lookout | None, settings: RuleSettings, pace: float) -> int:
    """How many readings before one can affect its assessment."""
    return _LIMIT_MEMORY + max(
        baseline.memory if baseline else 0,
        lookout.forecaster.memory if lookout else 0,
        readings_in_window(settings.rate_window, pace) if settings.rate_limits else 0,
    )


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
    band = stacked([cast(DamBaseline, each.baseline).reference for each in alike]).expect(loads, times)
    gap = np.where(blind, np.nan, 0.0)
    return Band(band.predicted + gap, band.lower + gap, band.upper + gap, band.outside & ~blind).unstacked()


def assess(
    evidence: Evidence, settings: RuleSettings, baseline: AnyBaseline | None, lookout: Lookout | None = None
) -> Assessment:
    return assess_all([Case(evidence, settings, baseline, lookout)])[0]


def assess_all(cases: Sequence[Case]) -> list[Assessment]:
    """Each is assessed as it would be alone, but those of like shape share the work."""
    origins = {
        place: Origins(lookout, evidence.record, max(evidence.first, first))
        for place, (evidence, _, _, lookout, _, first) in enumerate(cases)
        if lookout
    }
    bands = dict(zip(origins, forecasts(list(origins.values())), strict=True))
    judged = {
        place: (baseline, settings, evidence if first <= evidence.first else replace(evidence, first=first))
        for place, (evidence, settings, baseline, _, first, _) in enumerate(cases)
        if baseline
    }
    judgements = dict(zip(judged, judge_all(list(judged.values())), strict=True))
    return [
        _assessment(case, judgements.get(place) or Judgement(), origins.get(place), bands.get(place))
        for place, case in enumerate(cases)
    ]


def _assessment(case: Case, judgement: Judgement, origins: Origins | None, band: Band | None) -> Assessment:
    evidence, settings, readings = case.evidence, case.settings, case.evidence.record.readings
    verdicts = [judge_values(readings, settings)] if settings.limits else []
    verdicts += [judge_rates(readings, settings, evidence.first)] if settings.rate_limits else []
    # Without a baseline the limits are all there is to check. With one, it has to have its say.
    counted, others = (judgement.verdicts, verdicts) if case.baseline else (verdicts, [])
    forecast, ahead = None, []
    if origins and band:
        forecast, ahead = band[-len(origins.lookout.leads) :], [judge_forecast(origins, band, settings)]
    levels = _worst(counted, len(readings))
    for verdict in others + ahead:
        if verdict.levels[verdict.levels.argmax()] > 0:
            levels = np.where(verdict.levels > 0, np.maximum(levels, verdict.levels), levels)
    return Assessment(evidence, verdicts + judgement.verdicts + ahead, judgement.measures, levels, forecast)


def _worst(verdicts: list[Verdict], count: int) -> Levels:
    return reduce(np.maximum, [verdict.levels for verdict in verdicts]) if verdicts else unknown_levels(count)
