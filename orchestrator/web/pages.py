"""The dashboard's pages. Their buttons call the API."""

import re
from collections import Counter
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from orchestrator.client.client import Client
from orchestrator.client.steering import Steering
from orchestrator.core.attempts import dispatched_at
from orchestrator.core.evidence import compare, shortfalls, truly_red
from orchestrator.core.jobs import is_url
from orchestrator.core.plans import questions_in
from orchestrator.core.session import Session, Status
from orchestrator.core.text import printable
from orchestrator.views import listing, transcript
from orchestrator.views.cards import Cards
from orchestrator.views.costs import costs_of
from orchestrator.views.diff import FileDiff, changed_files
from orchestrator.views.fleet import fleet_view
from orchestrator.views.plans import plan_of
from orchestrator.views.session import attempt_state, commands_to_take, delay, evidence_of, session_view
from orchestrator.views.task_status import TaskStatus
from orchestrator.views.tasks import RunProgress, skipped_boxes
from orchestrator.views.usage import usages
from orchestrator.web.access import COOKIE_SECONDS, Access
from orchestrator.web.api import Cursor, Found, Greenloop
from orchestrator.web.graph import lay_out
from orchestrator.web.rendering import render, templates

ROWS, TASKS, ENTRIES, CARDS = 50, 100, 80, 20
ENTRIES_KEPT = 400
"""How far a transcript grows beneath a person who has scrolled back in it."""
DIFF_LINES, DIFF_CHARACTERS = 5000, 500_000
OWN_PAGE = re.compile(r"/([A-Za-z0-9_-]+(/[A-Za-z0-9_-]+)*)?(\?[!-~]*)?")
Place = Annotated[int | None, Query(ge=0, le=10**9)]
CardCount = Annotated[int, Query(alias="cards", ge=1, le=10**4)]
router = APIRouter(include_in_schema=False)
templates.globals |= {"delay": delay, "truly_red": truly_red, "questions_in": questions_in}
templates.globals |= {"commands_to_take": commands_to_take, "is_url": is_url}


@router.get("/")
def overview(client: Greenloop, most_cards: CardCount = CARDS) -> Response:
    store, now = client.store, client.store.now()
    maker = _cards(client)
    cards, are_more = maker.everywhere()
    return render(
        "overview",
        now=now,
        cards=cards,
        most_cards=most_cards,
        are_more=are_more,
        runs=listing.newest_runs(store, maker.branches),
        counts=listing.counts(store),
        fleet=fleet_view(store),
        local=client.is_local,
    )


@router.get("/sessions")
def all_sessions(
    client: Greenloop,
    status: Status | None = None,
    q: Annotated[str, Query(max_length=200)] = "",
    cursor: Cursor = None,
) -> Response:
    store = client.store
    rows, following = listing.page(store, ROWS, [status] if status else (), cursor=cursor, words=q.split())
    rows, totals, q = listing.with_exact_status(store, rows), listing.totals(store), q.strip()
    return render("sessions", now=store.now(), rows=rows, following=following, status=status, q=q, totals=totals)


@router.get("/sessions/{id}")
def one_session(
    client: Greenloop,
    session: Found,
    start: Place = None,
    keep: Place = None,
    status: TaskStatus | None = None,
    most_cards: CardCount = CARDS,
) -> Response:
    if session.board:
        return _run_page(client, session, start, status, most_cards)
    return _session_page(client, session, start, keep)


@router.get("/sessions/{id}/diff/{place}")
def one_file(client: Greenloop, session: Found, place: int) -> Response:
    files = changed_files(client.store, session)
    if not 0 <= place < len(files):
        raise HTTPException(404, "The task's change has no such file. It may have been made again since.")
    return PlainTextResponse(printable(f"{files[place].path}\n{files[place].hunks}"))


@router.get("/login")
def login_form() -> Response:
    return render("login", next="/", wrong=False)


@router.post("/login")
async def log_in(request: Request) -> Response:
    access: Access = request.app.state.access
    form = dict(parse_qsl((await request.body()).decode(errors="replace")))
    target = form["next"] if OWN_PAGE.fullmatch(form.get("next", "")) else "/"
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


def _cards(client: Client) -> Cards:
    return Cards(client.store, Steering(client).worker, client.stranded())


def _run_page(client: Client, run: Session, start: int | None, status: TaskStatus | None, most_cards: int) -> Response:
    """`start` is a place in the whole list, so that a task which leaves the filter moves no other off the page."""
    maker = _cards(client)
    progress = RunProgress(client.store, run, maker.branches)
    rows = progress.rows
    if start is None:
        at_work = (place for place, row in enumerate(rows) if row.status in ("running", "paused"))
        unfinished = (place for place, row in enumerate(rows) if row.status != "done")
        start = 0 if status else next(at_work, next(unfinished, 0)) // TASKS * TASKS
    matching = [place for place, row in enumerate(rows) if status in (None, row.status)]
    shown = [rows[place] for place in matching if place >= start][:TASKS]
    taken = progress.sessions_for(shown)
    return render(
        "run",
        start=start,
        page=TASKS,
        status=status,
        matching=matching,
        shown=shown,
        places={row.task.line: place for place, row in enumerate(rows)},
        now=client.store.now(),
        cards=maker.of([run, *taken.values()]),
        most_cards=most_cards,
        settled=maker.branches.settled,
        unserved=client.unserved(),
        taken=taken,
        skipped=skipped_boxes(client.store, run),
        costs=usages(client.store, (each.id for each in taken.values())),
        run=run,
        rows=rows,
        progress=progress,
        plan=plan_of(client.store, run),
        spending=costs_of(client.store, run.id),
    )


def _session_page(client: Client, session: Session, start: int | None, keep: int | None) -> Response:
    """The transcript shows a page from `start`, or else its end, which reaches back to `keep` if that is given."""
    store, view = client.store, session_view(client.store, session)
    length = transcript.lengths(store, [session.id])[session.id]
    is_paged, count = start is not None, ENTRIES_KEPT if start is None and keep is not None else ENTRIES
    if start is None:
        start = max(0, length - ENTRIES) if keep is None else keep
    files = changed_files(store, session)
    here = session.visit.step if session.visit else session.end
    evidence, maker = evidence_of(store, session), _cards(client)
    return render(
        "session",
        now=store.now(),
        session=session,
        view=view,
        work=session.work,
        cards=[card for card in maker.of([session]) if card.action != "resume"],
        settled=maker.branches.settled(session),
        run=maker.branches.run_of(session),
        attempt_state=attempt_state(store, session),
        unserved=client.unserved(),
        graph=lay_out(session.spec.workflow, view["path"]),
        here=here,
        visits=Counter(view["path"]),
        green=evidence and compare(evidence.baseline, evidence.green, evidence.answerable, evidence.removed),
        objections=shortfalls(evidence) if evidence else [],
        dispatched=session.token and dispatched_at(session.token),
        files=files,
        inline=_inline(files),
        entries=transcript.entries(store, session.id, start, count),
        is_paged=is_paged,
        start=start,
        length=length,
        page=ENTRIES,
    )


def _inline(files: list[FileDiff]) -> set[int]:
    """The places of the files whose lines fit in the page. Short ones come first, so that no long one hides them."""
    places, lines, characters = set(), DIFF_LINES, DIFF_CHARACTERS
    for place, file in sorted(enumerate(files), key=lambda each: each[1].is_long):
        if (length := len(file.lines)) <= lines and len(file.hunks) <= characters:
            places.add(place)
            lines, characters = lines - length, characters - len(file.hunks)
    return places
