"""The routes behind the guard, and how a refusal is told."""

from collections.abc import Awaitable, Callable, Mapping
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException

from daemon.config.schema import Config
from daemon.config.secrets import mask
from daemon.errors import UserError
from daemon.overview import overview_of
from daemon.store.database import Store, StoreError
from daemon.web import actions, api, pages
from daemon.web.access import Keys
from daemon.web.documents.health import problems_of
from daemon.web.guard import HEADERS, Guard
from daemon.web.metrics import SiteCollector
from daemon.web.served import Daemon, Served


def make_app(
    config: Config, store: Store, clock: Callable[[], float], outage: Callable[[], str | None] = lambda: None
) -> FastAPI:
    app = FastAPI(
        title="crestwatch",
        version=version("crestwatch"),
        description="An instant is seconds since 1970 UTC. A refusal has its reason in `detail`.",
        openapi_url="/api/openapi.json",
        docs_url=None,  # those pages load their code from the internet
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.daemon, app.state.keys = Daemon(config, store, clock, outage), Keys(config.http)
    guard = Guard(config.http, app.state.keys)
    app.add_middleware(GZipMiddleware, compresslevel=1)

    @app.middleware("http")
    async def guarded(request: Request, route: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            guard.admit(request, clock())
        except HTTPException as error:
            response = await _refuse(request, error)
        else:
            response = await route(request)
        response.headers.update(HEADERS)
        response.headers["Cache-Control"] = "no-cache" if "etag" in response.headers else "no-store"
        return response

    for kind in (HTTPException, RequestValidationError, UserError):
        app.add_exception_handler(kind, _refuse)
    bearer = [Depends(HTTPBearer(auto_error=False))]  # for OpenAPI; the guard does the checking
    app.include_router(api.router, prefix="/api", dependencies=bearer)
    app.include_router(actions.router, prefix="/api", dependencies=bearer)
    app.include_router(actions.sessions, prefix="/api")
    app.include_router(pages.router)
    app.add_api_route("/metrics", metrics, include_in_schema=False)
    app.add_api_route("/healthz", healthz, methods=["GET", "HEAD"], include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    return app


def metrics(daemon: Served) -> Response:
    now = daemon.clock()
    with daemon.store.read() as connection:
        overview = overview_of(connection, daemon.config, now)
    text = generate_latest(SiteCollector(overview, daemon.config, now))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def healthz(daemon: Served, request: Request) -> Response:
    found = problems_of(daemon)
    details = {"problems": found} if request.state.may_read else {}
    return JSONResponse({"healthy": not found, **details}, 503 if found else 200)


async def _refuse(request: Request, error: Exception) -> Response:
    headers: Mapping[str, str] | None = None
    if isinstance(error, HTTPException):
        status, reason, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        # FastAPI's own answer repeats the input, which may be a token.
        status, reason = 422, "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
    else:
        status, reason = 503 if isinstance(error, StoreError) else 400, str(error)
    if request.state.may_read:  # to anyone else, masking would confirm a guess at a secret
        reason = mask(reason)
    if "text/html" in request.headers.get("accept", ""):
        page = pages.refusal_page(request.app.state.daemon, request, status, reason)
        return HTMLResponse(page, status, headers)
    return JSONResponse({"detail": reason}, status, headers)
