"""The frozen model: a reading from the loads alone, with a band that widens as it ages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from models.auto.basis import PARTS, Basis
from models.auto.inputs import choose_inputs
from models.auto.learning import learn
from models.auto.problem import Problem
from models.auto.response import Response
from models.interface import BAND_SIGMAS, COVERAGE, Band, Summary
from models.record import Bools, Floats, Loads, Record, Series
from models.stacks import UNSTACKED, Stackable
from models.storage import storable

_PART_OF_LOAD = {"level": "level", "temperature": "thermal", "rainfall": "rain"}
_LEAST_STRETCH = 1.05
"""The priors and the noise were chosen on the same record, so the fit is always somewhat too sure."""
_EXTRAPOLATION_DOUBT = 0.7
"""Past a load's range, its effect is taken to be known only to within this share."""


@storable("auto.reference")
@dataclass(frozen=True, eq=False)
class AutoReference(Stackable):
    summary: Summary = field(metadata=UNSTACKED)
    errors: Series = field(metadata=UNSTACKED)
    irreversible_rate: tuple[float, float] = field(metadata=UNSTACKED)
    response: Response
    stretch: float
    """How much larger the errors on unseen readings were than the fit expected."""
    stakes: Floats
    """The standard deviation added by each load for each of its own by which it passes its range."""

    def expect(self, loads: Loads, times: Floats) -> Band:
        response = self.response
        values = response.basis.inputs.at(loads, times)
        loaded, doubts = response.to_loads(values, times)
        predicted = loaded + response.irreversible(times)
        excess, outside = response.basis.inputs.beyond(values)
        variance = (doubts * doubts).sum(axis=-1) + response.walk * response.age(times)
        sigma = (self.stretch * response.sigma) * np.sqrt(
            variance + (response.noise.white + response.noise.wander)
        )
        added = (excess @ self.stakes[..., None])[..., 0]
        return Band.around(predicted, BAND_SIGMAS * np.hypot(sigma, added), outside)

    def parts(self, loads: Loads, times: Floats) -> dict[str, Floats]:
        return _parts(self.response, loads, times)


def fit_reference(record: Record, settings: Mapping[str, Any]) -> AutoReference:
    inputs, readings, notes = choose_inputs(record)
    fit = learn(
        Problem.pose(Basis.for_readings(inputs, readings, record.loads), readings, record.loads),
        settings,
        uneven=False,
    )
    response, rate = fit.response()
    blocks = list(fit.forward_errors())
    times = np.concatenate([fit.problem.times[rows] for rows, _, _ in blocks])
    errors = np.concatenate([block[1] for block in blocks])
    expected = np.concatenate([block[2] for block in blocks])
    # Loads that were new to a block's fit are left out here, because the band widens for them separately.
    watched = inputs.watched(inputs.at(record.loads, fit.problem.times))
    known = np.concatenate([_within(watched[rows], watched[: rows.start]) for rows, _, _ in blocks])
    sizes = (np.abs(errors) / expected)[known if known.mean() > 0.3 else slice(None)]
    stretch = max(float(np.quantile(sizes, COVERAGE)) / BAND_SIGMAS, _LEAST_STRETCH)
    parts = _parts(response, record.loads, fit.problem.times)
    stakes = _EXTRAPOLATION_DOUBT * np.array([parts[_PART_OF_LOAD[name]].std() for name in inputs.constants])
    scores = {"rmse": float(np.sqrt(np.mean(errors**2)))}
    summary = Summary("auto", tuple(inputs.constants), fit.settings, scores, notes + fit.problem.notes())
    return AutoReference(
        summary, Series(times, errors), (rate[0], stretch * rate[1]), response, stretch, stakes
    )


def _within(loads: Floats, seen: Floats) -> Bools:
    return np.asarray(((loads >= seen.min(axis=0)) & (loads <= seen.max(axis=0))).all(axis=1))


def _parts(response: Response, loads: Loads, times: Floats) -> dict[str, Floats]:
    effects, start = {}, 0
    for name, columns in response.basis.groups(response.basis.inputs.at(loads, times), times).items():
        effects[name] = columns @ response.weights[start : (start := start + columns.shape[1])]
    zero = np.zeros(len(times))
    parts = {part: sum((effects.get(name, zero) for name in names), zero) for part, names in PARTS.items()}
    return {**parts, "irreversible": effects["constant"] + response.irreversible(times)}
