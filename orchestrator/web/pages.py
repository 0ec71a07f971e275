"""The dashboard's pages. Their buttons call the API."""

import re
import secrets
from collections import Counter
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from orchestrator.client.client import Client
from orchestrator.core.attempts import dispatched_at
from orchestrator.core.evidence import compare, shortfalls, truly_red
from orchestrator.core.plans import questions_in
from orchestrator.core.session import Session, Status
from orchestrator.views import listing, transcript
from orchestrator.views.costs import costs_of
from orchestrator.views.fleet import fleet_view
from orchestrator.views.plans import plan_of
from orchestrator.views.session import evidence_of, needs_a_person, session_view, why
from orchestrator.views.tasks import RunProgress, skipped_boxes
from orchestrator.views.usage import usages
from orchestrator.web.access import COOKIE_SECONDS, Access
from orchestrator.web.api import Cursor, Found, Greenloop
from orchestrator.web.graph import lay_out
from orchestrator.web.rendering import render, templates

ROWS, TASKS, ENTRIES, DIFF_LINES = 50, 100, 80, 2000
router = APIRouter(include_in_schema=False)
templates.globals |= {"why": why, "truly_red": truly_red, "questions_in": questions_in}


@router.get("/")
def overview(client: Greenloop) -> Response:
    store, now = client.store, client.store.now()
    found = listing.Overview.read(store, now)
    return render(
        "overview",
        now=now,
        cards=found.needing,
        card_count=found.needing_count,
        runs=found.runs,
        counts=listing.counts(store),
        fleet=fleet_view(store),
        local=client.is_local,
    )


@router.get("/sessions")
def all_sessions(client: Greenloop, status: Status | None = None, cursor: Cursor = None) -> Response:
    rows, following = listing.page(client.store, ROWS, [status] if status else (), cursor=cursor)
    totals = listing.totals(client.store)
    return render("sessions", now=client.store.now(), rows=rows, following=following, status=status, totals=totals)


@router.get("/sessions/{id}")
def one_session(
    client: Greenloop, session: Found, start: Annotated[int | None, Query(ge=0, le=10**9)] = None
) -> Response:
    return _run_page(client, session, start) if session.board else _session_page(client, session, start)


@router.get("/new")
def new_job(request: Request) -> Response:
    return render("new", repo=request.app.state.repo, key=f"dashboard-{secrets.token_hex(8)}")


@router.get("/plan")
def new_plan(request: Request) -> Response:
    return render("plan", repo=request.app.state.repo, key=f"dashboard-{secrets.token_hex(8)}")


@router.get("/login")
def login_form() -> Response:
    return render("login", next="/", wrong=False)


@router.post("/login")
async def log_in(request: Request) -> Response:
    access: Access = request.app.state.access
    form = dict(parse_qsl((await request.body()).decode(errors="replace")))
    target = form["next"] if re.fullmatch(r"(/[A-Za-z0-9_-]+)+", form.get("next", "")) else "/"
    if not access.is_token(form.get("token", "")):
        return render("login", 401, next=target, wrong=True)
    response, secure = RedirectResponse(target, 303), request.headers.get("origin", "").startswith("https:")
    response.set_cookie(access.cookie_name, access.new_cookie(), COOKIE_SECONDS, secure=secure, httponly=True)
    return response


@router.post("/logout")
def log_out(request: Request) -> Response:
    response = RedirectResponse("/login", 303)
    response.delete_cookie(request.app.state.access.cookie_name)
    return response


def _run_page(client: Client, run: Session, start: int | None) -> Response:
    progress = RunProgress(client.store, run)
    rows = progress.rows
    if start is None:
        at_work = (place for place, row in enumerate(rows) if row.status in ("running", "paused"))
        unfinished = (place for place, row in enumerate(rows) if row.status != "done")
        start = next(at_work, next(unfinished, 0)) // TASKS * TASKS
    taken = progress.sessions_for(rows[start : start + TASKS])
    cards = [each for each in (run, *taken.values()) if needs_a_person(each) or (each.run and each.status == "stuck")]
    return render(
        "run",
        start=start,
        page=TASKS,
        places={row.task.line: place for place, row in enumerate(rows)},
        now=client.store.now(),
        cards=cards[: listing.CARDS_SHOWN],
        taken=taken,
        skipped=skipped_boxes(client.store, run),
        costs=usages(client.store, (each.id for each in taken.values())),
        run=run,
        rows=rows,
        progress=progress,
        plan=plan_of(client.store, run),
        spending=costs_of(client.store, run.id),
    )


def _session_page(client: Client, session: Session, start: int | None) -> Response:
    store, view = client.store, session_view(client.store, session)
    length = transcript.lengths(store, [session.id])[session.id]
    start = max(0, length - ENTRIES) if start is None else start
    here = session.visit.step if session.visit else session.end
    evidence = evidence_of(store, session)
    return render(
        "session",
        now=store.now(),
        session=session,
        view=view,
        work=session.work,
        cards=[session] if needs_a_person(session) or session.status == "stuck" else [],
        graph=lay_out(session.spec.workflow, view["path"]),
        here=here,
        visits=Counter(view["path"]),
        green=evidence and compare(evidence.baseline, evidence.green, evidence.answerable, evidence.removed),
        objections=shortfalls(evidence) if evidence else [],
        dispatched=session.token and dispatched_at(session.token),
        files=_files(view["diff"].split("\n")[:DIFF_LINES]),
        cut=view["diff"].count("\n") > DIFF_LINES,
        entries=transcript.entries(store, session.id, start, ENTRIES),
        start=start,
        length=length,
        page=ENTRIES,
    )


def _files(diff: list[str]) -> list[tuple[str, list[str]]]:
    """Each file's name and lines, less the headers that only repeat the name."""
    files: list[tuple[str, list[str]]] = []
    in_header = False
    for line in filter(None, diff):
        if line.startswith("diff --git "):
            files.append((line.partition(" b/")[2] or line, []))
            in_header = True
        elif files and not (in_header and line.startswith(("index ", "--- ", "+++ ", "new file mode 100644"))):
            files[-1][1].append(line)
            in_header &= not line.startswith("@@")
    return files
