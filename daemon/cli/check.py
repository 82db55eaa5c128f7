"""`crestwatch check`."""

import os
import time
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

from typer import Option

from daemon.cli.options import DEFAULT_CONFIG, ConfigPath
from daemon.errors import UserError

if TYPE_CHECKING:
    from daemon.config.schema import Config

_NAMES_SHOWN = 5


def check(
    config: ConfigPath = DEFAULT_CONFIG,
    send_test: Annotated[bool, Option("--send-test", help="Send a test notice on every channel.")] = False,
) -> None:
    """Try the config, its store, sources and channels, and say what is wrong. Nothing is changed."""
    from daemon.config.loading import load_config

    settings = load_config(config)
    names: set[str] = set()
    problems = [*_store(settings, names), *_sources(settings, names)]
    problems = problems or _instruments(settings, names)
    problems += [*_services(settings), *_channels(settings, send_test)]
    if problems:
        raise UserError(f"{config}: " + "\n  and ".join(problems))
    print(f"{config} is sound.")


def _store(config: "Config", names: set[str]) -> Iterator[str]:
    from daemon.store.database import Store
    from daemon.store.schema import REVISION
    from daemon.store.series import all_series
    from daemon.store.upgrade import usable_revision

    with closing(Store(config.store.url.get_secret_value())) as store:
        try:
            if store.path and not os.access(
                store.path if store.path.exists() else store.path.parent, os.W_OK
            ):
                raise UserError(f"{store.path} cannot be written")
            if usable_revision(store) == REVISION:
                with store.read() as connection:
                    names.update(all_series(connection))
            print(f"store: {f'{len(names)} series' if names else 'empty so far'}")
        except UserError as error:
            yield f"store.url: {str(error).removeprefix('store.url: ')}"


def _sources(config: "Config", names: set[str]) -> Iterator[str]:
    from daemon.cli.terminal import printable
    from daemon.sources.opening import open_source

    for settings in config.sources:
        try:
            with closing(open_source(settings, config.site.timezone)) as source:
                found = source.contents()
            names.update(found.names)
            print(f"source {settings.name}: {len(found.names)} series")
            for note in found.notes:
                print(printable(f"note: {note}"))
            yield from found.problems
        except UserError as error:
            yield str(error)


def _instruments(config: "Config", names: set[str]) -> list[str]:
    from daemon.config.roster import roster_of

    roster = roster_of(config, names)
    print(
        f"instruments: {len(roster.instruments)} watched" + ("" if names else "; there are no readings yet")
    )
    unwatched = names - roster.instruments.keys() - roster.loads.keys()
    if unwatched:
        print(f"note: these series are stored but not watched: {_some_of(unwatched)}")
    told = [channel.groups for channel in config.channels if "structure" in channel.categories]
    unheard = {n for n, i in roster.instruments.items() if not any(not own or i.group in own for own in told)}
    if unheard and config.channels:
        print(f"note: a red on these instruments would reach nobody: {_some_of(unheard)}")
    return [] if not names and all(entry.id == "*" for entry in config.instruments) else roster.unmatched


def _some_of(names: set[str]) -> str:
    from daemon.cli.terminal import printable

    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return printable(", ".join(sorted(names)[:_NAMES_SHOWN])) + more


def _services(config: "Config") -> Iterator[str]:
    if config.http.tls_cert:
        from daemon.web.server import check_certificate

        try:
            check_certificate(config.http)
        except UserError as error:
            yield str(error)
    if config.training.scheduler:
        from daemon.training.cluster import Cluster, ClusterError

        cluster = Cluster(config.training.scheduler, config.training.timeout)
        try:
            print(f"training cluster: {cluster.count} threads")
        except ClusterError as error:
            yield f"training.scheduler: {error}"
        finally:
            cluster.release()


def _channels(config: "Config", send_test: bool) -> Iterator[str]:
    from alerts.channels.catalogue import open_channel
    from alerts.channels.interface import Delivery, DeliveryError
    from daemon.cycle.notices import plain_notice
    from daemon.store.outbox import new_message_id

    if not config.channels:
        print("note: there is no channel, so nobody will be told of anything")
    for index, settings in enumerate(config.channels, 1):
        channel = open_channel(settings, config.notices.templates)
        try:
            channel.check()
            for recipient in settings.recipients() if send_test else ():
                channel.send(
                    Delivery(new_message_id(), plain_notice("test", config, time.time()), recipient),
                    time.time(),
                )
            found = "only --send-test can try its URLs" if settings.kind == "apprise" else "can be reached"
            print(f"channel {settings.name}: {'took a test notice' if send_test else found}")
        except DeliveryError as error:
            yield f"channels[{index}] ({settings.name}): {error}"
