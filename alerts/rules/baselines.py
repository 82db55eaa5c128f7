"""The rules of dams' and slopes' baselines, run on many instruments at once.

Nearly every instrument is normal at nearly every poll, and a stack shows that cheaply. One that a stack
finds above normal is judged again alone, and only then can its verdicts be explained.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn, cast

import numpy as np

from alerts.levels import Level
from alerts.rules.dam.baseline import DamBaseline, fit_dam_baseline
from alerts.rules.settings import RuleSettings
from alerts.rules.slope.baseline import SlopeBaseline, fit_slope_baseline
from alerts.rules.verdict import Evidence, Judgement, Verdict
from models.interface import Band, Model
from models.record import Record, Series
from models.stacks import in_stacks, likeness, right_aligned, stacked

AnyBaseline = DamBaseline | SlopeBaseline
"""An instrument's frozen normal: a dam's reference with its thresholds, or a slope's usual rate."""
_LONGEST_LEAD_IN = 64
"""Readings before the first that is asked about, which rules may take to be no padding."""
_ROOM_TO_JUDGE = 100
"""A reading that is judged takes about as much room as so many that are only looked back on."""


class _Asked(NamedTuple):
    rules: Any
    settings: tuple[Hashable, Hashable]
    evidence: Evidence
    memory: int


def fit_baseline(record: Record, model: Model) -> AnyBaseline:
    if record.structure == "slope":
        return fit_slope_baseline(record)
    baseline = fit_dam_baseline(record, model)
    # The reference's past errors have served, and would be a fifth of what the daemon holds in memory.
    return replace(baseline, reference=replace(cast(Any, baseline.reference), errors=Series()))


def judge_all(cases: Sequence[tuple[AnyBaseline, RuleSettings, Evidence]]) -> list[Judgement]:
    asked = [
        _Asked(baseline.rules(settings.dam), (settings.dam, settings.states), evidence, baseline.memory)
        if isinstance(baseline, DamBaseline)
        else _Asked(baseline, (settings.slope, settings.states), evidence, baseline.memory)
        for baseline, settings, evidence in cases
    ]
    return in_stacks(asked, _kind, _judge)


def _kind(asked: _Asked) -> tuple[Hashable, int]:
    rules, settings, evidence, memory = asked
    count, lead_in = len(evidence.record.readings) - evidence.first, min(evidence.first, _LONGEST_LEAD_IN)
    return (
        likeness(rules),
        settings,
        evidence.record.loads,
        count,
        lead_in,
        evidence.calm_before,
    ), memory + count * _ROOM_TO_JUDGE


def _judge(alike: list[_Asked]) -> list[Judgement]:
    if len(alike) == 1:
        return [alike[0].rules.judge(alike[0].evidence, *alike[0].settings)]
    evidence = _stacked_evidence([each.evidence for each in alike])
    found = stacked([each.rules for each in alike]).judge(evidence, *alike[0].settings)
    worst = np.max([verdict.levels[:, evidence.first :] for verdict in found.verdicts], axis=(0, 2))
    paddings = np.ravel(evidence.padding).tolist()
    return [
        _judge([each])[0] if level > Level.NORMAL else _row_of(found, (row, slice(paddings[row], None)))
        for row, (each, level) in enumerate(zip(alike, worst.tolist(), strict=True))
    ]


def _stacked_evidence(each: list[Evidence]) -> Evidence:
    readings = stacked([own.record.readings for own in each])
    padding = len(readings) - np.array([[len(own.record.readings)] for own in each])
    parts = zip(*[own.expected.parts for own in each], strict=True)
    band = Band(*map(right_aligned, parts, (np.nan, np.nan, np.nan, False)))
    first = each[0].first + padding.item(0)
    record = replace(each[0].record, readings=readings)
    return replace(each[0], record=record, expected=band, first=first, padding=padding)


def _row_of(stack: Judgement, row: tuple[int, slice]) -> Judgement:
    verdicts = [Verdict(verdict.rule, verdict.levels[row], _nothing_to_explain) for verdict in stack.verdicts]
    return Judgement(verdicts, {name: figures[row] for name, figures in stack.measures.items()})


def _nothing_to_explain(index: int) -> NoReturn:
    raise ValueError(f"reading {index} is not above normal")
