"""Turns what is asked for into the event that starts it."""

import hashlib
import re
from typing import Annotated, Any

from pydantic import Field, JsonValue

from orchestrator.core.errors import InputError
from orchestrator.core.events import Started
from orchestrator.core.frozen import Frozen
from orchestrator.core.session import Orders, Spec
from orchestrator.core.tasklist import one_line_list
from orchestrator.core.text import one_line
from orchestrator.core.workflow import Workflow

DEFAULT_LIST = "workflow/tasks.md"
LARGEST_JOB = 256_000
_URL = re.compile(r"((https?|ssh|git|file)://[\w\[/][^\s]*|\w[\w.-]*@\w[\w.-]*:[^\s-][^\s]*)")


class Job(Frozen):
    workflow: str = "tdd"
    repo: str | None = None
    input: dict[str, JsonValue] = {}
    key: Annotated[str, Field(min_length=1, max_length=200)] | None = None


def is_url(repo: str) -> bool:
    return _URL.fullmatch(repo) is not None


def check_repo(repo: str) -> None:
    """Nothing else reaches git, so a repository's name can be neither an option nor a remote helper."""
    if not (is_url(repo) or (repo.startswith("/") and repo.isprintable())):
        raise InputError("repo must be an absolute path, or an https, ssh, git or file URL.")
    if re.match(r"\w+://[^/@]*:[^/@]*@", repo):
        raise InputError("repo must not hold a password. Give the workers a git credential helper or an ssh key.")


def branch_for(list_path: str) -> str:
    if list_path == DEFAULT_LIST:
        return "greenloop/tasks"
    words = re.sub(r"\.(md|markdown)$", "", list_path)
    slug = re.sub(r"[^a-z0-9]+", "-", words.lower()).strip("-")[-80:].lstrip("-")
    # Two lists must not share a branch, so a name that the slug cannot tell from another's gets a suffix.
    if slug in ("", "tasks") or not words.isascii() or len(words) > 80:
        slug = f"{slug or 'list'}-{hashlib.sha256(list_path.encode()).hexdigest()[:6]}"
    return f"greenloop/{slug}"


def start_job(id: str, job: Job, run: Workflow, orders: Orders) -> tuple[Started, str | None]:
    """Also gives the one-line list that the job works through. With no repository, the workflow runs by itself."""
    workflow = orders.workflow
    if len(job.model_dump_json()) > LARGEST_JOB:
        raise InputError(f"The job is larger than {LARGEST_JOB:,} bytes.")
    known: dict[str, Any] = {"id": id, "key": job.key, "input": job.input}
    if not workflow.needs_repository:
        return Started(spec=Spec(workflow=workflow, title=workflow.name, **known)), None
    if job.repo is None:
        raise InputError(f"The workflow {workflow.name} needs a repo.")
    check_repo(job.repo)
    design = job.input.get("design")
    task = job.input.get("task") or (design and f"Build the component that {design} describes")
    if not isinstance(task, str) or not task.strip():
        raise InputError('The job needs its task as text, as in: {"input": {"task": "Add slugify"}}')
    spec = Spec(workflow=run, title=one_line(task), repo=job.repo, branch=f"greenloop/{id}", **known)
    return Started(spec=spec, orders=orders), one_line_list(task)
