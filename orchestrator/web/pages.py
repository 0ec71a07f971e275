"""The dashboard's pages. Their buttons call the API."""

import re
import secrets
from collections import Counter
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from orchestrator.client.client import Client
from orchestrator.core.attempts import dispatched_at
from orchestrator.core.evidence import Evidence, compare, shortfalls, truly_red
from orchestrator.core.session import Session, Status
from orchestrator.core.tasklist import TaskKey
from orchestrator.store import gauges, ledger, listing, sessions
from orchestrator.views import run as run_view
from orchestrator.views.session import account, is_aside, needs_a_person, why, work_of
from orchestrator.web.access import COOKIE_SECONDS, Access
from orchestrator.web.api import Cursor, Found, Greenloop
from orchestrator.web.graph import lay_out
from orchestrator.web.rendering import render, templates

RUNS, CALLS, ROWS, TASKS, ENTRIES, DIFF_LINES = 12, 20, 50, 100, 80, 2000
STUCK_SHOWN_SECONDS = 86_400
TITLE_COMPARED = 150
"""A summary holds only the start of a title."""
router = APIRouter(include_in_schema=False)
templates.globals |= {"why": why, "truly_red": truly_red}


@router.get("/")
def overview(client: Greenloop) -> Response:
    store, now = client.store, client.store.now()

    def newest(most: int, statuses: list[Status], kind: listing.Kind | None) -> list[dict[str, Any]]:
        found = listing.page(store, most + 50, statuses, kind)[0]
        return [each for each in found if not is_aside(each)][:most]

    held = [each for each in newest(10 * CALLS, ["waiting", "failed"], None) if each["run"] or each["step"]]
    stuck = [each for each in newest(CALLS, ["stuck"], "task") if now - each["updated"] < STUCK_SHOWN_SECONDS]
    calls = [each["id"] for each in (*held, *stuck)]
    unended = newest(RUNS, ["running", "waiting", "paused", "failed"], "run")
    ended = newest(max(RUNS - len(unended), 4), ["done", "stuck", "cancelled"], "run")
    runs = [each["id"] for each in (*unended, *ended)]
    found = sessions.load_readable(store, {*calls[:CALLS], *runs})[0]
    return render(
        "overview",
        now=now,
        calls=[found[id] for id in calls[:CALLS] if id in found],
        call_count=len(calls),
        runs=[_standing(client, found[id]) for id in runs if id in found],
        counts=listing.counts(store),
        fleet=gauges.read(store),
        local=client.is_local,
    )


@router.get("/sessions")
def all_sessions(client: Greenloop, status: Status | None = None, cursor: Cursor = None) -> Response:
    rows, following = listing.page(client.store, ROWS, [status] if status else (), cursor=cursor)
    counts = listing.counts(client.store)
    totals = {each: counts["run", each] + counts["task", each] for each in listing.STATUSES}
    return render("sessions", now=client.store.now(), rows=rows, following=following, status=status, totals=totals)


@router.get("/sessions/{id}")
def one_session(
    client: Greenloop, session: Found, start: Annotated[int | None, Query(ge=0, le=10**9)] = None
) -> Response:
    return _run(client, session, start) if session.board else _session(client, session, start)


@router.get("/new")
def new_job(request: Request) -> Response:
    return render("new", repo=request.app.state.repo, key=f"dashboard-{secrets.token_hex(8)}")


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


def _standing(client: Client, run: Session) -> dict[str, Any]:
    rows = run_view.rows(client.store, run)
    return {
        "run": run,
        "rows": rows,
        "tally": run_view.tally(rows),
        "usage": ledger.usage(client.store, run.id),
        "budget": run.context.settings.budget.usd if run.context else None,
    }


def _run(client: Client, run: Session, start: int | None) -> Response:
    standing = _standing(client, run)
    rows = standing["rows"]
    if start is None:
        at_work = (place for place, row in enumerate(rows) if row.status in ("running", "paused"))
        unfinished = (place for place, row in enumerate(rows) if row.status != "done")
        start = next(at_work, next(unfinished, 0)) // TASKS * TASKS
    taken = _taken(client, run, rows[start : start + TASKS])
    calls = [each for each in (run, *taken.values()) if needs_a_person(each) or (each.run and each.status == "stuck")]
    return render(
        "run",
        start=start,
        page=TASKS,
        places={row.task.line: place for place, row in enumerate(rows)},
        now=client.store.now(),
        calls=calls[:CALLS],
        taken=taken,
        skipped=run_view.skipped_boxes(client.store, run),
        costs=ledger.usages(client.store, (each.id for each in taken.values())),
        **standing,
    )


def _taken(client: Client, run: Session, shown: list[run_view.Row]) -> dict[TaskKey, Session]:
    """The latest session of each task that is shown or may need a person. A run can have too many to read all."""
    listed = sessions.summaries_of(client.store, sessions.tasks_of(client.store, run.id))
    titles = {row.task.text[:TITLE_COMPARED] for row in shown}
    titles |= {each["title"][:TITLE_COMPARED] for each in listed if each["status"] in ("waiting", "failed", "stuck")}
    found = sessions.load_many(
        client.store, (each["id"] for each in listed if each["title"][:TITLE_COMPARED] in titles)
    )
    return {each.spec.task.key: each for each in found.values() if each.spec.task}


def _session(client: Client, session: Session, start: int | None) -> Response:
    store, told = client.store, account(client.store, session)
    length = sessions.journal_lengths(store, [session.id])[session.id]
    start = max(0, length - ENTRIES) if start is None else start
    here = session.visit.step if session.visit else session.end
    stored = sessions.blob(store, work_of(session).evidence)
    evidence = Evidence.model_validate_json(stored) if stored else None
    return render(
        "session",
        now=store.now(),
        session=session,
        account=told,
        work=work_of(session),
        calls=[session] if needs_a_person(session) or session.status == "stuck" else [],
        graph=lay_out(session.spec.workflow, told["path"]),
        here=here,
        visits=Counter(told["path"]),
        green=evidence and compare(evidence.baseline, evidence.green, evidence.edited, evidence.removed),
        objections=shortfalls(evidence) if evidence else [],
        dispatched=session.token and dispatched_at(session.token),
        files=_files(told["diff"].split("\n")[:DIFF_LINES]),
        cut=told["diff"].count("\n") > DIFF_LINES,
        entries=sessions.journal(store, session.id, start, start + ENTRIES - 1),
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
