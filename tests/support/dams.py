"""A dam instrument whose reference is exact, so that a test sets the residuals itself."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from alerts.rules.dam.baseline import fit_dam_baseline
from alerts.rules.dam.settings import DamSettings
from alerts.rules.states_settings import StateSettings
from alerts.rules.verdict import Evidence
from models.durations import DAY, YEAR
from models.interface import Band, Summary
from models.record import Loads, Record, Series
from models.simulator import START


@dataclass(frozen=True)
class Flat:
    """A model and its reference in one: it expects the same value whatever the loads."""

    value: float = 0.0
    errors: Series | None = None
    summary = Summary("flat")
    irreversible_rate = None

    def fit_reference(self, record, *, settings=None, seed=0):
        return Flat(self.value, Series(record.readings.times, record.readings.values - self.value))

    def expect(self, loads, times):
        return Band.around(np.full(len(times), self.value), 2.0)

    def parts(self, loads, times):
        return {}


class QuietGauge:
    """Errors of unit variance, a third of it correlated over 12 days. Judged from `new` on."""

    def __init__(self, pace=DAY, *, learned=5.0, watched=3.0, seed=0):
        rng = np.random.default_rng(seed)
        self.times = START + np.arange(0, (learned + watched) * YEAR, pace)
        self.new = int(learned * YEAR / pace)
        keep = np.exp(-pace / (12 * DAY))
        slow = lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.standard_normal(len(self.times)))
        self.values = np.sqrt(2 / 3) * rng.standard_normal(len(self.times)) + np.sqrt(1 / 3) * slow
        self.baseline = fit_dam_baseline(Record(Series(self.times, self.values)[: self.new]), Flat())

    def since(self, index):
        return np.arange(len(self.times)) >= index

    def judge(self, added=0.0, *, missing=False, outside=False, rows=slice(None), first=0, every="10y"):
        count = len(self.times)
        expected = Band.around(
            np.where(missing, np.nan, np.zeros(count)), 2.0, np.broadcast_to(outside, count)
        )
        evidence = Evidence(
            Record(Series(self.times, self.values + added)[rows]), expected[rows], "mm", first
        )
        return self.baseline.judge(evidence, DamSettings(false_alarm_every=every), StateSettings())

    def sensitivity(self, every="10y"):
        return self.baseline.sensitivity(DamSettings(false_alarm_every=every), Loads())

    def levels(self, added=0.0, **options):
        return worst(self.judge(added, **options))


def worst(judgement):
    return np.max([verdict.levels for verdict in judgement.verdicts], axis=0)


def by_rule(judgement):
    return {verdict.rule: verdict for verdict in judgement.verdicts}


def episodes(alarmed):
    return int((np.diff(alarmed.astype(int), prepend=0) > 0).sum())
