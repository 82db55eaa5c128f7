"""People's decisions on references."""

from sqlalchemy import Connection

from daemon.errors import UserError
from daemon.store.models import ModelRow, find_models, put_in_force
from daemon.store.series import series_id


def references_of(connection: Connection, name: str) -> list[ModelRow]:
    """Oldest first."""
    models = find_models(connection, series_id=series_id(connection, name) or 0, role="reference")
    if not models:
        raise UserError(f"{name} has no reference yet")
    return models


def accept(
    connection: Connection, name: str, who: str, why: str, now: float, number: int | None = None
) -> ModelRow:
    """Put the proposed reference in force; with none proposed, accept the one in force as it is."""
    models = references_of(connection, name)
    by_standing = {model.standing: model for model in models}
    chosen = by_standing.get("proposed") or by_standing.get("in force")
    if number is not None:
        chosen = next((model for model in models if model.id == number), None)
    if chosen is None:
        raise UserError(f"{name} has no reference {number}")
    if chosen.standing == "in force" and chosen.accepted:
        raise UserError(f"reference {chosen.id} of {name} is already accepted, and none is proposed")
    return _decide(connection, chosen, "accepted", who, why, now)


def roll_back(connection: Connection, name: str, who: str, why: str, now: float) -> ModelRow:
    """Return to the newest reference that is older than the one in force and was once in force itself."""
    models = references_of(connection, name)
    current = max((model.id for model in models if model.standing == "in force"), default=0)
    earlier = [model for model in models if model.standing == "retired" and model.id < current]
    if not earlier:
        raise UserError(f"{name} has no earlier reference to return to")
    return _decide(connection, earlier[-1], "rolled back to", who, why, now)


def _decide(connection: Connection, model: ModelRow, what: str, who: str, why: str, now: float) -> ModelRow:
    if not who.strip() or not why.strip():
        raise UserError("say who decides, and why: it goes on the record")
    put_in_force(connection, model, {"time": now, "what": what, "who": who, "why": why})
    return model
