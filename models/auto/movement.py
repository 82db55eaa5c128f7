"""How far a slope moves over a lead: its speed carried on, plus what the loads drive.

    move = sure + carried * (1 + tanh(change @ a)) + creep * rise(presumed + drive @ b) + linear @ c

Both links level off, so a storm unlike any seen cannot give a forecast unlike any seen.
"""

from dataclasses import dataclass

import numpy as np

from models.auto.bands import TAILS
from models.record import Floats

_MOST_RISE = 20.0
_DEVIATIONS = (0.18, 0.45, 0.05)
"""The prior standard deviations of a, b and c."""


@dataclass(frozen=True, eq=False)
class Terms:
    """One row for each forecast, in units of the usual change between readings."""

    sure: Floats
    """The move that needs no weight."""
    carried: Floats
    creep: Floats
    change: Floats
    drive: Floats
    linear: Floats
    presumed: Floats
    """The drive before any evidence."""

    def moves(self, weights: Floats) -> Floats:
        """One column for each column of `weights`."""
        swing, rise, added = self._links(weights)
        return (
            self.sure[..., None]
            + self.carried[..., None] * (1 + swing)
            + self.creep[..., None] * rise
            + added
        )

    def gradient(self, weights: Floats) -> Floats:
        swing, rise, _ = self._links(weights[:, None])
        by_change = self.carried[:, None] * (1 - swing**2) * self.change
        by_drive = self.creep[:, None] * rise * (1 - rise / _MOST_RISE) * self.drive
        return np.concatenate([by_change, by_drive, self.linear], axis=1)

    def _links(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        first = self.change.shape[-1]
        second = first + self.drive.shape[-1]
        drive = self.presumed[..., None] + self.drive @ weights[..., first:second, :]
        rise = _MOST_RISE / 2 * (1 + np.tanh((drive - np.log(_MOST_RISE)) / 2))
        return np.tanh(self.change @ weights[..., :first, :]), rise, self.linear @ weights[..., second:, :]


def fit_movement(
    terms: Terms, moves: Floats, sizes: Floats, overlap: float, *, robust: bool
) -> tuple[Floats, Floats]:
    """The likeliest weights by Gauss-Newton, and each row's error had the fit not seen it.

    `sizes` are the rows' relative noise. Rows whose leads `overlap` count as one between them.
    """
    deviations = np.repeat(
        _DEVIATIONS, [block.shape[1] for block in (terms.change, terms.drive, terms.linear)]
    )
    weights, precision = np.zeros(len(deviations)), deviations**-2.0
    errors = moves - terms.moves(weights[:, None])[:, 0]
    for _ in range(10):
        trust = sizes**-2.0
        if robust:
            trust = trust / (TAILS + trust * errors**2 / (np.mean(trust * errors**2) + 1e-9))
        trust = trust / (np.mean(trust * errors**2) + 1e-9) / overlap
        gradient = terms.gradient(weights)
        curvature = gradient.T @ (gradient * trust[:, None]) + np.diag(precision)
        covariance = np.linalg.inv(curvature + 1e-10 * np.diag(curvature.diagonal()))
        step = covariance @ (gradient.T @ (trust * errors) - precision * weights)
        trials = weights[:, None] + step[:, None] * np.array([1, 0.4, 0.1, 0])
        misses = moves[:, None] - terms.moves(trials)
        best = (trust @ misses**2 + precision @ trials**2).argmin()
        weights, errors = trials[:, best], misses[:, best]
    leverage = ((gradient @ covariance) * gradient).sum(axis=1) * trust * overlap
    return weights, errors / np.maximum(1 - leverage, 0.3)
