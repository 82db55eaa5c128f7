"""A few lead times at which a forecast is fitted, and the blend of them that serves any other."""

from dataclasses import dataclass

import numpy as np

from models.record import Floats
from models.storage import storable

_RATIO, _MOST_RUNGS = 3.0, 6


@storable("auto.ladder")
@dataclass(frozen=True, eq=False)
class Ladder:
    leads: Floats
    """Two or more, in equal ratios."""

    @classmethod
    def between(cls, shortest: float, longest: float) -> "Ladder":
        ratio = max(longest / shortest, 1.5)
        rungs = min(int(np.ceil(np.log(ratio) / np.log(_RATIO))) + 1, _MOST_RUNGS)
        return cls(np.geomspace(shortest, shortest * ratio, rungs))

    def shares(self, leads: Floats) -> Floats:
        """Each rung's share in each lead, by nearness on a log scale: shape (leads, rungs)."""
        first, rungs = self.leads[..., :1], np.arange(self.leads.shape[-1])
        places = np.log(np.maximum(leads / first, 1)) / np.log(self.leads[..., 1:2] / first)
        return np.asarray(np.maximum(1 - np.abs(np.minimum(places, rungs[-1])[..., None] - rungs), 0))

    def growth(self, leads: Floats) -> Floats:
        """How much wider a band must be past the last rung."""
        return np.asarray(np.maximum(leads / self.leads[..., -1:], 1) ** 0.75)
