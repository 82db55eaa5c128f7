"""Whether the daemon is doing its work."""

from dataclasses import dataclass

from daemon.config.secrets import mask
from daemon.health import problems
from daemon.overview import is_stalled
from daemon.store.jobs import get_job
from daemon.web.served import Daemon


@dataclass(frozen=True)
class Health:
    """While `stalled`, no pass has finished lately, and every level is out of date."""

    time: float
    assessed_at: float | None
    stalled: bool
    problems: list[str]


def problems_of(daemon: Daemon) -> list[str]:
    return [mask(each) for each in problems(daemon.config, daemon.store, daemon.clock(), daemon.outage())]


def health_of(daemon: Daemon) -> Health:
    now = daemon.clock()
    with daemon.store.read() as connection:
        assessed_at = get_job(connection, "assess").succeeded_at
    return Health(now, assessed_at, is_stalled(daemon.config, assessed_at, now), problems_of(daemon))
