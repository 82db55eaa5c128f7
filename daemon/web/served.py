"""What the routes are given to work with."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from sqlalchemy import Connection

from daemon.config.instruments import Instrument
from daemon.config.schema import Config
from daemon.errors import UserError
from daemon.store.database import Store
from daemon.store.series import current_roster


@dataclass(frozen=True)
class Daemon:
    config: Config
    store: Store
    clock: Callable[[], float]
    outage: Callable[[], str | None]
    model_turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    def instrument(self, connection: Connection, name: str) -> Instrument:
        try:
            return current_roster(connection, self.config).instrument(name)
        except UserError as error:
            raise HTTPException(404, str(error)) from None


async def _daemon_of(request: Request) -> Daemon:
    daemon: Daemon = request.app.state.daemon
    return daemon


Served = Annotated[Daemon, Depends(_daemon_of)]


async def _take_turn(daemon: Served) -> AsyncIterator[None]:
    async with daemon.model_turn:
        yield


ONE_AT_A_TIME = Depends(_take_turn, scope="function")
"""For routes that run a model over a record: many at once would starve the polls."""
