"""A job: what is asked for, the event that starts it, and its result."""

import hashlib
import re
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, JsonValue, field_validator

from orchestrator.core.errors import InputError
from orchestrator.core.events import Started
from orchestrator.core.frozen import Frozen
from orchestrator.core.plans import DRAFT_LIST
from orchestrator.core.red_suite import FIX_TESTS, FIX_TESTS_TASK
from orchestrator.core.session import ReplyAddress, RunOptions, Session, Spec
from orchestrator.core.tasklist import one_line_list
from orchestrator.core.text import one_line
from orchestrator.core.validation import validate
from orchestrator.core.workflow.model import IDLE, STUCK, Route, Workflow

DEFAULT_LIST, ROOT_LIST = DEFAULT_LISTS = ("workflow/tasks.md", "tasks.md")
"""The default task lists. The first is taken where it exists, and otherwise the second."""
TASK_BRANCH = "--"
"""Stands between the name of a list's branch and that of one top-level task, in the task's own branch."""
LARGEST_JOB = 256_000
DEEPEST_INPUT = 32
_URL = re.compile(
    r"(https?|ssh|git)://(\w[\w.+-]*(:[^/@\s]*)?@)?(\w[\w.-]*|\[[\da-fA-F:]+\])(:\d+)?(/\S*)?"
    r"|file:///\S*"
    r"|\w[\w.-]*@\w[\w.-]*:[^\s:-]\S*"
)
_TRACEBACK = "Traceback (most recent call last):"
_OWN_KEYS = re.compile(r"greenloop[:.].*|_kombu.*|unacked.*|celeryev.*|.*\.pidbox")


class Job(Frozen):
    """One piece of work for greenloop."""

    workflow: str = Field("tdd", description="The name of a built-in workflow.")
    workflow_toml: str | None = Field(None, description="The text of a workflow of your own, in place of workflow.")
    repo: str | None = Field(None, description="An absolute path on the workers, or an https, ssh, git or file URL.")
    base: Annotated[str, Field(pattern=r"^\w[\w./+-]{0,199}$")] | None = Field(
        None, description="The branch, or the full hash of the commit, to build on. By default, HEAD."
    )
    input: dict[str, JsonValue] = Field({}, description="For tdd, task. For component, design.")
    pull_request: Annotated[bool, Field(strict=True)] = Field(False, description="Open a pull request for the work.")
    key: Annotated[str, Field(min_length=1, max_length=200)] | None = Field(
        None, description="The same key twice is one session."
    )
    reply_to: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.:@/-]{1,200}$")] | None = Field(
        None, description="A Redis list that gets the result too."
    )
    reply_as: Literal["json", "celery"] = Field("json", description="With celery, it gets the task greenloop.result.")

    @field_validator("reply_to")
    @classmethod
    def _is_the_senders(cls, name: str | None) -> str | None:
        if name and _OWN_KEYS.fullmatch(name):
            raise ValueError("that name belongs to greenloop or to Celery. Choose another, as in replies:billing")
        return name

    @field_validator("input")
    @classmethod
    def _can_be_stored(cls, input: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if _depth(input) > DEEPEST_INPUT:
            raise ValueError(f"it is nested more than {DEEPEST_INPUT} deep")
        return input

    @property
    def reply(self) -> ReplyAddress | None:
        return ReplyAddress(queue=self.reply_to, celery=self.reply_as == "celery") if self.reply_to else None


class JobResult(Frozen):
    """How a job ended. Fields may be added."""

    model_config = ConfigDict(extra="ignore", json_schema_serialization_defaults_required=True)

    session: str | None
    key: str | None
    status: Literal["done", "stuck", "failed", "cancelled", "rejected"]
    workflow: str | None = None
    branch: str | None = None
    commit: str | None = Field(None, description="The last commit that the job landed.")
    pull_request: str | None = Field(
        None, description="Its URL, if the job asked for one.", exclude_if=lambda url: not url
    )
    reason: str | None = Field(None, description="Why it is not done.")
    notices: tuple[str, ...] = Field(
        (), description="The settings that had no effect, and why, if there are any.", exclude_if=lambda each: not each
    )


def read_job(document: object) -> Job:
    """Validates a job's JSON document. Raises `InputError` for one that is malformed or too large."""
    if not isinstance(document, dict):
        raise InputError('A job is a JSON object, as in: {"repo": "/srv/shop", "input": {"task": "Add slugify"}}')
    job = validate(Job, "The job", document)
    if job.workflow_toml is not None and "workflow" in job.model_fields_set:
        raise InputError("Give workflow or workflow_toml, not both.")
    try:
        check_size(len(job.model_dump_json(exclude_unset=True).encode()))
    except ValueError:
        raise InputError("The job holds text that is not Unicode.") from None
    return job


def check_size(size: int, most: int = LARGEST_JOB) -> None:
    if size > most:
        raise InputError(f"The job is larger than {LARGEST_JOB:,} bytes.")


def key_name(job: Job) -> str | None:
    """The name under which a job's idempotency key is owned, if it has a key."""
    return f"key {job.key}" if job.key else None


def is_url(repo: str) -> bool:
    return _URL.fullmatch(repo) is not None


def check_repo(repo: str) -> None:
    """Refuses a `repo` that is no plain path or URL, so that git cannot read it as an option or a remote helper."""
    if not (repo.isprintable() and (is_url(repo) or repo.startswith("/"))):
        raise InputError("repo must be an absolute path, or an https, ssh, git or file URL.")
    if re.match(r"\w+://[^/@]*:[^/@]*@", repo):
        raise InputError("repo must not hold a password. Give the workers a git credential helper or an ssh key.")


def branches_for(list_path: str) -> tuple[str, str]:
    """The plain name of a list's branch, which other lists may share, and a name that is unique to it."""
    words = re.sub(r"\.(md|markdown)$", "", ROOT_LIST if list_path == DEFAULT_LIST else list_path)
    slug = re.sub(r"[^a-z0-9]+", "-", words.lower()).strip("-")[-80:].lstrip("-")
    unique = f"greenloop/{slug or 'list'}-{hashlib.sha256(list_path.encode(errors='replace')).hexdigest()[:6]}"
    has_no_plain_name = slug in ("", "tasks") or not words.isascii() or len(words) > 80
    return unique if has_no_plain_name and list_path not in DEFAULT_LISTS else f"greenloop/{slug}", unique


def start_job(
    id: str, job: Job, run: Workflow, options: RunOptions, outside: bool = False
) -> tuple[Started, str | None]:
    """The event that starts a job, and the one-line task list that its run works through.

    A workflow that needs no repository runs by itself, with no run and no list.
    """
    workflow = options.workflow
    known: dict[str, Any] = {"id": id, "key": job.key, "input": job.input, "reply": job.reply, "outside": outside}
    if not workflow.needs_repository:
        return Started(spec=Spec(workflow=workflow, title=workflow.name, **known)), None
    if job.repo is None:
        raise InputError(f"The workflow {workflow.name} needs a repo.")
    check_repo(job.repo)
    task = job.input.get("task") or (job.input.get(FIX_TESTS) and FIX_TESTS_TASK) or _implied_task(workflow, job)
    if not isinstance(task, str) or not task.strip() or "\0" in task:
        raise InputError('The job needs its task as text, as in: {"input": {"task": "Add slugify"}}')
    task = titled(task)
    spec = Spec(workflow=run_for(workflow, run), title=one_line(task), repo=job.repo, branch=f"greenloop/{id}", **known)
    return Started(
        spec=spec, orders=options.but(base=job.base or options.base, pull_request=job.pull_request)
    ), one_line_list(task)


def run_for(workflow: Workflow, run: Workflow) -> Workflow:
    """The run's own workflow, less the baseline where its tasks only draft a list or get a mark.

    Those need no tests, and so work where the suite is slow or broken.
    """
    if workflow.start != STUCK and {step.action for step in workflow.steps.values()} != {DRAFT_LIST}:
        return run
    (first,), tests = run.where(lambda action: action.role == "prepares"), run.doing("baseline")
    routes = {name: Route(to=IDLE) if route.to in tests else route for name, route in run.steps[first].on.items()}
    return run.but(steps=run.steps | {first: run.steps[first].but(on=routes)})


def titled(task: str) -> str:
    """The task under a first line that can be its title. A Python traceback names its error last."""
    if not task.lstrip().startswith(_TRACEBACK):
        return task
    after = task.rpartition(_TRACEBACK)[2].splitlines()
    error = next((line for line in after if line[:1].isalpha()), "this traceback")
    return f"Fix {one_line(error, 120)}\n{task}"


def result_of(session: Session) -> JobResult:
    """The result of a job whose session has ended."""
    assert session.over
    return JobResult(
        session=session.id,
        key=session.spec.key,
        status=session.end or "failed",
        workflow=(session.board.orders if session.board else session.spec).workflow.name,
        branch=session.spec.branch,
        commit=session.run_data.landed,
        pull_request=session.run_data.pull_request,
        reason=session.reason,
        notices=session.notices,
    )


def _implied_task(workflow: Workflow, job: Job) -> str | None:
    """The task of a job that gives one of its workflow's steps an input in place of `task`."""
    for name, text in filter(None, (step.does.task_input for step in workflow.steps.values())):
        if value := job.input.get(name):
            return text.format(value)
    return None


def _depth(value: JsonValue) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0
