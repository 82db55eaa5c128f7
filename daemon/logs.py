"""The daemon's log, on standard error, with secrets masked."""

import logging

from daemon.config.secrets import mask


class _Masking(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return mask(super().format(record))


def start_logging(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Masking("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("daemon").setLevel(level)
    # It warns each time that a long poll or training overlaps its next tick, which is as it should be.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
