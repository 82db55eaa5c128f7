"""Tell systemd how the daemon is doing, as sd_notify(3) describes. Elsewhere this does nothing."""

import logging
import os
import socket

from daemon.config.secrets import mask

log = logging.getLogger(__name__)


def notify(**state: object) -> None:
    """As in `notify(READY=1, STATUS="Watching")`."""
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    # A line break in a value would start another assignment.
    lines = [f"{name}={' '.join(mask(str(value)).split())}" for name, value in state.items()]
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.settimeout(1)
            # A leading @ stands for Linux's abstract namespace.
            sender.sendto("\n".join(lines).encode(), f"\0{address[1:]}" if address[0] == "@" else address)
    except OSError as error:
        log.warning("systemd could not be notified: %s", error)
