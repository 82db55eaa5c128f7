"""All the structural rules on one instrument. The daemon and `replay` both come through here."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from alerts.findings import Finding
from alerts.levels import Level
from alerts.rules.dam.baseline import DamBaseline, fit_dam_baseline
from alerts.rules.forecast import LEADS, judge_forecast, reach
from alerts.rules.limits import judge_rates, judge_values, readings_in_window
from alerts.rules.loads import stale_loads
from alerts.rules.settings import RuleSettings
from alerts.rules.slope.baseline import SlopeBaseline, fit_slope_baseline
from alerts.rules.verdict import Evidence, Judgement, Levels, Verdict
from models.interface import Band, Forecaster, Model
from models.record import Floats, Loads, Record
from models.storage import storable

AnyBaseline = DamBaseline | SlopeBaseline
"""An instrument's frozen normal: a dam's reference with its thresholds, or a slope's usual rate."""
_LIMIT_MEMORY = 100


@storable("lookout")
@dataclass(frozen=True, eq=False)
class Lookout:
    """A forecaster, and the lead times that it was fitted for."""

    forecaster: Forecaster
    leads: Floats


@dataclass(frozen=True, eq=False)
class Assessment:
    evidence: Evidence
    verdicts: list[Verdict]
    measures: dict[str, Floats]
    assessable: np.ndarray
    """Where being within the rules means normal, and not merely that nothing could be checked."""
    forecast: Band | None
    """From the newest reading, for each of the lookout's leads."""

    @cached_property
    def levels(self) -> Levels:
        quiet = self.assessable.astype(np.int8) - 1
        worst = np.maximum.reduce([quiet, *(verdict.levels for verdict in self.verdicts)])
        return np.where(worst > 0, worst, quiet)

    def findings(self, index: int) -> list[Finding]:
        """What is above normal at a reading, worst first."""
        found = [verdict.explain(index) for verdict in self.verdicts if verdict.levels[index] > Level.NORMAL]
        return sorted(found, key=lambda finding: -finding.level)

    def rules_that_can_tell(self, index: int) -> frozenset[str]:
        return frozenset(verdict.rule for verdict in self.verdicts if verdict.levels[index] != Level.UNKNOWN)


def fit_baseline(record: Record, model: Model) -> AnyBaseline:
    return fit_dam_baseline(record, model) if record.structure == "dam" else fit_slope_baseline(record)


def fit_lookout(
    record: Record, model: Model, settings: RuleSettings, tuned: dict[str, object] | None = None
) -> Lookout:
    pace = record.readings[-_LIMIT_MEMORY:].pace
    horizon = reach(settings.horizon, pace)
    forecaster = model.fit_forecaster(record, horizon, settings=tuned)
    return Lookout(forecaster, np.unique(np.linspace(pace, horizon, min(LEADS, round(horizon / pace)))))


def memory(baseline: AnyBaseline | None, lookout: Lookout | None, settings: RuleSettings, pace: float) -> int:
    """How many readings before one can affect its assessment."""
    return _LIMIT_MEMORY + max(
        baseline.memory if baseline else 0,
        lookout.forecaster.memory if lookout else 0,
        readings_in_window(settings.rate_window, pace) if settings.rate_limits else 0,
    )


def expected_band(baseline: AnyBaseline | None, loads: Loads, times: Floats, until: float = np.inf) -> Band:
    """The reference's band, left unknown where a load is missing, and from `until` on."""
    if baseline is None or not len(times):
        return Band.unknown(len(times))
    blind = times >= until
    for stale in stale_loads(loads, baseline.summary.loads, times).values():
        blind |= stale
    if blind.all():
        return Band.unknown(len(times))
    band = baseline.expect(loads, times)
    if not blind.any():
        return band
    gap = np.where(blind, np.nan, 0.0)
    return Band(band.predicted + gap, band.lower + gap, band.upper + gap, band.outside)


def assess(
    evidence: Evidence,
    settings: RuleSettings,
    baseline: AnyBaseline | None,
    lookout: Lookout | None = None,
    *,
    baseline_from: int = 0,
    forecast_from: int = 0,
) -> Assessment:
    """The limits judge every reading that is asked about; each model may begin at a later index."""
    readings = evidence.record.readings
    verdicts = [judge_values(readings, settings)] if settings.limits else []
    verdicts += [judge_rates(readings, settings, evidence.first)] if settings.rate_limits else []
    # Without a baseline the limits are all there is to check. With one, it has to have its say.
    assessable = np.full(len(readings), baseline is None and bool(verdicts))
    judgement, asked = Judgement(), replace(evidence, first=max(evidence.first, baseline_from))
    if isinstance(baseline, DamBaseline):
        judgement = baseline.judge(asked, settings.dam, settings.states)
    elif isinstance(baseline, SlopeBaseline):
        judgement = baseline.judge(asked, settings.slope, settings.states)
    for verdict in judgement.verdicts:
        assessable |= verdict.levels != Level.UNKNOWN
    verdicts += judgement.verdicts
    forecast = None
    if lookout:
        first = max(evidence.first, forecast_from)
        verdict, forecast = judge_forecast(
            lookout.forecaster, evidence.record, settings, lookout.leads, first
        )
        verdicts.append(verdict)
    return Assessment(evidence, verdicts, judgement.measures, assessable, forecast)
