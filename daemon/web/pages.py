"""The pages: the API's documents, drawn by the templates."""

import math
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from pydantic_core import to_json

from alerts.levels import Level
from daemon.config.http import MAKE_A_TOKEN
from daemon.explanation import reminders_folded
from daemon.times import say_time
from daemon.web.documents.health import health_of
from daemon.web.documents.incidents import incident_in_full
from daemon.web.documents.references import comparison_of
from daemon.web.documents.site import InstrumentBrief, instrument_in_full, site_of
from daemon.web.served import ONE_AT_A_TIME, Daemon, Served
from models.durations import DAY, say_duration

router = APIRouter(include_in_schema=False)


@router.get("/")
def morning(daemon: Served, request: Request) -> HTMLResponse:
    return _page(daemon, request, "morning.html", site=site_of(daemon))


@router.get("/instrument")
def instrument(daemon: Served, request: Request, name: str) -> HTMLResponse:
    return _page(daemon, request, "instrument.html", full=instrument_in_full(daemon, name))


@router.get("/incidents/{number}")
def incident(daemon: Served, request: Request, number: int) -> HTMLResponse:
    return _page(daemon, request, "incident.html", full=incident_in_full(daemon, number))


@router.get("/references", dependencies=[ONE_AT_A_TIME])
def references(daemon: Served, request: Request, name: str) -> HTMLResponse:
    return _page(daemon, request, "references.html", comparison=comparison_of(daemon, name))


@router.get("/frame")
def frame(daemon: Served, request: Request) -> HTMLResponse:
    """The header and banners alone, to keep up to date a page that is costly to draw."""
    return _page(daemon, request, "frame.html")


@router.get("/sign-in")
def sign_in(daemon: Served, request: Request) -> HTMLResponse:
    return HTMLResponse(_render(daemon, request, "sign-in.html", health=None))


def refusal_page(daemon: Daemon, request: Request, status: int, reason: str) -> str:
    """It tells nothing of the site, and needs no store."""
    template = "sign-in.html" if status == 401 else "refusal.html"
    return _render(daemon, request, template, health=None, status=status, reason=reason)


def _page(daemon: Daemon, request: Request, template: str, **shown: Any) -> HTMLResponse:
    site = daemon.config.site
    about = {"site_name": site.name, "zone": site.timezone, "health": health_of(daemon)}
    return HTMLResponse(_render(daemon, request, template, **about, **shown))


def _render(daemon: Daemon, request: Request, template: str, **shown: Any) -> str:
    now, zone = daemon.clock(), daemon.config.site.timezone
    # Links are relative, so that a proxy may serve the pages under a path of its own.
    root = "../" * (request.scope["path"].count("/") - 1) or "./"
    return _TEMPLATES.get_template(template).render(
        root=root,
        person=request.state.caller,
        has_token=daemon.config.http.token is not None,
        link=lambda name, page="instrument": f"{root}{page}?name={quote(name, safe='')}",
        when=lambda time: say_time(time, zone),
        ago=lambda time: f"{say_duration(now - time)} ago" if now - time >= 1 else "just now",
        **shown,
    )


def _figure(value: float | None, digits: int = 4) -> str:
    """Survey coordinates keep their millimetres."""
    if value is None:
        return ""
    text = f"{value:.{digits}g}" if abs(value) < 100 else f"{value:.{max(2 * digits - 5, 0)}f}"
    return text.replace("-", "−")


def _readings(brief: InstrumentBrief) -> list[str]:
    """Observed, expected, lower and upper, all to the decimals that the band's width justifies."""
    values = brief.observed, brief.expected, brief.lower, brief.upper
    if brief.lower is None or brief.upper is None or brief.upper <= brief.lower:
        return [_figure(value) for value in values]
    decimals = min(max(1 - math.floor(math.log10((brief.upper - brief.lower) / 4)), 0), 9)
    return ["" if value is None else f"{value:z.{decimals}f}".replace("-", "−") for value in values]


def _place_in_band(brief: InstrumentBrief) -> int | None:
    """From 0 to 60, with the band between 20 and 40."""
    if brief.observed is None or brief.lower is None or brief.upper is None or brief.upper <= brief.lower:
        return None
    return round(min(max(20 + 20 * (brief.observed - brief.lower) / (brief.upper - brief.lower), 0), 60))


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals["make_a_token"] = MAKE_A_TOKEN
_TEMPLATES.filters |= {
    "figure": _figure,
    "readings": _readings,
    "reminders_folded": reminders_folded,
    "rank": Level.named,
    "duration": lambda days: say_duration(days * DAY),
    "place_in_band": _place_in_band,
    "json": lambda value, exclude=(): to_json(value, exclude=set(exclude)).decode(),
}
