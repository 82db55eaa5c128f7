"""What an email carries: an incident's plot, or the report."""

from collections.abc import Callable, Sequence
from functools import partial

from alerts.channels.interface import Attachment
from alerts.notice import Notice
from daemon.config.schema import Config
from daemon.plots.mailed import MailedPlots, load_plotting, plot_of_notice
from daemon.report.mailing import report_attachments
from daemon.store.database import Store


def attachments_for(config: Config, store: Store) -> Callable[[Notice], Sequence[Attachment]]:
    if any(channel.kind == "email" for channel in config.channels):
        load_plotting()
    plots = MailedPlots(partial(plot_of_notice, config, store))
    return lambda notice: report_attachments(notice) or plots.attachments(notice)
