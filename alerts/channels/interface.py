"""What every channel offers, and the config keys that all channels share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from pydantic import Field

from alerts.notice import Notice
from alerts.settings import AlarmName, Category, Duration, Settings


class ChannelSettings(Settings):
    name: str = Field(min_length=1)
    min_level: AlarmName = "yellow"
    categories: tuple[Category, ...] = ("structure", "data")
    groups: tuple[str, ...] = ()
    """Only incidents of these groups of instruments; all of them when empty."""
    after: Duration | None = None
    """Makes this a later contact, told only of incidents that nobody has acknowledged for this long."""
    digest: bool = False
    report: bool = False
    language: Literal["en", "zh"] = "en"
    timeout: Duration = 15.0

    def recipients(self) -> Sequence[str]:
        """Each gets an outbox row of its own, so that one refusal neither blocks nor repeats the others."""
        return ("",)


@dataclass(frozen=True)
class Attachment:
    filename: str
    media_type: str
    content: bytes


@dataclass(frozen=True)
class Delivery:
    id: str
    """The same on every try."""
    notice: Notice
    recipient: str = ""
    attachments: Sequence[Attachment] = ()


class DeliveryError(Exception):
    """A notice did not get through. The message names the cause and holds no secret.

    `permanent` means that the receiver refused this very notice, so later ones need not wait behind it.
    """

    def __init__(self, message: str, *, permanent: bool = False, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.permanent = permanent
        self.retry_after = retry_after


class Channel(Protocol):
    def send(self, delivery: Delivery, now: float) -> None:
        """Return only once the receiver has accepted it; raise `DeliveryError` otherwise."""

    def check(self) -> None:
        """Reach the receiver without notifying anyone; raise `DeliveryError` if that fails."""
