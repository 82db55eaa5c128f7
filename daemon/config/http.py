"""The keys of `[http]`."""

from urllib.parse import urlsplit

from pydantic import field_validator

from alerts.settings import Settings


class Http(Settings):
    listen: str = "127.0.0.1:9470"
    url: str | None = None
    """Where people reach the pages, for the links in notices."""

    @property
    def address(self) -> tuple[str, int]:
        return _split(self.listen)

    def link(self, path: str) -> str:
        return f"{(self.url or f'http://{self.listen}').rstrip('/')}{path}"

    @field_validator("listen")
    @classmethod
    def _is_an_address(cls, listen: str) -> str:
        _split(listen)
        return listen


def _split(listen: str) -> tuple[str, int]:
    parts = urlsplit(f"//{listen}")
    if not parts.hostname or parts.port is None or parts.path:
        raise ValueError('must be a host and a port, as in "127.0.0.1:9470"')
    return parts.hostname, parts.port
