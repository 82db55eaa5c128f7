"""The routes."""

from collections.abc import Callable

from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from daemon.config.schema import Config
from daemon.config.secrets import mask
from daemon.health import problems
from daemon.overview import overview_of
from daemon.store.database import Store, StoreError
from daemon.web.metrics import SiteCollector


def make_app(
    config: Config, store: Store, clock: Callable[[], float], outage: Callable[[], str | None] = lambda: None
) -> FastAPI:
    app = FastAPI(title="crestwatch", docs_url=None, redoc_url=None)

    @app.exception_handler(StoreError)
    def store_is_down(_: object, error: StoreError) -> Response:
        return JSONResponse({"detail": mask(str(error))}, 503)

    @app.get("/metrics", include_in_schema=False)
    def metrics() -> Response:
        with store.read() as connection:
            overview = overview_of(connection, config, clock())
        return Response(
            generate_latest(SiteCollector(overview, config, clock())), media_type=CONTENT_TYPE_PLAIN_0_0_4
        )

    @app.get("/healthz")
    def healthz() -> Response:
        found = [mask(problem) for problem in problems(config, store, clock(), outage())]
        return JSONResponse({"healthy": not found, "problems": found}, 503 if found else 200)

    return app
