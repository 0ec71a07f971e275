"""The registry of actions: everything that a workflow's step can do.

An action that a worker performs has one module in `workers/steps`, named after it. The engine and the validator know
an action only by the properties here. docs/adding-a-step.md is the guide.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

GIT, TESTER, CURATOR, FUNCTION = "git", "tester", "curator", "function"
RUN, PERSON = "run", "person"
"""Agents with no queue and no worker. A task's run answers for the first, and a proposal for the second."""

Role = Literal["prepares", "picks", "serves"]


@dataclass(frozen=True, slots=True)
class Action:
    """What the engine needs to know about one kind of step."""

    agent: str | None
    """Who performs it. For one that asks a model this is only the usual agent. None if each step names its own."""
    outcomes: tuple[str, ...] | None
    """The outcomes that it can end in. None if the step's own routes say which there are."""
    _: KW_ONLY

    # Who may use it, and how.
    internal: bool = False
    """True if only greenloop's own workflows and steps may name it."""
    chat: bool = False
    """True if only `greenloop chat` uses it."""
    key: Literal["prompt", "command", "gate", "function"] | None = None
    """The key of a step's table that holds what to do, and so selects this action."""
    needs: tuple[str, str] | None = None
    """An action that must come before it on every path, and the reason, as in "to make the evidence"."""
    task_input: tuple[str, str] | None = None
    """A job's input that may stand in for `task`, and the task's text, with {} for that input's value."""

    # How it is performed.
    asks_model: bool = False
    needs_repository: bool = True
    user_code: bool = False
    """True if it runs a user's function. Any agent may serve it, and its output goes to `Session.user_data`."""
    writes: Literal["tests", "code", "as-declared"] | None = None
    """The one part of a task's work that it writes. With `as-declared`, the step's `writes` says which."""
    crash_note: str = ""
    """For an agent's tool: what the agent is told, in place of a result, if the action keeps crashing."""

    # What it means for a task.
    reviews: bool = False
    """True if the task may land only with a PASS from each step of this action."""
    lands: bool = False
    ends_task: bool = False
    """True if its success moves the branch, after which the task is over."""
    restarts: bool = False
    """True if it starts the task afresh: it takes a slot of the run's, and resets the counters."""
    forgets: tuple[str, ...] = ()
    """The fields of `Work` that are dropped when such a restart begins."""

    # What it means for a run.
    role: Role | None = None
    """When the scheduler enters it: to take up new options, to fill free slots, or to serve a task's request."""
    moves_branch: bool = False

    @property
    def default_agent(self) -> str | None:
        """The agent of a step that names none. None if it is then called after the step."""
        return None if self.asks_model else self.agent


_PLAIN = ("success", "error")

ACTIONS = {
    # The steps that a user defines.
    "agent": Action(None, None, key="prompt", asks_model=True, writes="as-declared"),
    "command": Action(TESTER, _PLAIN, key="command", writes="as-declared"),
    "gate": Action(PERSON, ("approved", "rejected"), key="gate", needs_repository=False),
    "function": Action(FUNCTION, None, key="function", needs_repository=False, user_code=True),
    # A task's work.
    "plan": Action("planner", ("success", "no-red", "split", "not-for-agents", "error"), asks_model=True),
    "read-design": Action(
        "planner", _PLAIN, asks_model=True, task_input=("design", "Build the component that {} describes")
    ),
    "draft-list": Action("planner", _PLAIN, asks_model=True),
    "write-fixtures": Action("test-maker", _PLAIN, asks_model=True, writes="tests"),
    "write-tests": Action("test-maker", _PLAIN, asks_model=True, writes="tests"),
    "write-red-tests": Action("test-maker", _PLAIN, asks_model=True, writes="tests"),
    "write-code": Action("coder", ("success", "dispute", "error"), asks_model=True, writes="code"),
    "review": Action(
        "reviewer",
        ("pass", "fail", "tests-fail", "error"),
        asks_model=True,
        reviews=True,
        needs=("green", "to make the evidence"),
    ),
    "baseline": Action(TESTER, _PLAIN),
    "red": Action(TESTER, ("success", "covered", "error")),
    "green": Action(TESTER, ("success", "tests-fail", "error")),
    # What a task asks of its run.
    "split": Action(RUN, ("success",), ends_task=True, needs=("plan", "to name the subtasks")),
    "land": Action(RUN, ("success", "conflict", "tests-conflict", "error"), ends_task=True, lands=True),
    # Escalation.
    "diagnose": Action("diagnostician", _PLAIN, internal=True, asks_model=True),
    "restart": Action(
        RUN,
        ("success",),
        internal=True,
        restarts=True,
        forgets=("feedback", "guard_blocks", "reviews", "evidence", "disputes", "rejection", "failures"),
    ),
    # Calls that one agent makes of another, within a step.
    "run-tests": Action(
        TESTER, ("success",), internal=True, crash_note="The tests could not be run on your work as it stands."
    ),
    "verify": Action(TESTER, ("success", "failed"), internal=True),
    "repeat": Action(TESTER, _PLAIN, internal=True),
    "curate": Action(CURATOR, ("success", "stopped"), internal=True, asks_model=True),
    # A person's own commit.
    "adopt": Action(TESTER, _PLAIN, internal=True),
    "vouch": Action(TESTER, ("success",), internal=True, reviews=True),
    # Revising, dropping and merging what has landed.
    "recall": Action(GIT, _PLAIN, internal=True),
    "revert": Action(TESTER, _PLAIN, internal=True),
    "name-dependants": Action(GIT, ("success",), internal=True),
    "merge": Action(GIT, _PLAIN, internal=True),
    "conflicts": Action(GIT, ("tests", "code", "resolved"), internal=True),
    # A run's own steps.
    "prepare": Action(GIT, ("success", "nothing-open", "behind"), internal=True, role="prepares"),
    "publish": Action(GIT, ("success",), internal=True),
    "pick": Action(GIT, ("success", "finished"), internal=True, role="picks"),
    "build": Action(GIT, ("built", "merged", "answered"), internal=True, role="serves"),
    "move": Action(GIT, ("success", "overtaken"), internal=True, moves_branch=True),
    # `greenloop doctor`.
    "check": Action(None, _PLAIN, internal=True),
    # `greenloop chat`.
    "route": Action(
        "router", ("claude", "tdd", "status", "stop", "unclear"), internal=True, chat=True, asks_model=True
    ),
    "summarize": Action("summary", ("success",), internal=True, chat=True, asks_model=True),
    "claude": Action("claude", ("changed", "unchanged", "error"), internal=True, chat=True, asks_model=True),
    "check-claude": Action("claude", ("success",), internal=True, chat=True),
    "keep-unproven": Action(GIT, ("success",), internal=True, chat=True),
}

PUBLIC_ACTIONS = {name: action for name, action in ACTIONS.items() if not action.internal}
"""The actions that a user's workflow may name."""

_UNKNOWN = Action(None, None, internal=True)


def action_named(name: str) -> Action:
    """The action's entry. An unknown name gets one with no properties: the validator or the worker refuses it."""
    return ACTIONS.get(name, _UNKNOWN)


def _agents(*, asks_model: bool, chat: bool) -> tuple[str, ...]:
    found = (each.agent for each in ACTIONS.values() if (each.asks_model, each.chat) == (asks_model, chat))
    return tuple(dict.fromkeys(filter(None, found)))


MODEL_AGENTS = _agents(asks_model=True, chat=False)
CHAT_AGENTS = _agents(asks_model=True, chat=True)
AGENTS_WITHOUT_MODEL = _agents(asks_model=False, chat=False)
BUILT_IN_AGENTS = (*sorted({*AGENTS_WITHOUT_MODEL} - {RUN, PERSON, FUNCTION}), *MODEL_AGENTS)
"""The queues that a worker serves from the start, unless it is told which."""

TOOLS = ("read_file", "list_files", "search", "write_file", "edit_file", "run", "run_tests")
"""The tools that a step's `tools` may choose from."""
