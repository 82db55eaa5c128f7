"""Cut a long curve down to what a plot can show."""

import math

import numpy as np
from numpy.typing import NDArray


def thin(values: NDArray[np.floating | np.integer], most: int) -> NDArray[np.intp]:
    """At most `most` rising indices (4 or more): both ends, and the lowest and highest of each stretch.

    A stretch with nothing but NaN keeps one, so that a long gap is still drawn as a gap.
    """
    count = len(values)
    if count <= most:
        return np.arange(count)
    width = math.ceil(count / max((most - 2) // 2, 1))
    padded = np.full(math.ceil(count / width) * width, np.nan)
    padded[:count] = values
    stretches, starts = padded.reshape(-1, width), np.arange(0, count, width)
    missing = np.isnan(stretches)
    lowest = np.where(missing, np.inf, stretches).argmin(axis=1)
    highest = np.where(missing, -np.inf, stretches).argmax(axis=1)
    return np.unique(np.concatenate([[0, count - 1], starts + lowest, starts + highest]))
