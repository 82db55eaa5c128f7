"""What a stored model was made from, so that a change to any of it is noticed."""

import hashlib

from daemon.config.instruments import Instrument
from daemon.declarations import Declarations
from daemon.store.models import Role

_SCALING = {"id", "scale", "offset", "total"}


class Recipes:
    """A recipe is a digest of the readings as the model saw them, a space, and a digest of its choice."""

    def __init__(self, instrument: Instrument) -> None:
        loads = instrument.loads.named()
        self.series = [instrument.id, *(load.id for load in loads.values())]
        gauges = {
            role: gauge.model_dump(include=_SCALING) for role, gauge in {"": instrument, **loads}.items()
        }
        self._scaling = repr(
            (instrument.structure, [(role, sorted(keys.items())) for role, keys in gauges.items()])
        )
        screening = [(gauge.missing, gauge.range) for gauge in (instrument, *loads.values())]
        self._choices = {
            "reference": _digest(repr((screening, instrument.reference))),
            "forecaster": _digest(repr((screening, instrument.model, instrument.horizon))),
        }

    def of(self, role: Role, declared: Declarations, learned_to: float) -> str:
        seen = [each for name in self.series for each in declared.get(name, ()) if each.start <= learned_to]
        steps = [each.id for each in seen if each.step]
        exclusions = [each.id for each in seen if each.kind == "exclude"]
        return f"{_digest(f'{self._scaling}{steps}')} {self._choices[role]}{_digest(str(exclusions))}"

    def can_apply(self, recipe: str, declared: Declarations, learned_to: float) -> bool:
        """On another scale or zero a model would raise a false alarm. Else it serves until refitted."""
        return recipe.partition(" ")[0] == self.of("reference", declared, learned_to).partition(" ")[0]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
