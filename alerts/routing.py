"""Which channels hear of an incident."""

from alerts.channels.interface import ChannelSettings
from alerts.channels.settings import AlertmanagerSettings
from alerts.incidents.incident import Change, Incident
from alerts.incidents.people import awaits_answer
from alerts.levels import Level


def concerns(channel: ChannelSettings, incident: Incident) -> bool:
    """What belongs to no group, such as a dead source or a missing load, may blind any group."""
    site_wide = incident.group is None and incident.topic == "condition"
    return (
        incident.level >= Level.named(channel.min_level)
        and incident.category in channel.categories
        and (not channel.groups or incident.group in channel.groups or site_wide)
    )


def hears(channel: ChannelSettings, change: Change, was_told: bool) -> bool:
    """Whoever has heard of an incident hears the rest of it, and nobody gets an all-clear out of nowhere."""
    if change.quiet:
        # Alertmanager knows an alert by its level, and would go on firing the former one.
        mirrors = isinstance(channel, AlertmanagerSettings)
        return mirrors and was_told and change.incident.level != change.previous_level
    news = change.type != "resolved" and change.cause != "lowered"
    return was_told or (news and channel.after is None and concerns(channel, change.incident))


def is_owed(channel: ChannelSettings, incident: Incident, now: float) -> bool:
    """Whether a channel ought to have heard by now: a later contact in its turn, or one newly configured."""
    waited = abs(now - incident.unanswered_since(Level.named(channel.min_level))) >= (channel.after or 0)
    return waited and concerns(channel, incident) and awaits_answer(incident, now)
