"""The loads at a time still to come: as planned where the site has a plan, otherwise as is usual."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.auto.basis import Basis
from models.auto.ladder import Ladder
from models.durations import DAY, YEAR
from models.record import Floats, Loads, Series
from models.storage import storable

_ORIGINS = 1000
_PENALTIES = np.array([0.001, 0.005, 0.03, 0.3])
_HABITS = 6 * YEAR
_FADE = {"level": np.inf, "temperature": 5 * DAY, "rainfall": 5 * DAY}
"""How long a departure from the usual lasts once the plan has ended."""


@storable("auto.outlook")
@dataclass(frozen=True, eq=False)
class Outlook:
    """At each of a few leads, a ridge regression of the inputs on those at the origin and on the season."""

    basis: Basis
    ladder: Ladder
    weights: NDArray[np.float32]
    """Shape (leads, predictors, inputs)."""

    def usual(self, loads: Loads, origins: Floats, times: Floats) -> Floats:
        now = self.basis.inputs.at(loads, origins)
        leads = np.maximum(times - origins, 0)
        changes = _predictors(self.basis, now, times)[..., None, :, :] @ self.weights.astype(np.float64)
        shares = self.ladder.shares(leads) * np.minimum(leads / self.ladder.leads[..., :1], 1)[..., None]
        values = now + np.einsum("...nl,...lni->...ni", shares, changes)
        # A reservoir that fills fast stops at its spillway: no record is foretold that has not begun.
        lowest, highest = self.basis.inputs.lowest[..., None, :], self.basis.inputs.highest[..., None, :]
        return np.asarray(np.maximum(np.minimum(values, np.maximum(now, highest)), np.minimum(now, lowest)))

    def expect(self, loads: Loads, origins: Floats, times: Floats) -> tuple[Floats, Floats]:
        """The inputs at `times`, and for each load the span before that time for which it is unknown."""
        inputs = self.basis.inputs
        values = self.usual(loads, origins, times)
        unknown = np.repeat(np.maximum(times - origins, 0)[..., None], len(inputs.constants), axis=-1)
        plans = loads.planned.present() if loads.planned else {}
        for place, (name, own) in enumerate(inputs.columns.items()):
            if name not in plans:
                continue
            end = plans[name].times[-1]
            measured = np.where(origins < end, getattr(loads, name).times.searchsorted(origins, "right"), -1)
            for count in np.unique(measured[measured >= 0]).tolist():
                rows = np.flatnonzero(np.atleast_2d(measured == count).any(axis=0))
                until, meant = np.minimum(times[..., rows], end), measured[..., rows] == count
                planned = inputs.at(_with_plan(loads, name, count, keep=len(rows) == times.shape[-1]), until)
                departure = (planned - self.usual(loads, origins[..., rows], until))[..., own]
                beyond = times[..., rows] - until
                unknown[..., rows, place] = np.where(meant, beyond, unknown[..., rows, place])
                fading = np.exp(-beyond[..., None] / _FADE[name])
                values[..., rows, own] += np.where(meant[..., None], departure * fading, 0)
        return values, unknown


def fit_outlook(
    basis: Basis, loads: Loads, end: float, ladder: Ladder, gain: Series
) -> tuple[Outlook, Floats]:
    """Learn from all the loads up to `end`, which often begin years before the readings.

    Rows count for more where the instrument's `gain`, a function of the first input, is high, and when
    they are recent, because the way a reservoir is run changes. Also returned is how much larger the errors
    are on unseen rows than on these: shape (leads, inputs).
    """
    inputs = basis.inputs
    begin = max(getattr(loads, name).times[1] for name in inputs.constants)
    rungs = []
    for lead in ladder.leads:
        origins = np.linspace(begin, max(end - lead, begin), _ORIGINS)
        now, then = inputs.at(loads, origins), inputs.at(loads, np.minimum(origins + lead, end))
        predictors, changes = _predictors(basis, now, origins + lead), then - now
        trust = np.interp((now + then)[:, 0] / 2, gain.times, gain.values) ** 2 * np.exp(
            (origins - end) / _HABITS
        )
        misses = predictors @ _ridge(predictors, changes[:, :1], trust)[0][:, 0] - changes[:, 0]
        rungs.append(_ridge(predictors, changes, trust / np.hypot(misses, np.median(np.abs(misses)) + 1e-9)))
    weights, optimism = zip(*rungs, strict=True)
    return Outlook(basis, ladder, np.array(weights, dtype=np.float32)), np.array(optimism)


def _predictors(basis: Basis, now: Floats, times: Floats) -> Floats:
    cycles = basis.cycles(times) / 2
    blocks = [np.ones((*times.shape, 1)), now, cycles]
    if "level" in basis.inputs.columns:
        # How a reservoir moves depends on how full it is for the time of year, and on which way it is going.
        lags = now[..., basis.inputs.columns["level"]]
        level, full = lags[..., :1], np.maximum(lags[..., :1], 0)
        going = 3 * (level - lags[..., 1:4])
        rising = np.maximum(going, 0)
        states = np.concatenate([level, full, lags[..., -1:], going[..., -1:]], axis=-1)
        seasonal = (cycles[..., None, :] * states[..., None]).reshape(*times.shape, -1)
        blocks += [full, 3 * going, level * going, rising, full * rising, seasonal]
    return np.concatenate(blocks, axis=-1)


def _ridge(predictors: Floats, targets: Floats, trust: Floats) -> tuple[Floats, Floats]:
    """Each target gets the penalty that best foretold each fifth of the rows from the others."""
    root = np.sqrt(trust / trust.sum())[:, None]
    predictors, targets = predictors * root, targets * root
    gram, moments = predictors.T @ predictors, predictors.T @ targets
    penalties = _PENALTIES[:, None, None] * np.eye(len(gram))
    misses = np.zeros((len(_PENALTIES), targets.shape[1]))
    for x, y in zip(np.array_split(predictors, 5), np.array_split(targets, 5), strict=True):
        misses += ((x @ np.linalg.solve(gram - x.T @ x + penalties, moments - x.T @ y) - y) ** 2).sum(axis=1)
    each = np.linalg.solve(gram + penalties, moments)
    weights = each[misses.argmin(axis=0), :, np.arange(targets.shape[1])].T
    fitted = ((predictors @ weights - targets) ** 2).sum(axis=0)
    return weights, np.sqrt((misses.min(axis=0) + 1e-12) / (fitted + 1e-12))


def _with_plan(loads: Loads, name: str, count: int, *, keep: bool) -> Loads:
    """The loads with one of them measured for its first `count` rows, and planned after them.

    A poll asks for one origin for many instruments, and they `keep` it; a backtest asks for thousands once.
    """
    measured: Series = getattr(loads, name)[:count]
    plan: Series = getattr(loads.planned, name)
    if not len(measured):
        return loads
    plan = plan[plan.times > measured.times[-1]]

    def splice() -> Loads:
        future = plan
        if name != "rainfall":
            # A plan may be a few points weeks apart: the load moves steadily between them.
            times = np.union1d(np.linspace(measured.times[-1], plan.times[-1], 400)[1:], plan.times)
            known = np.append(measured.times[-1], plan.times), np.append(measured.values[-1], plan.values)
            future = Series(times, np.interp(times, *known))
        whole = Series(np.append(measured.times, future.times), np.append(measured.values, future.values))
        spliced: dict[str, Any] = {name: whole}
        return replace(loads, planned=None, **spliced)

    return loads.shared(("with plan", name, count), splice) if keep else splice()
