"""A regressor as a reference: the reading from the loads and the season alone."""

from dataclasses import dataclass

from models.published.inputs import load_columns
from models.published.learner import Learned
from models.record import Bools, Floats, Loads
from models.storage import storable


@storable("load-response")
@dataclass(frozen=True, eq=False)
class LoadResponse:
    loads: tuple[str, ...]
    learned: Learned
    irreversible_rate = None

    def expect(self, loads: Loads, times: Floats) -> tuple[Floats, Bools]:
        table = load_columns(loads, self.loads, times)
        measured = slice(-2 if "season" in self.loads else None)
        return self.learned.predict(table)[:, 0], self.learned.beyond(table, measured)

    def parts(self, loads: Loads, times: Floats) -> dict[str, Floats]:
        return {}
