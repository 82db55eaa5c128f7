"""An instrument's record and models, from the store."""

import math
from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection

from daemon.config.instruments import Gauge, Instrument, LoadChoice
from daemon.cycle.validate import readings_of
from daemon.declarations import Declarations
from daemon.store.models import model_data
from daemon.store.readings import rows_of
from daemon.store.series import all_declarations, series_id
from models.catalogue import load_fitted
from models.durations import YEAR
from models.record import LOAD_MEMORY, Loads, Record, Series


def stored_record(connection: Connection, instrument: Instrument, since: float = -math.inf) -> Record:
    """The readings from `since` on, with the whole of their loads."""
    declared = all_declarations(connection)
    readings = stored_series(connection, instrument, declared, since)
    return Record(readings, stored_loads(connection, instrument.loads, declared), instrument.structure)


def stored_series(
    connection: Connection, gauge: Gauge, declared: Declarations, since: float = -math.inf
) -> Series:
    number = series_id(connection, gauge.id)
    if number is None:
        return Series()
    return readings_of(rows_of(connection, number, since), gauge, declared.get(gauge.id, ()))


def stored_loads(connection: Connection, choice: LoadChoice, declared: Declarations) -> Loads:
    return loads_from(choice, lambda gauge: stored_series(connection, gauge, declared))


def loads_needed_from(readings_since: float) -> float:
    """In whole years, so that instruments whose readings begin at about the same time can share them."""
    return math.floor((readings_since - LOAD_MEMORY) / YEAR) * YEAR


def loads_from(choice: LoadChoice, series_of: Callable[[Gauge], Series]) -> Loads:
    named = choice.named()
    measured: dict[str, Any] = {role: series_of(load) for role, load in named.items()}
    planned: dict[str, Any] = {
        role: series_of(Gauge(id=load.planned)) for role, load in named.items() if load.planned
    }
    return Loads(**measured, planned=Loads(**planned) if planned else None)


def stored_model(connection: Connection, number: int) -> Any:
    """A baseline or a lookout. Raises `UnreadableModelError`."""
    import alerts.rules.assess  # noqa: F401  (its imports tell storage of both classes)

    return load_fitted(model_data(connection, number))
