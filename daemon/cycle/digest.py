"""The daily digest."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from daemon.config.schema import Config
from daemon.cycle.notices import about_site, describe, plain_notice
from daemon.overview import overview_of
from daemon.store.database import Store
from daemon.store.jobs import Job, get_job, put_job
from daemon.store.outbox import enqueue


def queue_digest_if_due(store: Store, config: Config, now: float) -> None:
    """Once for each local day, so a clock change neither doubles nor drops it. The first is tomorrow's."""
    channels = [channel for channel in config.channels if channel.digest]
    if not channels:
        return
    local = datetime.fromtimestamp(now, ZoneInfo(config.site.timezone))
    day = (local.date() - timedelta(days=local.time() < config.schedule.digest)).toordinal()
    with store.write() as connection:
        last = get_job(connection, "digest").state.get("day")
        if last is not None and last - 1 <= day <= last:
            return
        put_job(connection, Job("digest", state={"day": day}).succeeded(now))
        if last is None:
            return
        overview = overview_of(connection, config, now)
        for channel in channels:
            theirs = [
                i for i in overview.incidents if not channel.groups or i.group in (None, *channel.groups)
            ]
            data = about_site(config)
            data |= {"counts": overview.counts, "incidents": [describe(each, config) for each in theirs]}
            enqueue(connection, channel, plain_notice("digest", config, now, data), now)
