"""The HTTP API, over `Client`."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse, StreamingResponse
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import from_json

from orchestrator.client.client import Client
from orchestrator.client.steering import Outcome, Steering
from orchestrator.core.errors import InputError
from orchestrator.core.frozen import Frozen
from orchestrator.core.jobs import Job
from orchestrator.core.proposals import OrchestratorProposal, ProposalDecision, ProposalResponse
from orchestrator.core.session import Session, Status
from orchestrator.runs.amendments import drop_request, find_landed, revision_request
from orchestrator.views import listing
from orchestrator.views.markdown import markdown
from orchestrator.views.plans import plan_of
from orchestrator.views.session import session_view
from orchestrator.views.transcript import entries

EVENT_ID = r"^[0-9]{1,15}-[0-9]{1,15}$"
Text = Annotated[str, Field(max_length=8000)]


class Problem(BaseModel):
    error: str


class State(BaseModel):
    id: str
    status: Status


class Steered(State):
    message: str = Field(description="What came of the request, for a person.")


class Summary(State):
    model_config = ConfigDict(extra="allow")

    workflow: str
    step: str | None
    key: str | None
    title: str
    run: str | None


class Account(Summary):
    """A session in full, as `greenloop show --json` prints it."""

    usage: dict[str, int | float]
    attempts: list[dict[str, Any]]
    proposal: OrchestratorProposal | None
    diff: str


class Page(BaseModel):
    sessions: list[Summary]
    next: str | None = Field(description="The cursor of the next page. Only null means that there is no more.")


class Proposals(BaseModel):
    proposals: list[OrchestratorProposal]


class Transcript(BaseModel):
    entries: list[dict[str, Any]]


class DraftedList(BaseModel):
    session: str
    text: str
    usd: float = Field(description="What the drafting cost.")
    estimate: dict[str, Any]
    command: str = Field(description="Runs the list, once it is saved as tasks.md.")


class NewJob(Job):
    """One piece of work for greenloop."""

    # FastAPI warns about a body whose schema is put off.
    model_config = ConfigDict(defer_build=False)


class Reason(Frozen):
    reason: Text = ""


class Approval(Reason):
    modified_action: dict[str, Text | int | float | bool] | None = Field(None, description='As in {"fix": "…"}.')


class Advice(Frozen):
    advice: Text = ""


class Caps(Frozen):
    """New caps for the run, in place of those of `[budget]`."""

    usd: float | None = Field(None, ge=0, le=10**9)
    task_usd: float | None = Field(None, ge=0, le=10**9)
    tokens: int | None = Field(None, ge=0, le=10**15)


class Revision(Frozen):
    text: Text = Field(description="What is to change.")


class StrictRequest(Request):
    async def json(self) -> Any:
        """Parses the body strictly. Python's own parser takes NaN and lone surrogates, which could not be stored."""
        try:
            return from_json(await self.body(), allow_inf_nan=False)
        except ValueError as error:
            raise HTTPException(400, f"The body is not JSON: {error}") from None


class StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def strictly(request: Request) -> Response:
            return await handle(StrictRequest(request.scope, request.receive))

        return strictly


async def _client(request: Request) -> Client:
    client: Client = request.app.state.client
    return client


Greenloop = Annotated[Client, Depends(_client)]


def find(client: Greenloop, id: str) -> Session:
    """The session that `id` names, which may also be the id of one of its proposals."""
    try:
        return client.session(id.partition(".")[0])
    except InputError:
        raise HTTPException(404, f'There is no session "{id[:80]}". It may have expired.') from None


Found = Annotated[Session, Depends(find)]
Cursor = Annotated[str | None, Query(pattern=listing.CURSOR)]
router = APIRouter(
    prefix="/v1",
    route_class=StrictRoute,
    # For the OpenAPI document. The guard does the checking.
    dependencies=[Depends(HTTPBearer(auto_error=False))],
    responses={status: {"model": Problem} for status in (400, 401, 403, 404, 409, 413, 422, 503)},
)


@router.post("/sessions")
async def submit(client: Greenloop, job: NewJob, idempotency_key: Annotated[str | None, Header()] = None) -> State:
    """Queues a job. The same key twice, in the job or in the header, gives the same session."""
    if idempotency_key and job.key not in (None, idempotency_key):
        raise InputError("The job's key and Idempotency-Key differ. Give one of them.")
    document = job.model_dump(exclude_unset=True) | ({"key": idempotency_key} if idempotency_key else {})
    # For a function that is not async, FastAPI would go to a thread a second time, to check the answer.
    return _state(await run_in_threadpool(lambda: client.session(client.accept(document))))


@router.get("/sessions", response_model=Page)
def list_sessions(
    client: Greenloop,
    status: Annotated[tuple[Status, ...], Query()] = (),
    kind: Annotated[listing.Kind | None, Query(description="A job counts as a run.")] = None,
    workflow: str | None = None,
    repo: str | None = None,
    run: str | None = None,
    key: str | None = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
    cursor: Cursor = None,
) -> Any:
    """Lists sessions, newest first."""
    given = {"workflow": workflow, "repo": repo, "run": run, "key": key}
    having = {name: value for name, value in given.items() if value is not None}
    found, following = listing.page(client.store, limit, status, kind, having, cursor)
    return {"sessions": listing.with_exact_status(client.store, found), "next": following}


@router.get("/sessions/{id}", response_model=Account)
def show(client: Greenloop, session: Found) -> Any:
    return session_view(client.store, session)


@router.get("/sessions/{id}/transcript")
def transcript(client: Greenloop, session: Found, start: Annotated[int, Query(ge=0, le=10**9)] = 0) -> Transcript:
    """Up to 200 entries of the session's transcript."""
    return Transcript(entries=entries(client.store, session.id, start, 200))


@router.get("/sessions/{id}/report", response_class=Response, responses={200: {"content": {"text/markdown": {}}}})
def report(client: Greenloop, session: Found) -> Response:
    """The report of the session's run, as `greenloop report` prints it."""
    return PlainTextResponse(markdown(client.report(session.run or session.id)), media_type="text/markdown")


@router.get("/sessions/{id}/plan", response_model=DraftedList)
def plan(client: Greenloop, session: Found) -> Any:
    """The task list that a job of the workflow `plan` has drafted. No file is written."""
    if (drafted := plan_of(client.store, session)) is None:
        raise HTTPException(404, f"{session.id} has drafted no list. It is {session.status}.")
    return drafted.document()


@router.get("/sessions/{id}/tasks.md", response_class=Response, responses={200: {"content": {"text/markdown": {}}}})
def drafted_list(client: Greenloop, session: Found) -> Response:
    """The same list, as a file to save."""
    headers = {"Content-Disposition": 'attachment; filename="tasks.md"'}
    return PlainTextResponse(plan(client, session)["text"], headers=headers, media_type="text/markdown")


@router.post("/sessions/{id}/retry")
def retry(client: Greenloop, session: Found, body: Advice | None = None) -> Steered:
    return _steered(Steering(client).retry(session.id, body.advice if body else ""))


@router.post("/sessions/{id}/resume")
def resume(client: Greenloop, session: Found, body: Caps | None = None) -> Steered:
    """Resumes a session, and its run if that is paused."""
    return _steered(Steering(client).resume(session.id, body.model_dump(exclude_none=True) if body else {}))


@router.post("/sessions/{id}/revise")
def revise(client: Greenloop, session: Found, body: Revision) -> Steered:
    """Starts a run that changes a task which has landed, and gives that run."""
    run = client.detach(revision_request(find_landed(client.store, session.id), body.text))
    return _steered(Outcome(run, "The revision has started."))


@router.post("/sessions/{id}/drop")
def drop(client: Greenloop, session: Found) -> Steered:
    """Starts a run that takes back a task which has landed, and gives that run."""
    run = client.detach(drop_request(find_landed(client.store, session.id)))
    return _steered(Outcome(run, "The task is taken back if the tests pass without it."))


@router.post("/sessions/{id}/{action}")
def steer(client: Greenloop, session: Found, action: Literal["pause", "cancel"]) -> Steered:
    steering = Steering(client)
    return _steered(steering.pause(session.id) if action == "pause" else steering.cancel(session.id))


@router.get("/proposals")
def proposals(client: Greenloop) -> Proposals:
    return Proposals(proposals=client.proposals())


@router.post("/proposals/{id}/approve", dependencies=[Depends(find)])
def approve(client: Greenloop, id: str, body: Approval | None = None) -> Steered:
    body = body or Approval()
    decision = ProposalDecision.MODIFIED if body.modified_action else ProposalDecision.APPROVED
    return _answer(client, id, decision=decision, modified_action=body.modified_action, reason=body.reason)


@router.post("/proposals/{id}/reject", dependencies=[Depends(find)])
def reject(client: Greenloop, id: str, body: Reason | None = None) -> Steered:
    return _answer(client, id, decision=ProposalDecision.REJECTED, reason=body.reason if body else "")


@router.get("/events", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}})
async def events(
    request: Request,
    session: Annotated[str | None, Query(pattern=r"^[A-Za-z0-9_-]{1,80}$", description="With its tasks.")] = None,
    last_event_id: Annotated[str | None, Header(pattern=EVENT_ID)] = None,
) -> Response:
    """Server-sent events, one for each change of a session."""
    stream = request.app.state.hub.stream(session, last_event_id)
    return StreamingResponse(stream, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


def _answer(client: Client, id: str, **response: Any) -> Steered:
    return _steered(Steering(client).respond(id, ProposalResponse(**response)))


def _steered(outcome: Outcome) -> Steered:
    return Steered(id=outcome.session.id, status=outcome.session.status, message=outcome.message)


def _state(session: Session) -> State:
    return State(id=session.id, status=session.status)
