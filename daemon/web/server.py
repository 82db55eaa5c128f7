"""Serve the routes from a thread of the daemon."""

import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn

from daemon.config.http import Http
from daemon.config.schema import Config
from daemon.errors import UserError
from daemon.store.database import Store
from daemon.web.app import make_app


@contextmanager
def serving(
    config: Config, store: Store, clock: Callable[[], float], outage: Callable[[], str | None]
) -> Iterator[None]:
    check_certificate(config.http)
    listener = listen(
        config.http
    )  # here, so that a port in use is an error of the command and not of a thread
    app = make_app(config, store, clock, outage)
    options = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=2,
        ssl_certfile=config.http.tls_cert,
        ssl_keyfile=config.http.tls_key,
    )
    options.load()  # here too: the certificate may be replaced as soon as we say that we are ready
    server = uvicorn.Server(options)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(5)
        listener.close()


def listen(http: Http, key: str = "http.listen") -> socket.socket:
    host, port = http.address
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise UserError(f"{key}: cannot listen on {http.listen}: {error.strerror}") from None
    # asyncio sets this only on sockets of its own making. Without it, each small answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def check_certificate(http: Http) -> None:
    if http.tls_cert is None:
        return
    try:
        # Without a password, a locked key would make OpenSSL ask for one and wait.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(http.tls_cert, http.tls_key, password="")
    except OSError as error:
        cause = "they must be a PEM certificate and its own key, with no password"
        raise UserError(
            f"http.tls_cert, http.tls_key: cannot use {http.tls_cert} and {http.tls_key}: "
            f"{cause if isinstance(error, ssl.SSLError) else error.strerror}"
        ) from None
