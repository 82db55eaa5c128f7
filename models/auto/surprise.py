"""What it adds to a forecast's band that the loads at its time are not yet known."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from models.auto.bands import upper_quantile
from models.auto.inputs import Inputs
from models.auto.outlook import Outlook
from models.record import Floats, Loads, Series
from models.stacks import interpolated
from models.storage import storable

Effect = Callable[[Floats, Floats, Floats], Floats]
"""From origins, times and the inputs then to the forecasts, less any part that loads cannot change."""

_NUDGE = 0.3


@storable("auto.surprise")
@dataclass(frozen=True, eq=False)
class Surprise:
    leads: Floats
    widths: Floats
    """Half the band, for each load and lead."""
    gain: Series
    """How strongly the instrument answers to the first load as a function of it, relative to the usual.

    A crack that is shut hardly cares where the level goes.
    """

    def half_width(self, values: Floats, unknown: Floats) -> Floats:
        """`unknown` is the span for which each load is neither measured nor planned."""
        spans, leads = unknown.mT, self.leads[..., None, :]
        each = np.stack(
            [
                interpolated(spans[..., load, :], self.leads, self.widths[..., load, :])
                for load in range(unknown.shape[-1])
            ],
            axis=-2,
        )
        each[..., 0, :] *= interpolated(values[..., 0], self.gain.times, self.gain.values)
        growth = np.minimum(spans / leads[..., :1], 1) * np.maximum(spans / leads[..., -1:], 1)
        return np.asarray(np.sqrt((each * each * growth).sum(axis=-2)))


def measure_gain(effect: Effect, inputs: Inputs, loads: Loads, origins: Floats) -> Series:
    values, nudge = inputs.at(loads, origins), np.zeros(len(inputs.centre))
    nudge[next(iter(inputs.columns.values()))] = _NUDGE
    slopes = (
        np.abs(effect(origins, origins, values + nudge) - effect(origins, origins, values - nudge)) + 1e-300
    )
    knots = np.linspace(inputs.lowest[0], inputs.highest[0], 9)
    near = np.exp(-0.5 * ((values[:, :1] - knots) / (knots[1] - knots[0])) ** 2) + 1e-9
    return Series(knots, 0.15 + 0.85 * (slopes / slopes.mean()) @ near / near.sum(axis=0))


def measure_surprise(
    effect: Effect, outlook: Outlook, optimism: Floats, gain: Series, loads: Loads, origins: Floats
) -> Surprise:
    """Swap each load in turn for its outlook, and see how far the forecasts from past `origins` move."""
    inputs, leads = outlook.basis.inputs, outlook.ladder.leads
    widths = np.zeros((len(inputs.columns), len(leads)))
    for rung, lead in enumerate(leads):
        starts = origins[origins <= max(origins[-1] - lead, origins[0])]
        times = starts + lead
        actual, usual = inputs.at(loads, times), outlook.usual(loads, starts, times)
        informed = effect(starts, times, actual)
        for load, own in enumerate(inputs.columns.values()):
            guessed = actual.copy()
            guessed[:, own] += ((usual - actual) * optimism[rung])[:, own]
            usual_size = np.interp(usual[:, 0], gain.times, gain.values) if load == 0 else 1
            widths[load, rung] = upper_quantile(
                np.abs(effect(starts, times, guessed) - informed) / usual_size
            )
    return Surprise(leads, np.maximum.accumulate(widths, axis=1), gain)
