"""A look at what has changed on some instruments: from their readings to statuses and observations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlalchemy import Connection

from alerts.incidents.incident import Incident
from alerts.incidents.readings import Observation
from alerts.levels import Level
from alerts.rules.assess import Assessment, Case, assess_all
from alerts.rules.baselines import AnyBaseline
from alerts.rules.expected import Expecting, expected_bands
from alerts.rules.forecast import Lookout
from alerts.rules.loads import loads_due_at
from alerts.rules.verdict import Evidence
from daemon.config.instruments import Instrument
from daemon.cycle.expectations import Expectations
from daemon.cycle.gauges import ROWS_NEEDED, read_while_stuck
from daemon.cycle.observations import Observer, finite
from daemon.store.models import ROLES, InForce, Role
from daemon.store.statuses import Status, breaches_since
from models.interface import Band
from models.record import Record


class Outcome(NamedTuple):
    status: Status
    observations: Sequence[Observation] = ()
    breaches: tuple[float, dict[float, int]] | None = None
    """From when the stored levels are to be replaced, and with what; None if they stand."""


@dataclass(slots=True)
class Look:
    """What one instrument brings to it."""

    instrument: Instrument
    series_id: int
    record: Record
    reference: InForce | None
    forecaster: InForce | None
    usable: dict[Role, int]
    """The numbers of the models that ought to work."""
    baseline: AnyBaseline | None
    lookout: Lookout | None
    expectations: Expectations
    memory: int
    former: Status | None
    status: Status
    """The former, with the gauge's health brought up to date."""
    incident: Incident | None
    fingerprint: str
    rescan: bool
    stale_from: float
    now: float
    first: int = field(init=False)
    judged: int = field(init=False)
    newest: int = field(init=False)
    """Where in the record the limits, the baseline and the forecast begin."""

    def __post_init__(self) -> None:
        times = self.record.readings.times
        self.newest = max(int(times.searchsorted(self.now, "right")) - 1, 0)
        self.first = 0 if self.rescan else min(int(times.searchsorted(self.stale_from)), self.newest)
        # Residuals deep in the period that the reference learned from are never news, so spare the work.
        self.judged = max(
            self.first, min(int(times.searchsorted(self.learned_to)), self.newest) - ROWS_NEEDED
        )

    @property
    def learned_to(self) -> float:
        return self.reference.learned_to if self.reference else -math.inf

    @property
    def loads_due(self) -> float:
        return loads_due_at(self.record.loads, self.baseline.summary.loads) if self.baseline else math.inf

    def applied(self, role: Role) -> int | None:
        return self.usable[role] if (self.baseline if role == "reference" else self.lookout) else None

    def with_fewer_models(self) -> list["Look"]:
        """What to try in turn if it fails, so that the limits are checked whatever a model does."""
        with_one = [replace(self, lookout=None), replace(self, baseline=None)]
        with_none = [replace(self, baseline=None, lookout=None)] if self.baseline or self.lookout else []
        return with_one + with_none if self.baseline and self.lookout else with_none


def conclude(looks: Sequence[Look], connection: Connection) -> list[Outcome]:
    """Any one's failure is raised: the caller is to try them apart, and then with fewer models."""
    assessments = iter(_assess([look for look in looks if len(look.record.readings)]))
    return [
        _outcome(look, next(assessments), connection)
        if len(look.record.readings)
        else _without_readings(look)
        for look in looks
    ]


def _assess(looks: Sequence[Look]) -> list[Assessment]:
    cases = []
    for look, band in zip(looks, _bands(looks), strict=True):
        if look.status.stuck_spells:
            band = band.unknown_at(read_while_stuck(look.status, look.record.readings))
        calm = look.first > 0 and look.expectations.was_calm(look.record.readings.times.item(look.first - 1))
        evidence = Evidence(look.record, band, look.instrument.unit, look.first, calm)
        cases.append(Case(evidence, look.instrument, look.baseline, look.lookout, look.judged, look.newest))
    return assess_all(cases)


def _bands(looks: Sequence[Look]) -> list[Band]:
    """The reference's band at each reading that the rules will look at, reusing what still holds."""
    earlier, asked = [], []
    for look in looks:
        times = look.record.readings.times
        known = look.expectations.recall(times[: look.first])
        unneeded = max(min(look.judged - look.memory, len(times) - _kept(look)), 0)
        earlier.append(known or Band.unknown(unneeded))
        start = len(earlier[-1].predicted)
        asked.append(Expecting(look.baseline, look.record.loads, times[start:], look.loads_due))
    bands = [Band.joined(both) for both in zip(earlier, expected_bands(asked), strict=True)]
    for look, band in zip(looks, bands, strict=True):
        if look.baseline:
            look.expectations.keep(look.record.readings.times, band, _kept(look))
        else:  # kept, its blank band would hide the past from the looks that have a reference again
            look.expectations.forget()
    return bands


def _kept(look: Look) -> int:
    return look.memory + look.memory // 4


def _without_readings(look: Look) -> Outcome:
    forecaster = look.forecaster.id if look.forecaster else None
    return Outcome(
        replace(
            look.status, fingerprint=look.fingerprint, forecaster=forecaster, level=Level.UNKNOWN, findings=()
        )
    )


def _outcome(look: Look, assessment: Assessment, connection: Connection) -> Outcome:
    former, status = look.former, _status(look, assessment)
    times, levels = look.record.readings.times[look.first :], assessment.levels[look.first :]
    look.expectations.keep_calm(times, (assessment.by_baseline[look.first :] == 0) & bool(look.baseline))
    raised, since = (levels > 0).nonzero()[0], float(times[0])
    breaches = dict(zip(times[raised].tolist(), levels[raised].tolist(), strict=True)) if len(raised) else {}
    all_new = former and not look.rescan and former.ahead_from is None and since > (former.time or -math.inf)
    known = {} if all_new else breaches_since(connection, look.series_id, since)
    observations = []
    if breaches or look.incident:
        context = look.instrument.model_dump(mode="json", include={"unit", "limits", "rate_limits"})
        observer = Observer(
            assessment,
            known,
            context | {role: look.applied(role) for role in ROLES},
            assessed_through=former.time if former else None,
            learned_to=look.learned_to,
            pace=status.pace or 0.0,
            now=look.now,
        )
        news_from = max(look.stale_from, status.history_before) if former else math.inf
        incident_since = look.incident.since if look.incident else math.inf
        observations = observer.observe(look.newest, news_from, incident_since, look.rescan)
    return Outcome(status, observations, None if breaches == known else (since, breaches))


def _status(look: Look, assessment: Assessment) -> Status:
    band, newest, reference = assessment.evidence.expected, look.newest, look.reference
    worst = newest + int(assessment.levels[newest:].argmax())
    # A reading dated ahead can raise the level, but cannot make it normal.
    shown = worst if assessment.levels.item(worst) > Level.NORMAL else newest
    level = Level(assessment.levels.item(shown))
    measures = {name: values.item(newest) for name, values in assessment.measures.items()}
    forecast: list[tuple[float, float, float, float]] = []
    if look.lookout and (ahead := assessment.forecast):
        measures |= look.lookout.forecaster.measures(look.record)
        columns = look.lookout.leads, ahead.predicted, ahead.lower, ahead.upper
        forecast = list(zip(*[column.tolist() for column in columns], strict=True))
    first_day = look.baseline.first_day_finding if look.baseline else look.status.first_day
    due = look.loads_due
    return replace(
        look.status,
        fingerprint=look.fingerprint,
        level=Level.UNKNOWN if reference and not look.baseline and level == Level.NORMAL else level,
        findings=tuple(assessment.findings(shown)) if level > Level.NORMAL else (),
        first_day=first_day if reference and not reference.accepted else None,
        expected=finite(band.predicted.item(newest)),
        lower=finite(band.lower.item(newest)),
        upper=finite(band.upper.item(newest)),
        outside_experience=band.outside.item(newest),
        measures={name: value for name, value in measures.items() if math.isfinite(value)},
        forecast=tuple([row for row in forecast if math.isfinite(sum(row))]),
        waiting_from=due if look.record.readings.times.item(-1) >= due else None,
        forecaster=look.forecaster.id if look.forecaster else None,
        unreadable=tuple([number for role, number in look.usable.items() if not look.applied(role)]),
    )
