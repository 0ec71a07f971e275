"""The dashboard's forms that start work: New job and Plan."""

import secrets

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from orchestrator.core.errors import Refused
from orchestrator.runs.job_form import FieldError, JobForm, start_of
from orchestrator.web.api import Greenloop, StrictRoute
from orchestrator.web.rendering import render

router = APIRouter(include_in_schema=False, route_class=StrictRoute)


@router.get("/new")
def new_job(request: Request, client: Greenloop) -> Response:
    return render("new", repo=request.app.state.repo, key=_new_key(), local=client.is_local)


@router.get("/plan")
def new_plan(request: Request, client: Greenloop) -> Response:
    return render("plan", repo=request.app.state.repo, key=_new_key(), local=client.is_local)


@router.post("/v1/dashboard/jobs")
def submit(client: Greenloop, form: JobForm) -> Response:
    try:
        started, text = start_of(form, client.is_local)
    except FieldError as error:
        return JSONResponse({"error": str(error), "field": error.field}, 422)
    try:
        client.begin(started, text)
    except Refused:
        # The same form again, after an answer that was lost, opens the job that it started.
        if client.session(started.spec.id).spec.key != started.spec.key:
            raise
    return JSONResponse({"id": started.spec.id})


def _new_key() -> str:
    return f"dashboard-{secrets.token_hex(8)}"
