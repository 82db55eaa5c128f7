"""The sections of the config file."""

import datetime
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Discriminator, Field, PositiveInt, SecretStr, Tag, model_validator

from alerts.channels.settings import AnyChannelSettings, WebAddress
from alerts.settings import AlarmName, Duration, Settings, Timezone
from daemon.config.http import Http
from daemon.config.instruments import Instrument, LoadChoice
from daemon.sources.database.settings import DatabaseSettings
from daemon.sources.files.settings import FolderSettings
from models.durations import DAY, HOUR, MINUTE, YEAR


class Site(Settings):
    name: str = "crestwatch"
    timezone: Timezone = "UTC"
    actions: dict[AlarmName, str] = Field(default_factory=dict)
    """What to do at each level, quoted in structural notices."""


class StoreSettings(Settings):
    url: SecretStr = SecretStr("sqlite:///crestwatch.db")
    backups: Path | None = None
    """Where a copy is kept before an upgrade or a restore: by default, beside an SQLite store."""


def _check_local(time: datetime.time) -> datetime.time:
    if time.tzinfo:  # pydantic also takes a bare number, for seconds after midnight UTC
        raise ValueError('must be a local time of day, as in "07:00"')
    return time


class Schedule(Settings):
    poll: Duration = MINUTE
    sweep: Duration = 10 * MINUTE
    retrain: Duration = DAY
    retune: Duration = 30 * DAY
    propose: Duration = YEAR
    digest: Annotated[datetime.time, AfterValidator(_check_local)] = datetime.time(7)
    """The local time of the daily digest."""
    report: Duration = 30 * DAY


def _check_scheduler(address: str) -> str:
    match = re.fullmatch(r"(?:tcp|tls)://(?:[\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})", address)
    if not match or not 0 < int(match[1]) < 2**16:
        raise ValueError('must be a Dask scheduler\'s address, as in "tcp://HOST:8786" or "tls://HOST:8786"')
    return address


class Training(Settings):
    workers: PositiveInt | None = None
    """By default, one for each core."""
    scheduler: Annotated[str, AfterValidator(_check_scheduler)] | None = None
    """A Dask scheduler, to train on its cluster and not in local workers."""
    timeout: Duration = 10 * MINUTE
    first_reference_after: Duration = 360 * DAY
    """A dam's reference is frozen, so it must have seen every season."""


class Notices(Settings):
    clear_after: PositiveInt = 3
    remind: dict[AlarmName, Duration] = Field(default={"orange": 4 * HOUR, "red": 30 * MINUTE})
    templates: Path | None = None
    heartbeat: WebAddress | None = None


def _source_kind(source: Any) -> str:
    keys = source if isinstance(source, dict) else getattr(source, "model_fields_set", ())
    return "<folder>" if "folder" in keys else "<database>"


SourceSettings = Annotated[
    Annotated[DatabaseSettings, Tag("<database>")] | Annotated[FolderSettings, Tag("<folder>")],
    Discriminator(_source_kind),
]


class Config(Settings):
    site: Site = Field(default_factory=Site)
    store: StoreSettings = Field(default_factory=StoreSettings)
    http: Http = Field(default_factory=Http)
    schedule: Schedule = Field(default_factory=Schedule)
    training: Training = Field(default_factory=Training)
    notices: Notices = Field(default_factory=Notices)
    sources: tuple[SourceSettings, ...] = ()
    loads: LoadChoice = Field(default_factory=LoadChoice)
    instruments: tuple[Instrument, ...] = ()
    channels: tuple[AnyChannelSettings, ...] = ()

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        for key, names in (
            ("sources.name", [source.name for source in self.sources]),
            ("channels.name", [channel.name for channel in self.channels]),
            ("instruments.id", [entry.id for entry in self.instruments]),
        ):
            for name, count in Counter(names).items():
                if count > 1:
                    raise ValueError(f"{key}: {name!r} is used {count} times")
        groups = {entry.group for entry in self.instruments}
        for index, channel in enumerate(self.channels, 1):
            for group in set(channel.groups) - groups:
                raise ValueError(f"channels[{index}].groups: no instrument has the group {group!r}")
        return self
