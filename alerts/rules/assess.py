"""All the structural rules on one instrument. The daemon and `replay` both come through here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from alerts.findings import Finding
from alerts.levels import Level
from alerts.rules.baselines import AnyBaseline, judge_all
from alerts.rules.forecast import Lookout, Origins, forecasts, judge_forecast
from alerts.rules.limits import judge_rates, judge_values, readings_in_window
from alerts.rules.settings import RuleSettings
from alerts.rules.verdict import Evidence, Judgement, Levels, Verdict, unknown_levels
from models.interface import Band
from models.record import Floats

_LIMIT_MEMORY = 100


class Case(NamedTuple):
    """The limits judge every reading that is asked about; each model may begin at a later index."""

    evidence: Evidence
    settings: RuleSettings
    baseline: AnyBaseline | None
    lookout: Lookout | None = None
    baseline_from: int = 0
    forecast_from: int = 0


@dataclass(frozen=True, eq=False)
class Assessment:
    evidence: Evidence
    verdicts: list[Verdict]
    measures: dict[str, Floats]
    levels: Levels
    """Normal only where something that counts could be checked."""
    by_baseline: Levels
    """The worst of the baseline's rules alone; with no baseline, of the limits."""
    forecast: Band | None
    """From the newest reading, for each of the lookout's leads."""

    def findings(self, index: int) -> list[Finding]:
        """What is above normal at a reading, worst first."""
        found = [verdict.explain(index) for verdict in self.verdicts if verdict.levels[index] > Level.NORMAL]
        return sorted(found, key=lambda finding: -finding.level)

    def rules_that_can_tell(self, index: int) -> frozenset[str]:
        return frozenset(verdict.rule for verdict in self.verdicts if verdict.levels[index] != Level.UNKNOWN)


def memory(baseline: AnyBaseline | None, lookout: Lookout | None, settings: RuleSettings, pace: float) -> int:
    """How many readings before one can affect its assessment."""
    return _LIMIT_MEMORY + max(
        baseline.memory if baseline else 0,
        lookout.forecaster.memory if lookout else 0,
        readings_in_window(settings.rate_window, pace) if settings.rate_limits else 0,
    )


def assess(
    evidence: Evidence, settings: RuleSettings, baseline: AnyBaseline | None, lookout: Lookout | None = None
) -> Assessment:
    return assess_all([Case(evidence, settings, baseline, lookout)])[0]


def assess_all(cases: Sequence[Case]) -> list[Assessment]:
    """Each is assessed as it would be alone, but those of like shape share the work."""
    origins, judged = {}, {}
    for place, case in enumerate(cases):
        evidence = case.evidence
        if case.lookout:
            origins[place] = Origins(case.lookout, evidence.record, max(evidence.first, case.forecast_from))
        if case.baseline:
            if case.baseline_from > evidence.first:
                evidence = replace(evidence, first=case.baseline_from, calm_before=False)
            judged[place] = case.baseline, case.settings, evidence
    bands = dict(zip(origins, forecasts(list(origins.values())), strict=True))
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
    levels = by_baseline = reduce(
        np.maximum, [each.levels for each in counted] or [unknown_levels(len(readings))]
    )
    for verdict in others + ahead:
        if verdict.levels[verdict.levels.argmax()] > 0:
            levels = np.where(verdict.levels > 0, np.maximum(levels, verdict.levels), levels)
    return Assessment(
        evidence, verdicts + judgement.verdicts + ahead, judgement.measures, levels, by_baseline, forecast
    )
