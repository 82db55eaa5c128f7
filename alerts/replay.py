"""Run the rules over history, as they would have run on each reading in turn."""

from contextlib import suppress

from alerts.rules.assess import Assessment, assess
from alerts.rules.baselines import AnyBaseline, fit_baseline
from alerts.rules.expected import expected_band
from alerts.rules.forecast import fit_lookout
from alerts.rules.settings import RuleSettings
from alerts.rules.verdict import Evidence
from models.interface import FitError, Model
from models.record import Record


def replay(
    record: Record, start: float, settings: RuleSettings, reference: Model, forecaster: Model
) -> tuple[Assessment, AnyBaseline | FitError]:
    """Learn from what came before `start`, and assess the rest. Limits work even with no model."""
    history = record.before(start)
    if len(history.readings) == len(record.readings):
        raise FitError("there is no reading to replay from that time on")
    outcome: AnyBaseline | FitError
    try:
        outcome = baseline = fit_baseline(history, reference)
    except FitError as error:
        if not (settings.limits or settings.rate_limits):
            raise
        outcome, baseline = error, None
    lookout = None
    if settings.limits and baseline:
        with suppress(FitError):
            lookout = fit_lookout(history, forecaster, settings)
    expected = expected_band(baseline, record.loads, record.readings.times)
    evidence = Evidence(record, expected, settings.unit, first=len(history.readings))
    return assess(evidence, settings, baseline, lookout), outcome
