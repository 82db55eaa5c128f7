"""Bands that follow the noise of the moment, calibrated on errors that the fit had not seen."""

import numpy as np

from models.interface import COVERAGE
from models.record import Floats

TAILS = 4.0
"""The degrees of freedom of the errors' Student distribution."""


def fit_width(scales: Floats, errors: Floats, floor: float) -> Floats:
    """Weights under which `scales @ weights` is half the band. No error is known finer than `floor`."""
    sizes = np.hypot(errors, floor)
    mix = likeliest_mix(scales, sizes)
    # The mix was fitted to these very errors, which flatters a short record.
    return mix * upper_quantile(sizes / (scales @ mix)) * (1 + len(mix) / len(sizes))


def upper_quantile(sizes: Floats) -> float:
    """What a new one will stay under 95% of the time, allowing for how few have been seen."""
    return float(np.quantile(sizes, min(COVERAGE * (1 + 1 / len(sizes)), 1)))


def likeliest_mix(scales: Floats, sizes: Floats) -> Floats:
    """Weights, all positive, under which `scales @ weights` is the likeliest mean of the sizes."""
    weights = np.median(sizes) / (scales.mean(axis=0) + 1e-9) / scales.shape[1]
    for _ in range(12):
        inverse = 1 / (scales @ weights)
        ratios = np.minimum(sizes * inverse, 10)
        weights = weights * ((ratios * inverse) @ scales) / (inverse @ scales + 1e-12)
    return np.asarray(weights)
