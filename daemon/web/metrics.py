"""Prometheus metrics, read from the store at each scrape so that none outlives what it describes."""

import math
from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily

from alerts.levels import Level
from daemon.config.schema import Config
from daemon.overview import InstrumentView, Overview
from daemon.store.jobs import Job

_HELP = {
    "instrument_info": "An instrument and its settings.",
    "level": "Structural level: -1 unknown, 0 normal, 1 blue, 2 yellow, 3 orange, 4 red.",
    "reading": "The newest reading, in the instrument's unit. Absent while it is not reporting.",
    "expected": "What the reference expected of the newest reading.",
    "expected_lower": "Lower limit of the reference's 95% band.",
    "expected_upper": "Upper limit of the reference's 95% band.",
    "forecast": "The forecast for the next reading, or for the horizon.",
    "forecast_lower": "Lower limit of the forecast's 95% band.",
    "forecast_upper": "Upper limit of the forecast's 95% band.",
    "limit": "An engineer's limit.",
    "measure": "A figure that the rules work out, such as the residual, a Markov state or a velocity.",
    "last_reading_timestamp_seconds": "When the newest reading was taken.",
    "overdue": "1 if the instrument has been silent for longer than its pace allows.",
    "load": "The newest value of a load. Absent while it is overdue.",
    "load_last_reading_timestamp_seconds": "When the newest value of a load was taken.",
    "model_error": "Out-of-sample root mean square error of a model in force, in the instrument's unit.",
    "model_fitted_timestamp_seconds": "When a model in force was fitted.",
    "model_checked_timestamp_seconds": "When training last looked at a model in force.",
    "model_failing": "1 if the last try at fitting a model failed.",
    "incidents_open": "Open incidents.",
    "job_last_success_timestamp_seconds": "When a job last succeeded; 0 if it never has.",
    "job_failures": "Failures of a job in a row.",
    "poll_interval_seconds": "The configured time between polls.",
    "retrain_interval_seconds": "The configured time between retrainings.",
    "outbox_depth": "Notices that wait to be sent.",
    "outbox_oldest_timestamp_seconds": "When the oldest waiting notice was queued.",
}
_SITE_JOBS = ("poll", "sweep", "assess", "train", "digest", "report", "reload")

Sample = tuple[str, dict[str, str], float | None]


class SiteCollector:
    def __init__(self, overview: Overview, config: Config, now: float) -> None:
        self._overview, self._config, self._now = overview, config, now

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {name: GaugeMetricFamily(f"crestwatch_{name}", text) for name, text in _HELP.items()}
        for name, labels, value in self._samples():
            if value is not None:
                families[name].add_sample(families[name].name, labels, value)
        yield from (family for family in families.values() if family.samples)

    def _samples(self) -> Iterator[Sample]:
        overview, config = self._overview, self._config
        for view in overview.instruments:
            yield from self._of_instrument(view)
        for name, status in overview.loads.items():
            yield "load", {"load": name}, None if status.is_overdue(self._now) else status.observed
            yield "load_last_reading_timestamp_seconds", {"load": name}, status.time
        counts = Counter((incident.category, incident.level) for incident in overview.incidents)
        for category in ("structure", "data"):
            for level in (Level.BLUE, Level.YELLOW, Level.ORANGE, Level.RED):
                yield "incidents_open", {"category": category, "level": str(level)}, counts[category, level]
        watched, sources = (
            {view.name for view in overview.instruments},
            {"", *(s.name for s in config.sources)},
        )
        # A job that has never finished must show as late, and no rule can see a series that is absent.
        expected = [Job("assess"), *(Job("poll", source.name) for source in config.sources)]
        for job in {(job.kind, job.name): job for job in (*expected, *overview.jobs)}.values():
            if job.kind in _SITE_JOBS and job.name in sources:
                labels = {"task": job.kind, "source": job.name}  # Prometheus keeps `job` for itself
                yield "job_last_success_timestamp_seconds", labels, job.succeeded_at or 0
                yield "job_failures", labels, job.failures
            elif job.kind in ("reference", "forecaster") and job.name in watched:
                labels = {"instrument": job.name, "role": job.kind}
                yield "model_checked_timestamp_seconds", labels, job.tried_at
                yield "model_failing", labels, job.failures > 0
        yield "poll_interval_seconds", {}, config.schedule.poll
        yield "retrain_interval_seconds", {}, config.schedule.retrain
        waiting = {backlog.channel: backlog for backlog in overview.backlogs}
        for channel in config.channels:
            backlog = waiting.get(channel.name)
            yield "outbox_depth", {"channel": channel.name}, backlog.waiting if backlog else 0
            yield (
                "outbox_oldest_timestamp_seconds",
                {"channel": channel.name},
                backlog.oldest if backlog else None,
            )

    def _of_instrument(self, view: InstrumentView) -> Iterator[Sample]:
        own, settings, status = {"instrument": view.name}, view.settings, view.status
        about = {"structure": settings.structure, "unit": settings.unit, "group": settings.group or ""}
        yield "instrument_info", own | about | {"site": self._config.site.name}, 1
        yield "level", own, view.level
        yield "last_reading_timestamp_seconds", own, status.time
        yield "overdue", own, status.is_overdue(self._now)
        for level, bounds in settings.limits.items():
            for side, bound in zip(("lower", "upper"), bounds, strict=True):
                yield "limit", own | {"level": level, "side": side}, bound if math.isfinite(bound) else None
        for role, model in view.models.items():
            labels = own | {"role": role, "model": model.summary["name"]}
            yield "model_error", labels, model.summary["scores"].get("rmse")
            yield "model_fitted_timestamp_seconds", labels, model.fitted_at
        if not view.reporting:
            return
        yield "reading", own, status.observed
        yield "expected", own, status.expected
        yield "expected_lower", own, status.lower
        yield "expected_upper", own, status.upper
        for name, value in status.measures.items():
            yield "measure", own | {"measure": name}, value
        # The next reading and the horizon: their leads move with the pace, and so make poor labels.
        for lead, row in zip(("next", "horizon"), status.forecast[:1] + status.forecast[-1:], strict=False):
            for name, value in zip(("forecast", "forecast_lower", "forecast_upper"), row[1:], strict=True):
                yield name, own | {"lead": lead}, value
