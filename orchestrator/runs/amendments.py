"""The run requests of `revise` and `drop`, which change or take back a task that has landed."""

import re
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.checkout.branches import branch_for, lists_on
from orchestrator.checkout.checkout import Checkout, read_list
from orchestrator.core import tasklist
from orchestrator.core.errors import InputError, Refused
from orchestrator.core.jobs import TASK_BRANCH
from orchestrator.core.proposals import AutonomyLevel
from orchestrator.core.session import RunOptions, Session
from orchestrator.core.tasklist import Task, TaskKey, one_line_list, trailers
from orchestrator.core.tasklist.model import Landed
from orchestrator.core.tasklist.trailers import Marked
from orchestrator.core.text import one_line, some
from orchestrator.runs.one_task import check_text
from orchestrator.runs.request import RunRequest, find_checkout, parse_list, read_run_options
from orchestrator.store import sessions
from orchestrator.store.connection import Store
from orchestrator.store.records import digest
from orchestrator.workflows import built_in


@dataclass(frozen=True)
class LandedTask:
    """A task that has landed, and where."""

    landed: Landed
    repo: str
    branch: str
    list_path: str | None
    run: Session | None = None
    """The run that landed it, unless that has expired."""


def find_landed(store: Store, id: str, repo: str | None = None) -> LandedTask:
    """The task that `id` names: its session, its job, its commit, or its id or line in the default list.

    Sessions expire, so what the store does not know is looked for in the history of the checkout around `repo`.
    """
    if session := sessions.load_many(store, [id]).get(id):
        return _of_session(store, session)
    checkout = find_checkout(repo)
    if found := checkout and _in_history(checkout, id):
        return found
    raise InputError(f'No task that has landed is called "{one_line(id, 80)}". Give its session, its commit or its id.')


def branch_of_task(checkout: Checkout, id: str) -> str | None:
    """The branch on which a task landed, by the history alone. `id` is as for `find_landed`, or that of its run."""
    if checkout.tip(of_its_job := f"greenloop/{id.rpartition('-')[0]}") and re.fullmatch(r"[0-9a-f]+-[0-9]+", id):
        return of_its_job
    found = _in_history(checkout, id, or_run=True)
    return found.branch if found and checkout.tip(found.branch) else None


def revision_request(found: LandedTask, words: str, autonomy: AutonomyLevel | None = None) -> RunRequest:
    check_text(words, "The change")
    title = f"Revise {one_line(found.landed.key.text, 60)}: {one_line(words.partition('```')[0], 120)}"
    return _request(found, "revise", title, words.strip(), autonomy)


def drop_request(found: LandedTask) -> RunRequest:
    return _request(found, "drop", f"Drop: {one_line(found.landed.key.text, 180)}", "", None)


def _request(found: LandedTask, workflow: str, title: str, words: str, autonomy: AutonomyLevel | None) -> RunRequest:
    run, path, landed = found.run, found.list_path, found.landed
    checkout = None if run and run.spec.outside else find_checkout(found.repo)
    if checkout:
        options = read_run_options(checkout, "tdd")
        landed = landed.but(revisions=_revisions(checkout, landed))
        # A job may have been built on another branch than the one that is checked out.
        if path is None and not checkout.holds("HEAD", parent := f"{found.landed.commit}^"):
            options = options.but(base=checkout.text("rev-parse", parent))
    else:
        assert run and run.board
        first = run.board.orders
        options = RunOptions(workflow=first.workflow, base=first.base, sends_list=False)
        if run.spec.outside:
            # A job from the dashboard brought these from its checkout.
            options = options.but(settings=first.settings, instructions=first.instructions, hooks=first.hooks)
            options = options.but(identity=first.identity, signing=first.signing, conversions=first.conversions)
    options = options.but(
        workflow=built_in(workflow),
        resolver=built_in("resolve") if built_in(workflow).doing("write-code") else None,
        autonomy=autonomy,
        task=Task(key=TaskKey(text=title), line=0, state="open", details=words, amends=landed),
    )
    text = (read_list(checkout.root / path, path) if checkout else None) if path else one_line_list(title)
    lock = f'"{one_line(title, 60)}" ({digest(f"{found.landed.commit} {words}".encode())[:10]})'
    is_outside = bool(run and run.spec.outside)
    return RunRequest(found.repo, found.branch, title, options, checkout, path, text, beside=lock, outside=is_outside)


def _revisions(checkout: Checkout, landed: Landed) -> tuple[str, ...]:
    """The commits that revised a task since it landed. The reflog has those that are no longer on any branch."""
    since = f"--since=@{checkout.git('log', '-1', '--format=%ct', landed.commit, '--')}"
    log = checkout.git(
        *trailers.LOG_ARGUMENTS, "--date-order", *trailers.MARKING, "--reflog", since, f"^{landed.commit}"
    )
    marked = (each for each in trailers.read(log or "") if each.mark.key == landed.key)
    return tuple(each.commit for each in marked if each.mark.kind == "revised")


def _of_session(store: Store, session: Session) -> LandedTask:
    id = session.id
    if session.board:
        tasks = sessions.load_many(store, sessions.tasks_of(store, id)).values()
        landed = [task for task in tasks if task.end == "done" and task.work.commit]
        if len(landed) != 1:
            which = (
                f"Name one of its tasks: {some(task.id for task in landed)}." if landed else "It has landed nothing."
            )
            raise Refused(f"{id} is a run. {which}")
        session = landed[0]
    spec, work = session.spec, session.work
    if session.end == "done" and work.subtasks and not work.commit:
        raise Refused(f"{id} was split, and has no commit of its own. Name one of its subtasks.")
    if not (session.end == "done" and work.commit and session.run and spec.task and spec.repo and spec.branch):
        raise Refused(f"{id} has landed no proven work: it is {session.status}. See: greenloop show {id}")
    if not work.is_amendable:
        raise Refused(f"{id} only {'merged' if work.merge else 'dropped'} other work. Name the task that did it.")
    key = spec.task.amends.key if spec.task.amends else spec.task.key
    run = sessions.load(store, session.run)
    return LandedTask(Landed(key=key, commit=work.commit), spec.repo, spec.branch, spec.list_path, run)


def _in_history(checkout: Checkout, id: str, or_run: bool = False) -> LandedTask | None:
    branches = checkout.text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/greenloop/").split()
    path = checkout.default_list()
    usual = branch_for(checkout, path)
    is_hash, keys = re.fullmatch(r"[0-9a-f]{7,40}", id), _keys_in(checkout, path, usual, id)

    def is_meant(each: Marked, branch: str) -> bool:
        if each.mark.kind not in ("done", "revised") or not each.session:
            return False
        in_the_list = branch == usual and each.mark.kind == "done" and each.mark.key in keys
        is_named = each.session == id or (or_run and each.session.rpartition("-")[0] == id)
        return is_named or bool(is_hash and each.commit.startswith(id)) or in_the_list

    # A branch also holds the work of others that the user had merged, so its own commits are looked at first.
    for known in (["^HEAD"], [], ["--reflog"]):
        for branch in dict.fromkeys([usual, *branches]):
            tip = checkout.tip(branch) or "HEAD"
            log = checkout.git(*trailers.LOG_ARGUMENTS, *trailers.MARKING, tip, *known, "--") or ""
            if found := [each for each in trailers.read(log) if is_meant(each, branch)]:
                return _placed(checkout, found[-1], branches)
    return None


def _placed(checkout: Checkout, marked: Marked, branches: list[str]) -> LandedTask:
    """A commit of the history, with the list that it marks and that list's branch. A job's branch is its run's id."""
    landed, root = Landed(key=marked.mark.key, commit=marked.commit), str(checkout.root)
    own = f"greenloop/{(marked.session or '').rpartition('-')[0]}"
    holding = [] if own in branches else [branch for branch in branches if checkout.holds(branch, marked.commit)]
    lists = [path for branch in holding for path in lists_on(checkout, branch)] + [checkout.default_list()]
    is_taken = checkout.holds("HEAD", marked.commit)
    for path in lists:
        with suppress(InputError):
            if tasklist.read(checkout.committed_text(marked.commit, path)).state_of(landed.key) == "done":
                of_its_own = [branch for branch in holding if TASK_BRANCH in branch and not is_taken]
                return LandedTask(landed, root, of_its_own[0] if of_its_own else branch_for(checkout, path), path)
    return LandedTask(landed, root, holding[0] if holding else own, None)


def _keys_in(checkout: Checkout, path: str, branch: str, id: str) -> set[TaskKey]:
    """The one task of the list that has this id or line, if there is one."""
    try:
        text = tasklist.apply_marks(read_list(checkout.root / path, path), checkout.marks(branch, path))
        keys = parse_list(text, path).select([id])
    except InputError:
        return set()
    if len(keys) > 1:
        raise InputError(f'"{id}" stands for several tasks: {some(sorted(key.text for key in keys), 5)}. Name one.')
    return keys
