"""Whether a breach would reach people just now."""

from daemon.config.schema import Config
from daemon.overview import longest_pause
from daemon.store.database import Store, StoreError
from daemon.store.jobs import all_jobs
from daemon.store.outbox import backlogs
from models.durations import MINUTE, say_duration

CHANNEL_PATIENCE = 10 * MINUTE


def problems(config: Config, store: Store, now: float, outage: str | None = None) -> list[str]:
    """Empty when all is well."""
    try:
        with store.read() as connection:
            jobs = {(job.kind, job.name): job for job in all_jobs(connection, "poll", "assess")}
            waiting = backlogs(connection)
    except StoreError as error:
        return [str(error)]
    found = [outage] if outage else []
    steps = {("poll", source.name): f"source {source.name}" for source in config.sources}
    for key, label in (steps | {("assess", ""): "assessment"}).items():
        job = jobs.get(key)
        if job and job.error:
            found.append(f"{label}: {job.error}")
        elif job is None or job.succeeded_at is None:
            found.append(f"{label}: the first run has not finished")
        elif now - job.succeeded_at > longest_pause(config):
            found.append(f"{label}: last finished {say_duration(now - job.succeeded_at)} ago")
    channels = {channel.name for channel in config.channels}
    stuck = [each for each in waiting if each.channel in channels and now - each.oldest > CHANNEL_PATIENCE]
    return found + [
        f"channel {each.channel}: {each.waiting} notices wait ({each.error or 'not yet tried'})"
        for each in stuck
    ]
