"""The state of a session: one pass through one workflow."""

from collections.abc import Mapping
from typing import Any, Literal

from orchestrator.core.endings import Call, Shortfall, Verdict
from orchestrator.core.frozen import Frozen
from orchestrator.core.git_conversions import Conversions
from orchestrator.core.proposals import AutonomyLevel, OrchestratorProposal
from orchestrator.core.run_data import Context, Place, RunData
from orchestrator.core.settings import CuratorSettings, Settings
from orchestrator.core.tasklist.model import Task, TaskKey
from orchestrator.core.work import Decided, Work
from orchestrator.core.workflow.actions import RUN, action_named
from orchestrator.core.workflow.model import Step, Workflow

Status = Literal["running", "waiting", "paused", "done", "stuck", "failed", "cancelled"]
End = Literal["done", "stuck", "cancelled"]


class ReplyAddress(Frozen):
    """The Redis list that gets a job's result, as JSON or as a Celery task."""

    queue: str
    celery: bool = False


class Spec(Frozen):
    """The part of a session that is fixed when it starts."""

    id: str
    workflow: Workflow
    title: str = ""
    key: str | None = None
    input: dict[str, Any] = {}
    repo: str | None = None
    branch: str | None = None
    list_path: str | None = None
    task: Task | None = None
    reply: ReplyAddress | None = None
    outside: bool = False
    """True if another service sent the job. Workers trust that less than a client."""
    aside: bool = False
    """True if the session only answers chat or `doctor`, so that its end is no job's result."""


class Signing(Frozen):
    """How the user's git signs commits: its `gpg.format` and signing key."""

    format: str
    key: str


class RunOptions(Frozen):
    """What a run is asked to do. A setting or instructions left at None are read from the repository."""

    workflow: Workflow
    base: str = "HEAD"
    sends_list: bool = True
    settings: Settings | None = None
    autonomy: AutonomyLevel | None = None
    instructions: str | None = None
    identity: tuple[str, str] | None = None
    signing: Signing | None = None
    hooks: dict[str, str] = {}
    conversions: Conversions | None = None
    protected: tuple[str, ...] = ()
    parallel: int = 1
    only: tuple[str, ...] = ()
    task: Task | None = None
    """The one task to take, even if it is marked as stuck, or amends another and so is in no list."""
    within: str | None = None
    """The text of the one top-level task to take, with its subtasks."""
    resolver: Workflow | None = None
    """The workflow for a conflict with the user's commits. With none, a conflict stops the run."""
    take_in: tuple[str, ...] = ()
    """Commits to merge into the branch beside the base: origin's branch, and those that it is stacked on."""
    footers: dict[str, str] = {}
    """For a top-level task's text, a line for the message of the commit that finishes it, such as `Closes #12`."""
    pull_request: bool = False
    """True if a worker is to open a pull request when the work ends."""
    specs: dict[str, str] = {}
    """The specifications beside the list that are not committed."""
    model: str = ""
    """The model for every agent, whatever the settings and the workflow name."""
    budget: float | None = None
    """The cap in dollars, in place of `[budget] usd`."""
    task_budget: float | None = None
    """Likewise, in place of `[budget] task_usd`."""
    token_budget: int | None = None
    """Likewise, in place of `[budget] tokens`."""
    until: float | None = None
    """The time after which no new task starts."""

    @property
    def caps(self) -> dict[str, float]:
        """The caps that were given for this run, by their names in `[budget]`."""
        given = {"usd": self.budget, "task_usd": self.task_budget, "tokens": self.token_budget}
        return {name: cap for name, cap in given.items() if cap is not None}

    def with_caps(self, caps: Mapping[str, float]) -> "RunOptions":
        new = self.caps | dict(caps)
        tokens = int(new["tokens"]) if "tokens" in new else None
        options = self.but(budget=new.get("usd"), task_budget=new.get("task_usd"), token_budget=tokens)
        return options.but(settings=options.settings and options.applied_to(options.settings))

    def applied_to(self, settings: Settings) -> Settings:
        """The settings, with the model and the caps that were given for this run."""
        if self.caps:
            settings = settings.but(budget=settings.budget.model_copy(update=self.caps))
        if not self.model:
            return settings
        named = {step.agent for step in self.workflow.steps.values() if step.model} | settings.agents.keys()
        agents = {name: settings.agent(name).but(model=self.model) for name in sorted(named)}
        return settings.but(model=self.model, agents=agents, curator=settings.curator.but(model=""))


class Overrides(Frozen):
    """The settings from an `OrchestratorConfig`, which override the repository's."""

    curator: dict[str, Any]
    """Fields of `CuratorSettings`. The ceiling among them holds for all of the session's proposals."""
    at: float = 0
    unknown_to: str | None = None
    """The token of the attempt that was under way when they came, and so has not seen them."""


class Assignment(Frozen):
    """The local engine that serves a session: an orchestrator and a worker with one command's environment."""

    engine: str
    at: float = 0
    previous: str = ""
    unknown_to: str | None = None
    """The attempt that was under way in the `previous` engine when the session was moved."""


class Hold(Frozen):
    """Why a session that has not ended has no attempt under way."""

    kind: Literal["backoff", "budget", "task-budget", "checkout", "person", "input", "fault", "slot"]
    reason: str
    shortfall: Shortfall | None = None

    @property
    def passes(self) -> bool:
        """True if the hold ends by itself, so that the session still counts as running."""
        return self.kind in ("backoff", "slot")


class Visit(Frozen):
    """One stay at a step, which may take several attempts. Its number names its part of the journal."""

    step: str
    number: int
    token: str | None = None
    """The fencing token of the attempt that is queued or running, if there is one."""
    alarm: str | None = None
    """The name of what the visit waits for: a timer, or a slot from its run."""
    faults: int = 0
    in_doubt: bool = False
    """True if an attempt was lost or handed back, and so may have done its work without reporting it."""
    call: Call | None = None
    interposed: Call | None = None
    """A client's call, which waits for the turn in hand to finish."""
    returned: tuple[str, Verdict] | None = None
    """The id of the last call, and how it ended."""
    asked: str | None = None
    """The tool call that last put a proposal from inside the step. `answer` is None until it has one."""
    answer: Decided | None = None


ADMIT = "admit"
"""The action of a task's request for a slot. It is no step of any workflow."""


class TaskRequest(Frozen):
    """A task's request for what only its run can do: to land, to split, to start again, or to be given a slot."""

    token: str
    step: str
    action: str
    data: dict[str, Any]
    reviewers: tuple[str, ...] = ()
    withdrawn: bool = False
    """True if the task was cancelled while it waited."""
    returned: tuple[str, Verdict] | None = None
    """The id of the task's last trial in the merge queue, and how it ended."""

    @property
    def restarts(self) -> bool:
        return action_named(self.action).restarts

    @property
    def wants_slot(self) -> bool:
        return self.action == ADMIT or self.restarts


class TaskState(Frozen):
    """A run's view of one of its tasks."""

    task: TaskKey
    version: int = 0
    status: Status = "running"
    hold: Hold | None = None
    request: TaskRequest | None = None
    answered: str | None = None
    """The last request that was answered, which a report that crossed with the answer still shows as open."""
    stalled: bool = False
    """True if the task was paused by itself and asks for nothing, so that the merge queue must not wait for it."""


class Serving(Frozen):
    """What a run is doing for one task: serving its request or, with none, marking it as stuck."""

    session: str
    task: TaskKey
    request: TaskRequest | None


class RunState(Frozen):
    """The part of a session that only a run has."""

    orders: RunOptions
    flights: dict[str, TaskState] = {}
    """The tasks that have started and not yet left the run, by their sessions' ids."""
    serving: Serving | None = None
    queue: tuple[Place, ...] = ()
    """The merge queue: the tasks that wait to land, in order."""
    started: int = 0
    returns: dict[str, int] = {}
    """For each task that a person has retried, the number of the last retry that the run has heard of."""
    keeps_pauses: bool = False
    """As in the last `Resumed`."""
    unprepared: bool = True
    """True if the run must read its base and its settings again before it does anything else."""
    unpicked: bool = True
    """True if the run must read its list again, as another task may be able to start."""
    open: int = 0
    stuck: int = 0
    notes: tuple[str, ...] = ()


class Session(Frozen):
    """The state of one pass through one workflow: a run, one of its tasks, or a job with no repository."""

    spec: Spec
    version: int = 0
    created: float = 0
    updated: float = 0
    status: Status = "running"
    end: End | None = None
    visit: Visit | None = None
    visits: int = 0
    hold: Hold | None = None
    paused: bool = False
    paused_itself: bool = False
    """True if this session was paused directly, and not because its run was."""
    command_ended: bool = False
    """True if the run is paused only because the command that followed it has ended."""
    cancelling: bool = False
    counters: dict[str, int] = {}
    data: dict[str, Any] = {}
    """The outputs of greenloop's own steps, later ones over earlier ones. Read them through `work` or `run_data`."""
    user_data: dict[str, Any] = {}
    """The outputs of function steps, likewise. greenloop reads none of them, so any name is free."""
    note: str = ""
    proposal: OrchestratorProposal | None = None
    run: str | None = None
    steered: int = 0
    """The version of the latest `Steered` event from its run."""
    returns: int = 0
    """How often a person has retried the session."""
    context: Context | None = None
    board: RunState | None = None
    """The scheduler's state, which only a run has."""
    overrides: Overrides | None = None
    assignment: Assignment | None = None

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def work(self) -> Work:
        """The outputs of a task's steps, typed. It is empty for a session that is no task."""
        return Work.model_validate(self.data) if self.spec.task else Work()

    @property
    def run_data(self) -> RunData:
        """The outputs of the steps that manage a branch, typed. It is empty for a session that has no such step."""
        manages_branch = self.board or self.spec.workflow.where(lambda action: action.moves_branch)
        return RunData.model_validate(self.data) if manages_branch else RunData()

    @property
    def engine(self) -> str:
        """The name of the local engine that serves the session. It is empty in a fleet, and for `greenloop up`."""
        return self.assignment.engine if self.assignment else ""

    @property
    def leaving(self) -> str | None:
        """The engine that the session was moved from, for as long as the attempt that began there lasts."""
        moved = self.assignment
        return moved.previous if moved and self.at_work and self.token == moved.unknown_to else None

    @property
    def step(self) -> Step | None:
        return self.spec.workflow.step(self.visit.step) if self.visit else None

    @property
    def token(self) -> str | None:
        return self.visit.token if self.visit else None

    @property
    def agent(self) -> str | None:
        """The agent whose turn it is: the step's own, or the one that the step has called."""
        if self.visit is None:
            return None
        return (self.visit.call or self.spec.workflow.step(self.visit.step)).agent

    @property
    def at_work(self) -> bool:
        """True if a worker has the session's step, or is about to."""
        return self.token is not None and self.agent != RUN

    @property
    def interrupted(self) -> bool:
        """True if the agent is to stop after the turn in hand."""
        if self.overrides and self.token and self.token == self.overrides.unknown_to:
            return True
        return self.paused or bool(self.visit and self.visit.interposed) or self.leaving is not None

    @property
    def halted(self) -> bool:
        """True if a pause keeps the step from running."""
        return self.paused and not (
            self.cancelling or (self.visit and self.visit.call and self.visit.call.despite_pause)
        )

    @property
    def reason(self) -> str | None:
        """Why the session is held, or why it ended without being done."""
        if self.hold:
            return self.hold.reason
        return (self.note or f"It is {self.end}.") if self.end in ("stuck", "cancelled") else None

    @property
    def curator(self) -> CuratorSettings:
        assert self.context
        return _curator(self.context.settings, self.overrides)

    @property
    def ceiling(self) -> AutonomyLevel:
        """The highest level of autonomy for the session's proposals."""
        if self.overrides and (given := self.overrides.curator.get("autonomy_ceiling")):
            return AutonomyLevel(given)
        return self.context.settings.autonomy if self.context else AutonomyLevel.COLLABORATIVE

    @property
    def notices(self) -> tuple[str, ...]:
        """Warnings for the user: about settings with no effect, prices, and open boxes that are not read as tasks."""
        known = self.context.settings if self.context else self.board.orders.settings if self.board else None
        skipped = self.run_data.skipped_boxes if self.board else None
        prices = self.context.notices if self.context and self.board else ()
        return (*notices(known, self.overrides), *prices, *([skipped] if skipped else ()))

    @property
    def over(self) -> bool:
        return self.status in ("done", "stuck", "failed", "cancelled")

    def for_client(self) -> "Session":
        """A copy whose `data` also shows the user's data, less the names that a task's own work has."""
        own = Work.model_fields if self.spec.task else ()
        shown = {name: value for name, value in self.user_data.items() if name not in own}
        return self.but(data=self.data | shown) if shown else self


def notices(settings: Settings | None, overrides: Overrides | None) -> tuple[str, ...]:
    return _curator(settings, overrides).notices if settings else ()


def _curator(settings: Settings, overrides: Overrides | None) -> CuratorSettings:
    return CuratorSettings.model_validate(dict(settings.curator) | overrides.curator) if overrides else settings.curator
