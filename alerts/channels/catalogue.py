"""From a channel's settings to the channel. A site loads only the libraries of the kinds that it uses."""

from pathlib import Path

from alerts.channels.interface import Channel
from alerts.channels.settings import AnyChannelSettings


def open_channel(settings: AnyChannelSettings, templates: Path | None = None) -> Channel:
    """`templates` is the site's folder of replacement templates. Nothing is read or reached yet."""
    if settings.kind == "webhook":
        from alerts.channels.webhook import WebhookChannel

        return WebhookChannel(settings)

    from alerts.messages.wording import Wording

    wording = Wording(settings.language, templates)
    match settings.kind:
        case "email":
            from alerts.channels.mail import EmailChannel

            return EmailChannel(settings, wording)
        case "apprise":
            from alerts.channels.chat import AppriseChannel

            return AppriseChannel(settings, wording)
        case "alertmanager":
            from alerts.channels.alertmanager import AlertmanagerChannel

            return AlertmanagerChannel(settings, wording)
