"""A slope's present speed, told from its noise by a bank of filters.

Each filter is the best linear forecast under one account of the last changes: at rest, creeping or surging.
They are weighted by how well each has just been forecasting, so the bank can follow a surge that is unlike
anything in the instrument's history.
"""

from functools import cache

import numpy as np

from models.auto.recent import AGES
from models.record import Floats

# The variance of a passing speed, how much of it lasts a reading, the variance of a steady speed, the share
# of the noise that is a random walk, and how much of the rest, an error of measurement, lasts a reading.
# The noise in a change has unit variance.
_ACCOUNTS = (
    (0, 0, 0, 0.05, 0),
    (0, 0, 0, 1, 0),
    (0, 0, 0.3, 0.05, 0),
    (0, 0, 0.3, 0.05, 0.5),
    (0, 0, 0.3, 0.5, 0),
    (0.05, 0.95, 0.3, 0.2, 0),
    (0.3, 0.95, 0.3, 0.2, 0),
    (2, 0.93, 0, 0.3, 0),
    (10, 0.9, 0, 0.3, 0),
    (200, 0.9, 0, 0.3, 0),
)
_FADING = np.exp(-AGES[:, 0] / 16)


def momentum(changes: Floats) -> tuple[Floats, Floats]:
    """For each window of changes: the speed in the next, and the part of its noise that will be undone."""
    surprises, forecasts = _filters()
    windows = changes.shape[:-1]
    misses = np.abs(changes @ surprises).reshape(*windows, len(_ACCOUNTS), -1) @ _FADING + 1e-3
    weights = (misses.min(axis=-1, keepdims=True) / misses) ** _FADING.sum()
    each = (changes @ forecasts).reshape(*windows, 2, -1)
    both = (each * weights[..., None, :]).sum(axis=-1) / weights.sum(axis=-1, keepdims=True)
    return both[..., 0], both[..., 1]


@cache
def _filters() -> tuple[Floats, Floats]:
    """Matrices that turn changes into each filter's errors along the window, and into its forecasts."""
    count = len(AGES)
    apart = np.abs(np.arange(count + 1)[:, None] - np.arange(count + 1))
    surprises, speeds, rebounds = [], [], []
    for passing, lasting, steady, walk, lingering in _ACCOUNTS:
        speed = passing * lasting**apart + steady
        noise = np.where(apart, (1 - walk) * (lingering - 1) / 2 * lingering ** np.abs(apart - 1), 1)
        past = (speed + noise)[:count, :count]
        factor = np.linalg.cholesky(past)
        surprises.append(np.linalg.inv(factor).T * factor.diagonal())
        speeds.append(np.linalg.solve(past, speed[:count, count]))
        rebounds.append(np.linalg.solve(past, noise[:count, count]))
    return np.concatenate(surprises, axis=1), np.column_stack(speeds + rebounds)
