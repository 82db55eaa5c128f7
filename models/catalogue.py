"""From a name or a recipe to a model, and from stored bytes back to a fitted one."""

from typing import Any

from models import storage
from models.interface import Model
from models.recipe import MODEL_NAMES, PRESETS, Recipe


def model_for(choice: str | Recipe) -> Model:
    """Each family is imported only when it is asked for."""
    if isinstance(choice, Recipe) or choice in PRESETS:
        from models.published.model import Published

        return Published(choice if isinstance(choice, Recipe) else PRESETS[choice])
    if choice == "auto":
        from models.auto import Auto

        return Auto()
    if choice in ("hst", "hstt"):
        from models.plain.hst import Hst

        return Hst(with_temperature=choice == "hstt")
    if choice == "last-value":
        from models.plain.last_value import LastValue

        return LastValue()
    raise ValueError(f"there is no model {choice!r}: choose from {', '.join(MODEL_NAMES)}")


def load_fitted(data: bytes) -> Any:
    """Read back what `storage.save` wrote."""
    for family in ("auto", "hst", "last-value", "lssvm"):
        model_for(family)  # importing a family tells storage about its classes
    return storage.load(data)
