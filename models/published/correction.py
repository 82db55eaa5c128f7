"""The Markov correction: add the residual that the states of the last four lead one to expect."""

from dataclasses import dataclass

import numpy as np

from models.banded import Predictor
from models.markov import STEPS, MarkovChain
from models.published.learner import MOST_ROWS
from models.record import Bools, Floats, Indices, Record
from models.storage import storable


@storable("markov-corrected")
@dataclass(frozen=True, eq=False)
class MarkovCorrected:
    base: Predictor
    chain: MarkovChain

    @classmethod
    def fit(cls, base: Predictor, record: Record) -> "MarkovCorrected":
        residuals = _residuals(base, record, np.arange(len(record.readings))[-MOST_ROWS:])
        return cls(base, MarkovChain.fit(residuals[np.isfinite(residuals)]))

    @property
    def memory(self) -> int:
        return self.base.memory + STEPS

    def predict(
        self, record: Record, last: Indices, times: Floats, origins: Floats | None
    ) -> tuple[Floats, Bools]:
        """An error in the next change carries on into every later reading, so each lead gets the same."""
        predicted, outside = self.base.predict(record, last, times, origins)
        return predicted + np.nan_to_num(self.chain.expected_residual(self._recent(record, last))), outside

    def measures(self, record: Record) -> dict[str, float]:
        """The newest residual's state, from 1 to 4, and the probability of each state next."""
        if not len(record.readings):
            return {}
        recent = self._recent(record, np.array([len(record.readings) - 1]))[0]
        if np.isnan(recent[-1]):
            return {}
        odds = self.chain.next_probabilities(recent)
        state = {"markov_state": float(self.chain.states(recent)[-1] + 1)}
        return state | {f"markov_next_{number}": float(p) for number, p in enumerate(odds, start=1)}

    def _recent(self, record: Record, last: Indices) -> Floats:
        rows, place = np.unique(last[:, None] - np.arange(STEPS)[::-1], return_inverse=True)
        return _residuals(self.base, record, rows)[place]


def _residuals(base: Predictor, record: Record, rows: Indices) -> Floats:
    """NaN for a row with no reading before it."""
    readings = record.readings[np.maximum(rows, 0)]
    predicted, _ = base.predict(record, np.maximum(rows - 1, 0), readings.times, None)
    return np.where(rows > 0, readings.values - predicted, np.nan)
