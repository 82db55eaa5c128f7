"""What HTTP and SMTP share: verified TLS, and one deadline for a whole exchange."""

import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from alerts.channels.interface import DeliveryError
from alerts.threads import in_a_thread

T = TypeVar("T")

_system_trust = cache(ssl.create_default_context)  # loading the system's authorities costs more than a send


def verified_tls(ca_file: Path | None) -> ssl.SSLContext:
    if ca_file is None:
        return _system_trust()
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise DeliveryError(f"ca_file {ca_file} cannot be used: {error.strerror}") from None


class Deadline:
    """Ends an exchange on time.

    A socket's timeout bounds one read, so a receiver that trickles bytes would hold a channel for ever,
    and it does not bound a name lookup at all.
    """

    def __init__(self, seconds: float, receiver: str) -> None:
        self._seconds = seconds
        self._receiver = receiver
        self._lock = threading.Lock()
        self._sockets: list[socket.socket] = []
        self._over = False

    def watch(self, connected: socket.socket) -> None:
        """Have this connection cut when the time is up."""
        with self._lock:
            if self._over:
                connected.close()
                raise TimeoutError
            self._sockets.append(connected.dup())  # starting TLS detaches the original

    def run(self, exchange: Callable[[], T]) -> T:
        try:
            return in_a_thread(exchange).result(self._seconds)
        except TimeoutError:
            raise DeliveryError(f"{self._receiver} did not answer within {self._seconds:g} s") from None
        finally:
            self._cut()

    def _cut(self) -> None:
        with self._lock:
            self._over = True
            for watched in self._sockets:
                with watched, suppress(OSError):
                    watched.shutdown(socket.SHUT_RDWR)
