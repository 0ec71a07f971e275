"""The ASGI application: the API, the pages, health and metrics, behind the access guard."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from orchestrator.client.client import Client
from orchestrator.core.errors import OrchestratorError, Refused
from orchestrator.core.jobs import LARGEST_JOB
from orchestrator.store.connection import OUTAGES
from orchestrator.views.fleet import check_redis
from orchestrator.web import api, forms, pages
from orchestrator.web.access import Access, AccessGuard
from orchestrator.web.event_stream import EventHub
from orchestrator.web.rendering import refusal
from orchestrator.web.signals.metrics import Metrics


def make_app(client: Client, access: Access, hub: EventHub, metrics: Metrics, repo: str) -> ASGIApp:
    app = FastAPI(
        title="greenloop",
        version=version("greenloop"),
        # Their pages load scripts from the internet.
        docs_url=None,
        redoc_url=None,
        max_body_size=LARGEST_JOB,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.client, app.state.access, app.state.hub, app.state.repo = client, access, hub, repo
    app.include_router(api.router)
    app.include_router(forms.router)
    app.include_router(pages.router)
    app.mount("/static", StaticFiles(packages=[("orchestrator.web", "static")]))
    for kind in (HTTPException, RequestValidationError, OrchestratorError, *OUTAGES, Exception):
        app.add_exception_handler(kind, _refuse)

    @app.get("/healthz", responses={503: {"model": api.Problem}})
    def health() -> dict[str, str]:
        check_redis(client.store)
        return {"status": "ok"}

    @app.get("/metrics", include_in_schema=False)
    def scrape() -> Response:
        return Response(metrics.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return AccessGuard(app, access)


async def _refuse(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            # Our routes raise FastAPI's subclass, so a plain 404 is for a path that has no route.
            no_route = error.status_code == 404 and type(error) is HTTPException
            response = refusal(request, error.status_code, error.detail, "There is no such page." if no_route else "")
            response.headers.update(error.headers or {})
            return response
        case RequestValidationError():
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"][1:] or first["loc"]))
            hint = " Send JSON, with Content-Type: application/json" if where == "body" else ""
            return refusal(request, 422, f"{where}: {first['msg'].removeprefix('Value error, ')}.{hint}")
        case OrchestratorError():
            return refusal(request, 409 if isinstance(error, Refused) else 422, str(error))
        case _ if isinstance(error, OUTAGES):
            return refusal(request, 503, "Redis is not answering. Try again when it is back.")
    return refusal(request, 500, "greenloop met an error. The server's log has it.")
