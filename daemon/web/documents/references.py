"""The reference in force beside the proposed one."""

import math
from dataclasses import dataclass

from daemon.history import History
from daemon.training.references import compare
from daemon.web.documents.curves import Curves, curves_of
from daemon.web.documents.site import ModelBrief, model_brief
from daemon.web.served import Daemon


@dataclass(frozen=True)
class ReferenceShown:
    """How a reference does on the last year of readings. `level` is that of the newest reading under it."""

    model: ModelBrief
    level: str
    figures: dict[str, float]
    finding: str
    curves: Curves


@dataclass(frozen=True)
class Comparison:
    """The reference in force comes first, and then the proposed one if there is one."""

    name: str
    unit: str
    references: list[ReferenceShown]


def comparison_of(daemon: Daemon, name: str) -> Comparison:
    with daemon.store.read() as connection:
        instrument = daemon.instrument(connection, name)
        showings = compare(connection, instrument)
    shown = [
        ReferenceShown(
            model_brief(each.model),
            str(each.level),
            {figure: value for figure, value in each.figures.items() if math.isfinite(value)},
            each.finding,
            curves_of(History.assessed(each.assessment, instrument)),
        )
        for each in showings
    ]
    return Comparison(name, instrument.unit, shown)
