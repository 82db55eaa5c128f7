"""From a false-alarm budget to a threshold, in standard deviations of a statistic."""

import numpy as np

from models.durations import DAY
from models.record import Floats

LONGEST_LOOK = 180 * DAY
"""A slow statistic stays up for long once it is up, so it pays as if it looked at least this often."""
FREEDOMS = 20.0
"""Of Student's t: errors have fatter tails than a normal curve, and their size is only estimated."""


def critical_value(every: float, look: Floats) -> Floats:
    """The bound that a statistic crosses, either way, once in `every`.

    `look` is the time between its crossings of zero. By Rice's formula for a t process on f degrees of
    freedom, with unit variance, it crosses u at a rate of (1 + u² / (f - 2)) ^ ((1 - f) / 2) / look.
    """
    looks = np.maximum(every / np.minimum(look, LONGEST_LOOK), 4.0)
    return np.asarray(np.sqrt((FREEDOMS - 2) * (looks ** (2 / (FREEDOMS - 1)) - 1)))
