"""From a false-alarm budget to a threshold, in standard deviations of a statistic."""

import numpy as np

from models.durations import DAY
from models.record import Floats

LONGEST_LOOK = 180 * DAY
"""A slow statistic stays up for long once it is up, so it pays as if it looked at least this often."""
FEWEST_FREEDOMS = 60.0


def critical_value(every: float, look: Floats, freedoms: Floats) -> Floats:
    """The bound that a statistic crosses, either way, once in `every`.

    `look` is the time it takes to forget itself. By Rice's formula, with a variance that was itself
    estimated on `freedoms` degrees of freedom, crossings of u come at (1 + u²/f)^((1 - f)/2) / look.
    """
    looks = np.maximum(every / np.minimum(look, LONGEST_LOOK), 4.0)
    freedoms = np.maximum(freedoms, FEWEST_FREEDOMS)
    return np.asarray(np.sqrt(freedoms * (looks ** (2 / (freedoms - 1)) - 1)))
