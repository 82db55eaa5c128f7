"""The config keys of each kind of channel."""

import base64
import re
from collections.abc import Sequence
from email.utils import parseaddr
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator, model_validator

from alerts.channels.interface import ChannelSettings
from alerts.settings import Duration
from models.durations import DAY, MINUTE

_SMTP_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_ADDRESS = re.compile(r"[\w%&'+/=-]+(\.[\w%&'+/=-]+)*@[\w-]+(\.[\w-]+)*", re.ASCII)
_OWN_LABELS = ("alertname", "site", "incident", "category", "instrument", "level", "severity")


def _check_web_address(url: SecretStr) -> SecretStr:
    try:
        parts = urlsplit(url.get_secret_value())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:  # its text may quote the URL
        usable = False
    if not usable or re.search(r"\s", url.get_secret_value()):
        raise ValueError("must be an http:// or https:// address, with a host and no spaces")
    return url


def _check_mail_address(address: str) -> str:
    if not _ADDRESS.fullmatch(address):
        raise ValueError('must be one plain address in ASCII, as in "duty@example.org"')
    return address


WebAddress = Annotated[SecretStr, AfterValidator(_check_web_address)]
MailAddress = Annotated[str, AfterValidator(_check_mail_address)]
_OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class WebhookSettings(ChannelSettings):
    kind: Literal["webhook"]
    url: WebAddress
    secret: SecretStr | None = None
    ca_file: Path | None = None

    def signing_key(self) -> bytes | None:
        if self.secret is None:
            return None
        encoded = self.secret.get_secret_value().removeprefix("whsec_").rstrip("=")
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)

    @model_validator(mode="after")
    def _secret_is_a_key(self) -> Self:
        try:
            key = self.signing_key()
        except ValueError:
            key = b""
        if key is not None and not 24 <= len(key) <= 64:
            raise ValueError(
                "secret must be whsec_ and then 24 to 64 random bytes in base64; "
                'make one with: echo "whsec_$(openssl rand -base64 32)"'
            )
        return self


class EmailSettings(ChannelSettings):
    kind: Literal["email"]
    host: str = Field(pattern=r"^[\w.:-]+$")
    port: int | None = Field(default=None, ge=1, le=65535)
    security: Literal["starttls", "tls", "none"] = "starttls"
    ca_file: Path | None = None
    username: str | None = None
    password: SecretStr | None = None
    sender: str = Field(alias="from")
    to: Annotated[tuple[MailAddress, ...], _OneOrMore, Field(min_length=1)]

    def recipients(self) -> Sequence[str]:
        return tuple(dict.fromkeys(self.to))

    def sender_address(self) -> str:
        return parseaddr(self.sender)[1]

    def smtp_port(self) -> int:
        return self.port or _SMTP_PORTS[self.security]

    @field_validator("sender")
    @classmethod
    def _sender_is_an_address(cls, sender: str) -> str:
        if not sender.isprintable() or not _ADDRESS.fullmatch(parseaddr(sender)[1]):
            raise ValueError('must be an address, as in "dam@example.org" or "Upper dam <dam@example.org>"')
        return sender

    @model_validator(mode="after")
    def _login_is_whole_and_safe(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together: give both or neither")
        if self.password is not None:
            if self.security == "none":
                raise ValueError('security = "none" would send the password in clear: use starttls or tls')
            if not f"{self.username}{self.password.get_secret_value()}".isascii():
                raise ValueError("username and password must be ASCII")
        return self


class AppriseSettings(ChannelSettings):
    kind: Literal["apprise"]
    urls: Annotated[tuple[SecretStr, ...], _OneOrMore, Field(min_length=1)]

    def recipients(self) -> Sequence[str]:
        # By position: no secret is stored, and waiting notices follow a URL whose token gets mended.
        return tuple(f"url {position}" for position in range(1, len(self.urls) + 1))


class AlertmanagerSettings(ChannelSettings):
    kind: Literal["alertmanager"]
    url: WebAddress
    token: SecretStr | None = None
    ca_file: Path | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    resend: Duration = 5 * MINUTE
    """Alertmanager keeps alerts in memory only, so this bounds how long its restart hides one."""
    expires: Duration = 30 * DAY
    """How long an alert outlives its last sending. Long, or a dead daemon would give the all-clear."""

    @field_validator("labels")
    @classmethod
    def _labels_are_free(cls, labels: dict[str, str]) -> dict[str, str]:
        for name in labels:
            if name in _OWN_LABELS or not re.fullmatch(r"[a-zA-Z_]\w*", name, re.ASCII):
                raise ValueError(
                    f"{name!r} must be letters, digits and _, and none of {', '.join(_OWN_LABELS)}"
                )
        return labels

    @model_validator(mode="after")
    def _holds_alerts_and_keeps_them(self) -> Self:
        if self.digest or self.report:
            raise ValueError("Alertmanager takes alerts only: send the digest and report another way")
        if self.expires < 4 * self.resend:
            raise ValueError("expires must be at least four times resend, or open alerts would lapse")
        return self


AnyChannelSettings = Annotated[
    WebhookSettings | EmailSettings | AppriseSettings | AlertmanagerSettings, Field(discriminator="kind")
]
