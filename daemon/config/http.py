"""The keys of `[http]`."""

import re
import socket
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, SecretStr, field_validator, model_validator

from alerts.settings import Settings
from daemon.config.secrets import remember

MAKE_A_TOKEN = "python3 -c 'import secrets; print(secrets.token_urlsafe())'"


def _check_token(token: SecretStr) -> SecretStr:
    # Its length is all that stands against guessing: a lockout would let anyone shut the engineer out.
    if not re.fullmatch(r"[!-~]{16,500}", token.get_secret_value()):
        raise ValueError(f"must be 16 to 500 ASCII characters with no spaces. Make one with {MAKE_A_TOKEN}")
    remember(token.get_secret_value())
    return token


Token = Annotated[SecretStr, AfterValidator(_check_token)]


class Http(Settings):
    listen: str = "127.0.0.1:9470"
    url: str | None = None
    """Where people reach the pages, for the links in notices."""
    token: Token | None = None
    """Whoever has it may read and act."""
    read_token: Token | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None

    @property
    def address(self) -> tuple[str, int]:
        return _split(self.listen)

    @property
    def exposed(self) -> bool:
        """Whether other machines can reach it, directly or through the proxy that `url` names."""
        return not (is_loopback(self.address[0]) and is_loopback(urlsplit(self.link("/")).hostname or ""))

    def link(self, path: str) -> str:
        host, port = self.address
        place = f"{socket.gethostname()}:{port}" if host in ("0.0.0.0", "::") else self.listen
        scheme = "https" if self.tls_cert else "http"
        return f"{(self.url or f'{scheme}://{place}').rstrip('/')}{path}"

    @field_validator("listen")
    @classmethod
    def _is_an_address(cls, listen: str) -> str:
        _split(listen)
        return listen

    @field_validator("url")
    @classmethod
    def _is_a_web_address(cls, url: str | None) -> str | None:
        if url is not None and not (
            re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url) and urlsplit(url).hostname
        ):
            raise ValueError('must be an address with no login or query, as in "https://dam.example.org"')
        return url

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if self.exposed and not (self.token or self.read_token):
            key = "url" if is_loopback(self.address[0]) else "listen"
            raise ValueError(
                f"http.{key} opens the pages to other machines, so set http.token or http.read_token. "
                f"Make one with {MAKE_A_TOKEN}"
            )
        if self.token and self.token == self.read_token:
            raise ValueError("read_token must differ from token, or its holders could act")
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ValueError("set both tls_cert and tls_key, or neither")
        return self


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _split(listen: str) -> tuple[str, int]:
    parts = urlsplit(f"//{listen}")
    if not parts.hostname or parts.port is None or parts.path:
        raise ValueError('must be a host and a port, as in "127.0.0.1:9470"')
    return parts.hostname, parts.port
