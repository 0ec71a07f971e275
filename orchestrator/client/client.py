"""`Client`: submits jobs, starts runs, and reads and steers sessions."""

import getpass
import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from orchestrator.client import curator, polling
from orchestrator.client.notices import Notices
from orchestrator.client.waiter import Waiter, state
from orchestrator.core.context.config import OnProposal, OrchestratorConfig, OrchestratorResult, checked
from orchestrator.core.decide import decide, report_of
from orchestrator.core.errors import InputError, Refused
from orchestrator.core.events import (
    Answered,
    Cancelled,
    Event,
    ListChanged,
    Paused,
    Resumed,
    Retried,
    Started,
    TakenOver,
)
from orchestrator.core.plans import questions_in
from orchestrator.core.proposals import (
    AutonomyLevel,
    OrchestratorProposal,
    OrchestratorState,
    ProposalDecision,
    ProposalResponse,
)
from orchestrator.core.session import Overrides, RunOptions, Session
from orchestrator.core.text import one_line, some
from orchestrator.core.validation import check_unicode
from orchestrator.local import assignment
from orchestrator.local.supervisor import Local
from orchestrator.runs import submission
from orchestrator.runs.amendments import drop_request, find_landed, revision_request
from orchestrator.runs.follower_lease import Attachment
from orchestrator.runs.one_task import task_request
from orchestrator.runs.paused_runs import marking_request
from orchestrator.runs.planning import place_for_list, plan_request, save_plan
from orchestrator.runs.request import RunRequest, changed_options, with_model_and_budget
from orchestrator.runs.start import on_free_branch, start_or_resume
from orchestrator.service.direct_decisions import decide_directly, first_change
from orchestrator.store import keys, local_engines, sessions
from orchestrator.store.branches import branch_name
from orchestrator.store.connection import OUTAGES, connect
from orchestrator.store.environment import read_environment
from orchestrator.store.transaction import transact
from orchestrator.views.fleet import unserved_roles
from orchestrator.views.listing import open_proposals
from orchestrator.views.plans import Plan
from orchestrator.views.retries import to_retry
from orchestrator.views.run import RunReport, report_run
from orchestrator.views.watch import SessionEvent, Watcher

if TYPE_CHECKING:
    from orchestrator.service.engine import Orchestrator

SHORTEST_ATTACHMENT = 10
STRANDED_POLL_SECONDS = 1
MARKING_SECONDS = 120


class Client:
    """A connection to greenloop.

    It uses the fleet at GREENLOOP_REDIS_URL or, if that is not set, the embedded Redis, which then runs until `close`.
    """

    def __init__(self, redis_url: str | None = None, modules: Sequence[str] = ()) -> None:
        """Connects. The embedded worker imports `modules`, for workflows whose steps are Python functions."""
        self.environment = read_environment()
        url = redis_url or self.environment.redis_url
        self._local = None if url else Local(self.environment, modules)
        self._has_queued_work = False
        self._waiters: dict[str, Waiter] = {}
        self._notices = Notices()
        try:
            self.store = connect(url or self._local.open_redis())  # type: ignore[union-attr]
        except BaseException:
            if self._local:
                self._local.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._local:
            try:
                if self._has_queued_work and self.has_background_work():
                    self.start_engine()
                    self._local.detach_engine()
                self._local.leave_engine()
                self._catch_up()
            finally:
                self._local.close()
        self.store.close()

    @property
    def is_local(self) -> bool:
        return self._local is not None

    @property
    def engine(self) -> str:
        """The name of the local engine that does the work which this client starts. It is empty for a fleet."""
        if self._local:
            return self._local.engine_name
        # A function step may make a client, whose jobs then have the environment of the step's own worker.
        return self.environment.engine if self.store.url == self.environment.redis_url else ""

    def submit(
        self, job: Mapping[str, Any] | None = None, /, *, config: OrchestratorConfig | None = None, **fields: Any
    ) -> str:
        """Queues a job, given as a mapping or as keywords. The same `key` twice gives the same session's id."""
        return self._submit([{**(job or {}), **fields}], config)[0]

    def submit_many(self, jobs: Iterable[Mapping[str, Any]], config: OrchestratorConfig | None = None) -> list[str]:
        """Queues many jobs, in far fewer round trips than `submit`. If any of them is bad, none is queued."""
        return self._submit(jobs, config)

    def do(
        self,
        task: str = "",
        repo: str = ".",
        *,
        fix_tests: bool = False,
        workflow: str = "tdd",
        autonomy: AutonomyLevel | None = None,
        again: bool = False,
        model: str | None = None,
        budget: float | None = None,
        timeout: float | None = None,
        on_proposal: OnProposal | None = None,
    ) -> RunReport:
        """Does one task, as `greenloop do`, and returns the report once it has ended or waits for a person."""
        level = AutonomyLevel(autonomy) if autonomy else None
        read = partial(task_request, str(repo), task, workflow, level, again=again, fix_tests=fix_tests)
        return self.follow(with_model_and_budget(read, model, budget)(), timeout, on_proposal)

    def plan(
        self,
        request: str,
        repo: str = ".",
        *,
        output: str | None = None,
        on_questions: Callable[[list[str]], str] | None = None,
        model: str | None = None,
        budget: float | None = None,
        timeout: float | None = None,
    ) -> Plan:
        """Drafts a task list from a sentence or a file, and writes it, as `greenloop plan`.

        `on_questions` gets the planner's questions, and returns the answers. Raises `Refused` if no list was drafted.
        """

        def answer(proposal: OrchestratorProposal) -> ProposalResponse | None:
            if on_questions and (questions := questions_in(proposal)):
                return ProposalResponse(decision=ProposalDecision.APPROVED, reason=on_questions(questions))
            return None

        read = partial(plan_request, str(repo), str(request), on_questions is not None)
        planning = with_model_and_budget(read, model, budget)()
        assert planning.checkout
        file = place_for_list(planning.checkout, output)
        report = self.follow(planning, timeout, answer)
        if plan := save_plan(self.store, report.run, planning.checkout, file):
            return plan
        reasons = (task.session.reason for task in report.tasks if task.session)
        raise Refused(f"No list was drafted. {report.problem or next(reasons, report.run.reason)}")

    def revise(
        self,
        id: str,
        text: str,
        repo: str = ".",
        *,
        autonomy: AutonomyLevel | None = None,
        model: str | None = None,
        budget: float | None = None,
        timeout: float | None = None,
        on_proposal: OnProposal | None = None,
    ) -> RunReport:
        """Changes a task that has landed, as `greenloop revise`."""
        level = AutonomyLevel(autonomy) if autonomy else None
        read = partial(revision_request, find_landed(self.store, id, str(repo)), text, level)
        return self.follow(with_model_and_budget(read, model, budget)(), timeout, on_proposal)

    def drop(self, id: str, repo: str = ".", *, timeout: float | None = None) -> RunReport:
        """Takes back a task that has landed, as `greenloop drop`."""
        return self.follow(drop_request(find_landed(self.store, id, str(repo))), timeout)

    def follow(
        self, run_request: RunRequest, timeout: float | None = None, on_proposal: OnProposal | None = None
    ) -> RunReport:
        """Starts or resumes a run, and waits for it. On a timeout it is paused, and the same request resumes it."""
        with self.running(run_request) as watcher:
            self.wait(watcher.root.id, timeout, on_proposal)
        return self.report(watcher.root.id)

    def accept(self, job: object) -> str:
        """Queues a job from another service.

        No file that it names is read here, and workers trust it less than a client's own.
        """
        from orchestrator.service.intake import accept

        id = accept(self.store, job, self.engine)
        self._has_queued_work = True
        return id

    def begin(self, started: Started, text: str | None = None) -> str:
        """Starts a session that the caller has put together, as chat does. `text` is its list, if it is a run."""
        self._has_queued_work = True
        started = started.but(at=self.store.now(), engine=self.engine)
        if not transact(self.store, [first_change(started, text, None)])[0]:
            raise Refused(f"There is a session {started.spec.id} already.")
        return started.spec.id

    @contextmanager
    def running(self, run_request: RunRequest) -> Iterator[Watcher]:
        """Starts the run, or goes on with the one that this branch has. It is paused if the block is interrupted."""
        run_request = on_free_branch(self.store, run_request)
        with self._attached(run_request) as (name, attachment):
            since, finished = self.store.now(), False
            try:
                id = start_or_resume(self.store, run_request, name, attachment, self.engine)
                yield Watcher(self.store, id, since)
                finished = True
            finally:
                if attachment.run:
                    with suppress(InputError, *OUTAGES):
                        # On one machine nothing may go on unseen, when some other command starts the workers.
                        if self._local or not finished:
                            decide_directly(self.store, attachment.run, Paused(command_ended=True))
                        attachment.release()

    def detach(self, run_request: RunRequest) -> Session:
        """Starts or resumes a run, and returns at once.

        The fleet goes on with it or, in local mode, background processes that end when it does.
        """
        run_request = on_free_branch(self.store, run_request)
        with self._attached(run_request) as (name, attachment):
            self._has_queued_work = True
            id = start_or_resume(self.store, run_request, name, attachment, self.engine)
            attachment.release()
        return self.session(id)

    def update(self, run: str, before: RunRequest, now: RunRequest) -> None:
        """Sends a run the list and the settings, where the user has edited them since `before`."""
        if now.text is not None and now.text != before.text:
            decide_directly(self.store, run, ListChanged(), now.text)
        if now.orders != before.orders:
            with suppress(Refused):
                decide_directly(self.store, run, Resumed(orders=now.orders, keeps_cancelled=True, keeps_pauses=True))

    def start_engine(self) -> None:
        """Keeps the local engine for this environment running until `close`.

        A fleet has its own, so there it does nothing.
        """
        if self._local:
            self._local.open_engine(self.store.url, lambda: assignment.recover(self.store, self.environment))

    def run_engine_on_demand(self) -> None:
        """Starts the local engine while a job of this client's is under way, and stops it afterwards.

        A long-lived client, such as `serve`, calls this now and then.
        """
        if self._local and self._has_queued_work:
            # Cleared first, so that a request on another thread is not missed.
            self._has_queued_work = False
            # In this order, as a turn's end is an event, and an event may set a run going.
            if (
                self.has_background_work()
                or local_engines.has_turn_in_hand(self.store, self.engine)
                or self.store.redis.xlen(keys.EVENTS)
                or self.has_background_work()
            ):
                self._has_queued_work = True
                self.start_engine()
            else:
                self._local.leave_engine()
        else:
            self.recover_if_idle()

    def keep_engine(self, name: str, ready: Callable[[], None]) -> None:
        """Keeps a local engine running while it has work, on behalf of a command that has ended."""
        assert self._local
        self._local.engine_name = name
        self.start_engine()
        ready()
        while True:
            # Two quiet checks in a row, as a task's report may still be on its way to its run.
            quiet = 0
            while quiet < 2:
                self.check_engine()
                time.sleep(0.25)
                # With `up` there, work that waits for midnight goes on by itself, whichever engine it is in.
                waits = self._local.host.running() and local_engines.waits_for_budget(self.store, name)
                quiet = (
                    0
                    if waits or self.has_background_work() or local_engines.has_turn_in_hand(self.store, name)
                    else quiet + 1
                )
            self._local.leave_engine()
            # Another command may have queued a job just now, and counted on this engine.
            if not self.has_background_work():
                return
            self.start_engine()

    def stranded(self) -> set[str]:
        """The jobs that are under way in local mode, but whose engine has gone."""
        return local_engines.stranded(self.store, self._local.is_running) if self._local else set()

    def adopt(self, ids: Iterable[str]) -> None:
        """Resumes, in this client's environment, any of the given jobs whose engine has gone."""
        for id in self.stranded().intersection(ids):
            self._has_queued_work = True
            assignment.assign(self.store, self.session(id), self.engine)

    def recover_if_idle(self) -> bool:
        """Returns True in local mode with no engine running.

        It then first pauses any run whose command was killed, so that the run is not shown as running.
        """
        if self._local is None:
            return False
        with self._local.holding_engines() as running:
            if not running and self.store.redis.exists(keys.ATTACHED):
                self._orchestrator().recover()
            return not running

    def unserved(self) -> list[str]:
        """The roles that have work queued and no process to do it. Local mode starts its own, and so has none."""
        return [] if self._local else unserved_roles(self.store)

    def check_engine(self) -> None:
        if self._local:
            self._local.check_engine()

    def watch(self, id: str, timeout: float | None = None) -> Iterator[SessionEvent]:
        """Yields each event of a session and its tasks, from the first, until it has ended or waits for a person."""
        self.start_engine()
        yield from polling.watch(self.store, id, timeout, self._engine_check([id]))

    def wait(
        self,
        id: str,
        timeout: float | None = None,
        on_proposal: OnProposal | None = None,
        config: OrchestratorConfig | None = None,
    ) -> Session:
        """Waits until the session has ended or needs a person, and returns it.

        `config` governs the session from now on. Without one, that of an earlier `submit` or `wait` is used.
        """
        waiter = self._waiters.get(id) or Waiter(self, id, OrchestratorConfig())
        if config:
            waiter.config, self._waiters[id] = checked(config), waiter
        session = waiter.wait(timeout, on_proposal, self._notices)
        if session.end == "done":
            self._waiters.pop(id, None)
        return session

    def wait_many(self, ids: Iterable[str], timeout: float | None = None) -> dict[str, str]:
        """Waits until none of these jobs is running, and returns the status of each."""
        self.start_engine()
        ids = list(ids)
        return polling.wait_many(self.store, ids, timeout, self._engine_check(ids))

    def session(self, id: str) -> Session:
        return sessions.load(self.store, id).for_client()

    def sessions(self) -> list[dict[str, Any]]:
        return sessions.summaries(self.store)

    def report(self, run: str) -> RunReport:
        return report_run(self.store, run)

    def has_background_work(self) -> bool:
        """True if this client's engine has a job under way that no `greenloop run` is following."""
        self._catch_up()
        return local_engines.has_unwatched_work(self.store, self.engine)

    def proposals(self) -> list[OrchestratorProposal]:
        return open_proposals(self.store)

    def approve(self, id: str, modified_action: dict[str, Any] | None = None, reason: str = "") -> Session:
        decision = ProposalDecision.MODIFIED if modified_action else ProposalDecision.APPROVED
        return self.respond(id, ProposalResponse(decision=decision, modified_action=modified_action, reason=reason))

    def reject(self, id: str, reason: str = "") -> Session:
        return self.respond(id, ProposalResponse(decision=ProposalDecision.REJECTED, reason=reason))

    def respond(self, id: str, response: ProposalResponse, *, marks: bool = True) -> Session:
        """Answers a proposal. `id` is the proposal's, or that of a session that has one open.

        Without `marks`, a task that this leaves stuck is marked in its list only when its run goes on.
        """
        session = self.session(id.partition(".")[0])
        if "." not in id and session.proposal is None:
            raise Refused(f"{id} has no open proposal. `greenloop proposals` lists those that are.")
        fix, proposed = (response.modified_action or {}).get("fix"), session.proposal
        if isinstance(fix, str) and not fix.strip() and proposed and fix != proposed.recommended_action.get("fix"):
            raise InputError("The fix is blank. Write one, or approve the one that is proposed.")
        proposal = session.proposal.id if session.proposal and "." not in id else id
        session = self.request(session.id, Answered(proposal=proposal, response=response, by=_who()))
        if (
            marks
            and self._local
            and session.end == "stuck"
            and session.run
            and session.spec.list_path
            and _is_listed(session)
        ):
            self._mark_as_stuck(session, self.session(session.run))
        return session

    def curate(
        self, session: str | Session, config: OrchestratorConfig | None = None, timeout: float | None = None
    ) -> OrchestratorResult:
        """Runs the curator between two turns of the agent that is at work, which then goes on as it was."""
        id = session if isinstance(session, str) else session.id
        return curator.curate(self, id, checked(config or OrchestratorConfig()), timeout)

    def state(self, id: str) -> OrchestratorState:
        return state(self, id)

    def pause(self, id: str) -> Session:
        return self.request(id, Paused())

    def resume(self, id: str, options: RunOptions | None = None, in_passing: bool = False) -> Session:
        """Resumes a session. Its run takes `options`, or else the settings that its checkout has now.

        A run that is resumed `in_passing`, for the sake of one task, keeps its time limit and its paused tasks.
        """
        session = self.session(id)
        run = self.session(session.run) if session.run else session
        options = None if run.end else options or changed_options(run)
        if run.board and not (run.end or in_passing) and (run.board.orders.until or math.inf) <= self.store.now():
            options = (options or run.board.orders).but(until=None)
        if options and run is not session and not run.paused:
            self.request(run.id, Resumed(orders=options, keeps_cancelled=True, keeps_pauses=True))
        own = options if run is session else None
        return self.request(id, Resumed(orders=own, keeps_cancelled=True, keeps_pauses=in_passing))

    def cancel(self, id: str) -> Session:
        if run_state := self.session(id).board:
            # A retry that the run heard of only afterwards would bring it back, with all of its list.
            for task in sessions.load_many(self.store, sessions.tasks_of(self.store, id)).values():
                if task.run == id and not task.end and task.returns > run_state.returns.get(task.id, 0):
                    self.request(id, report_of(task))
        return self.request(id, Cancelled())

    def taken_over(self, id: str, event: TakenOver) -> Session:
        return self.request(id, event)

    def retry(self, id: str, advice: str = "") -> Session:
        """Tries a task again, in the run that has its branch now. For a run, its stuck and cancelled tasks."""
        session = self.session(id.partition(".")[0])
        spec = session.spec
        owner = sessions.owner(self.store, branch_name(spec.repo, spec.branch)) if spec.repo and spec.branch else None
        # A revision has a run of its own, beside the one that has the branch.
        amending = session.board.orders.task if session.board else spec.task
        owner = None if amending and amending.amends else owner
        if session.board:
            tasks, only_marked = to_retry(self.store, session)
            for task in tasks:
                self.retry(task.id, advice)
            if tasks:
                return self.session(id)
            if only_marked and session.end == "stuck":
                names = some((f'"{one_line(key.text, 60)}"' for key in only_marked), 3)
                raise Refused(f"No session is left of {names}. Reword it in the list, or open its box, and run again.")
            if owner not in (None, id):
                raise Refused(f"The run {owner} has taken over {spec.branch}. Use `greenloop run`.")
        elif session.run and owner and self.session(owner).spec.list_path != spec.list_path:
            raise Refused(f"Another list has {spec.branch} now. Use `greenloop run {spec.list_path}`.")
        elif session.end and spec.task and session.run and (run_state := self.session(owner or session.run).board):
            for other, each in run_state.flights.items():
                if other != session.id and each.task == spec.task.key and each.status not in ("cancelled", "stuck"):
                    raise Refused(f"{other} has taken that task up since.")
        return self.request(session.id, Retried(run=session.run and (owner or session.run), advice=advice, by=_who()))

    def request(self, id: str, event: Event) -> Session:
        """Applies an event to a session. It is decided and stored in this process, so a refusal is raised at once."""
        check_unicode("The request", event)
        self._catch_up()
        if not isinstance(event, Paused):
            self._assign_engine(self.session(id), event)
            self._has_queued_work = True
        session = decide_directly(self.store, id, event)
        if self._local and session.run and self._local.any_running():
            # Whether an engine is to be started goes by the run, which would hear only from an orchestrator.
            decide_directly(self.store, session.run, report_of(session))
        self._catch_up()
        return self.session(id)

    def _mark_as_stuck(self, task: Session, run: Session) -> None:
        """Gives a task its mark now, if its run is paused. Should that fail, the run makes the mark when it goes on."""
        if not (run.paused and run.context) or run.end:
            return
        with suppress(InputError, Refused, TimeoutError), self.running(marking_request(self.store, run, task)) as mark:
            try:
                self.wait(mark.root.id, MARKING_SECONDS)
            finally:
                with suppress(Refused):
                    self.cancel(mark.root.id)

    def _assign_engine(self, session: Session, event: Event) -> None:
        """Moves the work that `event` starts to this client's engine, unless another command is working on it."""
        run = event.run if isinstance(event, Retried) else session.run
        root = self.session(run) if run else session
        engine = self.engine
        if session.engine == root.engine == engine:
            return
        # A request that is refused moves nothing.
        decide(session, event.but(at=self.store.now()))
        is_running = self._local.is_running if self._local else lambda _: True
        # One task does not take the rest of a running run with it.
        restarted = isinstance(event, Resumed | Retried) and (root is session or root.status != "running")
        if assignment.stays(self.store, root, is_running, restarted):
            engine = root.engine
        assignment.assign(self.store, root, engine, session.id)

    def _engine_check(self, ids: Collection[str]) -> Callable[[], None]:
        """A function to call while waiting for these sessions.

        It checks this client's engine, and adopts any of them whose own engine has gone.
        """
        if self._local is None:
            return self.check_engine
        self.check_engine()
        roots, due = {each["run"] or each["id"] for each in sessions.summaries_of(self.store, list(ids))}, 0.0

        def check() -> None:
            nonlocal due
            self.check_engine()
            if time.monotonic() > due:
                due = time.monotonic() + STRANDED_POLL_SECONDS
                with suppress(*OUTAGES):
                    self.adopt(roots)

        return check

    @contextmanager
    def _attached(self, run_request: RunRequest) -> Iterator[tuple[str, Attachment]]:
        what = run_request.beside or run_request.branch or run_request.title
        name = run_request.lock or branch_name(run_request.repo, what)
        attachment = Attachment(self.store, name, max(self.environment.lease_seconds, SHORTEST_ATTACHMENT))
        with attachment.held(what):
            self.start_engine()
            yield name, attachment

    def _submit(self, jobs: Iterable[Mapping[str, Any]], config: OrchestratorConfig | None) -> list[str]:
        given = checked(config).overrides() if config else {}
        starts = submission.read_jobs(jobs)
        # At once, as a job whose engine is not running goes to whichever command waits for it.
        self.start_engine()
        if engine := self.engine:
            starts = [(event.but(engine=engine), text, key) for event, text, key in starts]
        if given:
            starts = [(event.but(overrides=Overrides(curator=given)), text, key) for event, text, key in starts]
        self._notices.warn(notice for event, *_ in starts for notice in event.notices)
        self._has_queued_work = True
        ids = submission.queue(self.store, starts)
        # A key that was given before names the job that it started then.
        self.adopt(ids)
        if config:
            self._waiters |= {id: Waiter(self, id, config) for id in ids}
        return ids

    def _catch_up(self) -> None:
        """Decides the pending events here, if no local orchestrator runs.

        They would otherwise wait for the next `run`.
        """
        if self._local and not self._local.any_running():
            with suppress(*OUTAGES):
                if self.store.redis.xlen(keys.EVENTS):
                    self._orchestrator().drain()

    def _orchestrator(self) -> "Orchestrator":
        # Imported late, as a program that only submits to a fleet has no use for it.
        from orchestrator.service.engine import Orchestrator

        return Orchestrator(self.store, self.environment)


def _is_listed(task: Session) -> bool:
    return bool(task.spec.task and task.spec.task.is_listed)


def _who() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "a person"
