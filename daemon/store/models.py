"""Fitted models. Each one's period, settings and scores are kept for good."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, insert, select, update

from daemon.store.database import fetch_many
from daemon.store.schema import models

Role = Literal["reference", "forecaster"]
ROLES: tuple[Role, Role] = ("reference", "forecaster")
Standing = Literal["in force", "proposed", "retired", "declined"]


@dataclass(frozen=True)
class ModelRow:
    series_id: int
    role: Role
    standing: Standing
    recipe: str
    """What the config asked for, so that a change to it is noticed."""
    learned_from: float
    learned_to: float
    fitted_at: float
    tuned_at: float
    accepted: bool
    """By a person."""
    summary: dict[str, Any]
    history: list[dict[str, Any]] = field(default_factory=list)
    """Each decision on it: `time`, `what`, `who` and `why`."""
    id: int = 0


_COLUMNS = [models.c[column.name] for column in fields(ModelRow)]


class InForce(NamedTuple):
    id: int
    accepted: bool
    recipe: str
    learned_to: float


def ids_in_force(connection: Connection) -> dict[tuple[int, Role], InForce]:
    """By series and role."""
    sql = f"SELECT series_id, role, {', '.join(InForce._fields)} FROM models WHERE standing = 'in force'"
    return {row[:2]: InForce._make(row[2:]) for row in fetch_many(connection, sql)}


def find_models(connection: Connection, **equal: Any) -> list[ModelRow]:
    """Those whose columns have these values, oldest first."""
    query = select(*_COLUMNS).filter_by(**equal).order_by(models.c.id)
    return [ModelRow(*row) for row in connection.execute(query)]


def model_data(connection: Connection, number: int) -> bytes:
    return bytes(fetch_many(connection, "SELECT data FROM models WHERE id = ?", number)[0][0] or b"")


def add_model(connection: Connection, model: ModelRow, data: bytes) -> ModelRow:
    """A new model in force retires the old one, and a new proposal the old proposal."""
    values = {key: value for key, value in asdict(model).items() if key != "id"}
    if model.standing != "declined":
        _vacate(connection, model, model.standing)
        values["data"] = data
    return replace(
        model, id=connection.execute(insert(models).values(values).returning(models.c.id)).scalar_one()
    )


def put_in_force(connection: Connection, model: ModelRow, decision: dict[str, Any]) -> None:
    _vacate(connection, model, "in force")
    values = {"standing": "in force", "accepted": True, "history": [*model.history, decision]}
    connection.execute(update(models).where(models.c.id == model.id).values(values))


def _vacate(connection: Connection, model: ModelRow, standing: Standing) -> None:
    values: dict[str, Any] = {"standing": "retired" if standing == "in force" else "declined"}
    if model.role == "forecaster":
        values["data"] = None  # refitted daily, so their arrays would outgrow the readings
    same_place = update(models).filter_by(series_id=model.series_id, role=model.role, standing=standing)
    connection.execute(same_place.values(values))
