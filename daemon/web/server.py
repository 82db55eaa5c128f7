"""Serve the routes from a thread of the daemon."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn

from daemon.config.schema import Config
from daemon.errors import UserError
from daemon.store.database import Store
from daemon.web.app import make_app


@contextmanager
def serving(
    config: Config, store: Store, clock: Callable[[], float], outage: Callable[[], str | None]
) -> Iterator[None]:
    host, port = config.http.address
    try:
        # Bound here, so that a port in use is an error of the command and not of a thread.
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise UserError(f"http.listen: cannot listen on {config.http.listen}: {error.strerror}") from None
    app = make_app(config, store, clock, outage)
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2)
    )
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(5)
        listener.close()
