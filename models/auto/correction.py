"""At one lead: how the terms of a situation correct its first guess, and how wide the band must be."""

import numpy as np

from models.auto.regression import learn_variances, solve, stack
from models.auto.situation import Situation
from models.interface import COVERAGE
from models.record import Floats

_TAILS = 4.0
"""The degrees of freedom of the errors' Student distribution."""


def fit_correction(situation: Situation, misses: Floats, overlap: float) -> tuple[Floats, Floats]:
    """Weights for the terms, and weights for the scales that give half the band.

    `misses` are the errors of the first guess. Rows whose leads `overlap` count as one between them.
    """
    design, groups = stack(situation.terms)
    rows = np.column_stack([design, misses])
    variances = np.full(len(situation.terms), 0.02)
    errors = misses
    for _ in range(3):
        size = situation.scales @ _mix(situation.scales, errors) + 1e-9
        trust = (_TAILS + 1) / (_TAILS + (errors / size) ** 2) / size**2
        trust *= np.median(size) ** 2 / overlap
        gram = rows.T @ (rows * trust[:, None])
        variances = learn_variances(gram, groups, variances, len(rows) / overlap, 4)
        posterior = solve(gram, variances[groups], len(rows) / overlap)
        errors = misses - design @ posterior.weights
    # Each row's error as it would have been had the fit not seen it.
    leverage = ((design @ posterior.root) ** 2).sum(axis=1) * trust * overlap
    errors = errors / np.maximum(1 - leverage, 0.5)
    mix = _mix(situation.scales, errors)
    return posterior.weights, mix * upper_quantile(np.abs(errors) / (situation.scales @ mix + 1e-9))


def upper_quantile(sizes: Floats) -> float:
    """What a new one will stay under 95% of the time, allowing for how few have been seen."""
    return float(np.quantile(sizes, min(COVERAGE * (1 + 1 / len(sizes)), 1)))


def _mix(scales: Floats, errors: Floats) -> Floats:
    """Weights, none negative, under which `scales @ weights` is the likeliest mean size of the errors."""
    sizes = np.abs(errors) + 1e-9
    weights = np.median(sizes) / (scales.mean(axis=0) + 1e-9) / scales.shape[1]
    for _ in range(15):
        inverse = 1 / (scales @ weights + 1e-12)
        ratios = np.minimum(sizes * inverse, 10)
        weights = weights * ((ratios * inverse) @ scales + 1e-12) / (inverse @ scales + 1e-12)
    return np.asarray(weights)
