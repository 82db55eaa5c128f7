"""Forecasts for a dam: its response to the loads, plus what will be left of the recent residuals."""

from dataclasses import dataclass

import numpy as np

from models.auto import screening
from models.auto.bands import TAILS, fit_width, likeliest_mix
from models.auto.carry import Points, carry
from models.auto.ladder import Ladder
from models.auto.recent import WINDOW, Recent, examples, windows
from models.auto.regression import design_of, learn_variances, solve
from models.auto.response import Response
from models.record import Floats, Indices, Record, Series
from models.stacks import interpolated
from models.storage import storable

_EXAMPLES = 400
_BELIEF = 6.0
_WORTH_CORRECTING = 0.75


@dataclass(frozen=True, eq=False)
class Guess:
    """One row for each forecast. Terms and scales are in units of the residuals' usual change."""

    predicted: Floats
    leads: Floats
    terms: dict[str, Floats]
    """What may correct the guess where the residuals are smoother, or more cyclic, than the noise model."""
    scales: Floats
    """Positive figures, some mix of which is the size of the error to expect."""
    least: Floats
    """Half the band, however calm the history was: what the kriging and the present noise call for."""


@storable("auto.dam-guesser")
@dataclass(frozen=True, eq=False)
class Guesser:
    response: Response
    unevenness: Series
    """Relative noise as a function of the response to the loads."""
    unit: float
    reach: float
    """The longest lead over which a speed is carried."""

    def guess(self, record: Record, newest: Indices, times: Floats, values: Floats) -> Guess:
        response, readings = self.response, record.readings
        rows, which = windows(newest)
        used, places = (
            (rows[0], np.arange(rows.size)) if len(rows) == 1 else np.unique(rows, return_inverse=True)
        )
        places, past = places.reshape(rows.shape), readings[used]
        every = np.concatenate([past.times, times], axis=-1)
        inputs = np.concatenate([response.basis.inputs.at(record.loads, past.times), values], axis=-2)
        loaded, doubts = response.to_loads(inputs, every)
        predicted = loaded + response.irreversible(every)
        sizes = interpolated(loaded, self.unevenness.times, self.unevenness.values)
        ahead = slice(len(used), None)
        targets = Points(times, sizes[..., ahead], doubts[..., ahead, :])
        window = Points(every[..., places], sizes[..., places], doubts[..., places, :])
        residuals = ((past.values - predicted[..., : len(used)]) / self.unit)[..., places]
        if np.isnan(residuals).any():
            window, residuals = _from_first_loads(window, residuals)
        recent = Recent.of(window.times, residuals, _BELIEF)
        carried, sigma = carry(response, window, recent.values, targets, which)
        leads = np.maximum(times - window.times[..., which, -1], 0)
        moved = (predicted[..., ahead] - predicted[..., places[which, -1]]) / self.unit
        terms = {
            "speed": recent.speeds[..., which, :] * np.minimum(leads, self.reach)[..., None],
            "pull": recent.pulls[..., which, :],
            "carried": (carried - residuals[..., which, -1])[..., None],
        }
        # Until the next reading tells a step from a spike, the forecast goes half way.
        guess = predicted[..., ahead] + self.unit * (carried - recent.doubted[..., which] / 2)
        sigma, roughness = (sigma / self.unit)[..., None], recent.roughness[..., which, :]
        scales = np.concatenate([sigma, sigma * roughness[..., 1:], np.abs(moved)[..., None]], axis=-1)
        least = np.maximum(1.7 * sigma[..., 0], 0.85 * roughness[..., 2])
        return Guess(guess, leads, terms, scales, least)


def _from_first_loads(window: Points, residuals: Floats) -> tuple[Points, Floats]:
    """Readings from before the loads began give way to the first one after."""
    first = np.minimum(np.isnan(residuals).sum(axis=-1, keepdims=True), WINDOW - 1)
    later = np.maximum(np.arange(WINDOW), first)
    times, sizes, residuals = (np.take_along_axis(each, later, -1) for each in (*window[:2], residuals))
    return Points(times, sizes, np.take_along_axis(window.doubts, later[..., None], -2)), residuals


@storable("auto.dam")
@dataclass(frozen=True, eq=False)
class Dam:
    guesser: Guesser
    ladder: Ladder
    corrections: Floats
    """Weights on a guess's terms, one row for each rung."""
    widths: Floats
    """The same on its scales."""

    def forecast(
        self, record: Record, newest: Indices, times: Floats, values: Floats
    ) -> tuple[Floats, Floats]:
        """Predictions and half their bands, from the rows up to `newest` and the inputs' `values` then."""
        guess, unit = self.guesser.guess(record, newest, times, values), self.guesser.unit
        rungs = self.ladder.shares(guess.leads)
        terms = np.concatenate(list(guess.terms.values()), axis=-1)
        correction = (terms * (rungs @ self.corrections)).sum(axis=-1)
        width = (guess.scales * (rungs @ self.widths)).sum(axis=-1)
        return guess.predicted + unit * correction, unit * np.maximum(width, guess.least)


def fit_dam(record: Record, response: Response, unevenness: Series, ladder: Ladder) -> Dam:
    floor = record.readings.resolution / 2
    latest = record.readings[-_EXAMPLES:]
    loaded = response.to_loads(response.basis.inputs.at(record.loads, latest.times), latest.times)[0]
    unit = max(screening.roughness(latest.values - loaded - response.irreversible(latest.times)), floor)
    guesser = Guesser(response, unevenness, unit, 2 * ladder.leads[-1])
    rungs = [_fit_rung(guesser, record, lead, floor / unit) for lead in ladder.leads]
    return Dam(guesser, ladder, *(np.array(weights) for weights in zip(*rungs, strict=True)))


def _fit_rung(guesser: Guesser, record: Record, lead: float, floor: float) -> tuple[Floats, Floats]:
    readings = record.readings
    newest, targets, overlap = examples(readings, lead, _EXAMPLES)
    times = readings.times[targets]
    guess = guesser.guess(record, newest, times, guesser.response.basis.inputs.at(record.loads, times))
    design, groups = design_of(guess.terms)
    errors = misses = (readings.values[targets] - guess.predicted) / guesser.unit
    rows, count = np.column_stack([design, misses]), len(misses) / overlap
    variances = np.full(len(guess.terms), 0.02)
    for _ in range(2):
        size = guess.scales @ likeliest_mix(guess.scales, np.hypot(errors, floor))
        trust = (TAILS + 1) / (TAILS + (errors / size) ** 2) * (np.median(size) / size) ** 2
        gram = rows.T @ (rows * trust[:, None]) / overlap
        variances = learn_variances(gram, groups, variances, count, 5)
        posterior = solve(gram, variances[groups], count)
        errors = misses - design @ posterior.weights
    leverage = ((design @ posterior.root) ** 2).sum(axis=1) * trust
    errors = errors / np.maximum(1 - leverage, 0.5)
    # These residuals were fitted too, which leaves patterns in them that later ones will not have.
    if trust @ errors**2 > _WORTH_CORRECTING * (trust @ misses**2):
        return np.zeros(design.shape[1]), fit_width(guess.scales, misses, floor)
    return posterior.weights, fit_width(guess.scales, errors, floor)
