"""A run's branch: its commits, and the task list as it stands there."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

from orchestrator.core import tasklist
from orchestrator.core.endings import Snooze
from orchestrator.core.errors import InputError
from orchestrator.core.run_data import BuiltCommit, RunData
from orchestrator.core.session import RunOptions
from orchestrator.core.tasklist import Mark, TaskList, trailers
from orchestrator.core.tasklist.model import State, Task, TaskKey
from orchestrator.core.tasklist.trailers import Marked
from orchestrator.core.validation import decode
from orchestrator.store.crash_points import crash_point
from orchestrator.store.sessions import LIST
from workers.git.clone import Clone, CommitMissing
from workers.git.repository import Repository
from workers.landing.signing import Unsigned, signed_commit
from workers.step.context import Interrupted, StepContext


@dataclass
class _Memory:
    last: tuple[str, tuple[Marked, ...]] | None = None


def marked_since(clone: Clone, base: str, tip: str) -> tuple[Marked, ...] | None:
    """The marks that the commits after `base` record, oldest first. None if `tip` has no commit that `base` lacks."""
    if tip == base:
        return None
    memory = _memory(clone, base)
    known, earlier = memory.last or (base, ())
    if known == tip:
        return earlier
    # After a merge or a rewrite, the order of the marks could depend on what this worker happened to have read.
    if clone.git.text("rev-parse", f"{tip}^@") != known:
        known, earlier = base, ()
    if not (log := clone.git(*trailers.LOG_ARGUMENTS, f"{known}..{tip}")):
        return None
    marked = (*earlier, *trailers.read(log.decode(errors="replace")))
    memory.last = tip, marked
    return marked


@lru_cache(16)
def _memory(clone: Clone, base: str) -> _Memory:
    return _Memory()


CHECK_AGAIN_SECONDS = 30
# Picking a task and landing it ask for the same list, and for the same marks.
_with_marks = lru_cache(4)(tasklist.apply_marks)


@dataclass
class RunBranch:
    """A run's branch, as one step finds it."""

    step: StepContext
    base: str
    head: str | None
    """The commit that the branch points to, if it exists."""
    tip: str
    """The commit that the next one builds on."""

    @classmethod
    def find(cls, step: StepContext, base: str, otherwise: str) -> "RunBranch":
        """Looks up the branch.

        `otherwise` is the tip if there is none, and one with no commits of its own goes on from the base.
        """
        head = Repository(step.clone).resolve(f"refs/heads/{step.spec.branch}")
        step.clone.fetch(base)
        if head is None:
            try:
                step.clone.fetch(otherwise)
            except CommitMissing:
                # The user has deleted the branch and pruned its commits, and this worker has no copy of them.
                return cls(step, base, head, base)
            return cls(step, base, head, otherwise)
        step.clone.fetch(head)
        return cls(step, base, head, base if marked_since(step.clone, base, head) is None else head)

    @classmethod
    def of(cls, step: StepContext) -> "RunBranch":
        return cls.find(step, step.context.base, step.session.run_data.tip)

    @property
    def marked(self) -> Sequence[trailers.Marked]:
        return marked_since(self.step.clone, self.base, self.tip) or ()

    @property
    def has_only_marks(self) -> bool:
        """True if the branch's commits mark the list, and none of them finishes a task."""
        return bool(self.marked) and not any(each.session for each in self.marked)

    def marks_to_keep(self) -> RunData:
        """The marks of the tasks that the user has merged. Where no list is committed, nothing else records them."""
        step, before = self.step, self.step.session.context
        if step.spec.list_path or before is None or before.base == self.base:
            return RunData()
        log = step.clone.git(*trailers.LOG_ARGUMENTS, "--ignore-missing", self.base, f"^{before.base}")
        merged = trailers.read(log.decode(errors="replace"))
        own = [each.mark for each in merged if (each.session or "").startswith(f"{step.session.id}-")]
        return RunData(marks=(*step.session.run_data.marks, *own))

    @cached_property
    def text(self) -> str:
        """The user's text, with greenloop's marks and subtasks."""
        step, path = self.step, self.step.spec.list_path
        marks = [each.mark for each in self.marked]
        if path is None:
            # A lone job has no list in the repository, so the marks that make no commit stay with its run.
            marks = [*step.session.run_data.marks, *marks]
        elif marks:
            marks = trailers.standing(marks, step.clone.text(self.tip, path))
        return _with_marks(self.users_text, tuple(marks))

    @cached_property
    def users_text(self) -> str:
        step, path = self.step, self.step.spec.list_path
        assert step.session.board
        if path is None or step.session.board.orders.sends_list:
            return step.get(f"{step.session.id}/{LIST}").decode()
        if path not in step.clone.files(self.base):
            raise InputError(f"{step.clone.url} has no task list at {path}.")
        return decode(path, step.clone.read(self.base, [path])[path])

    @property
    def tasks(self) -> TaskList:
        return tasklist.read(self.text)

    @property
    def unlisted(self) -> list[Task]:
        """The run's tasks that no list holds: a conflict to resolve, and a revision or a drop."""
        assert self.step.session.board
        conflict, given = self.step.context.conflict, self.step.session.board.orders.task
        return [
            *([conflict.task(self.step.spec.branch)] if conflict else []),
            *([given] if given and given.amends else []),
        ]

    def state_of(self, key: TaskKey) -> State | None:
        if (task := next((each for each in self.unlisted if each.key == key), None)) is None:
            return self.tasks.state_of(key)
        data = self.step.session.run_data
        committed = () if task.amends else (each.mark for each in self.marked)
        kinds = [mark.kind for mark in (*data.marks, *committed) if mark.key == key]
        if data.landed if task.amends else "done" in kinds:
            return "done"
        return "stuck" if kinds[-1:] == ["stuck"] else "open"

    def build(self, tree: str, message: str, mark: Mark | None, also_after: str | None = None) -> BuiltCommit:
        """Builds a commit on the tip, packed so that any git worker can land that very commit."""
        step, clone = self.step, self.step.clone
        if step.spec.list_path:
            marks = [mark] if mark else []
            if also_after and also_after != self.base:
                text, ticks = self._with_marks_of(also_after, step.spec.list_path)
                message = (
                    message.rstrip("\n")
                    + "\n" * (1 if mark else 2)
                    + "".join(trailers.write(each, None) for each in ticks)
                )
                text = tasklist.apply_marks(text, [*ticks, *marks])
            else:
                text = tasklist.apply_marks(self.text, marks)
            tree = clone.edit(tree, {step.spec.list_path: text.encode()})
        parents = [self.tip, *([also_after] if also_after else [])]
        assert step.session.board
        commit = commit_as(step, step.session.board.orders, f"{tree}^{{tree}}", parents, message)
        return BuiltCommit(commit=commit, expected_head=self.head, after=self.tip, pack=packed(step, commit, parents))

    def _with_marks_of(self, other: str, path: str) -> tuple[str, list[Mark]]:
        """The list with another commit's marks too, and the ticks of that commit's list which no trailer records."""
        theirs = self.step.clone.text(other, path)
        marks = [each.mark for each in marked_since(self.step.clone, self.tip, other) or ()]
        text = tasklist.apply_marks(self.text, trailers.standing(marks, theirs))
        with suppress(InputError):
            there, here = tasklist.read(theirs), tasklist.read(self.step.clone.text(self.tip, path) or text)
            known = {each.mark.key for each in self.marked}
            keys = (task.key for task in tasklist.read(text).open if task.key not in known)
            return text, [
                Mark(kind="done", key=key) for key in keys if there.state_of(key) == "done" != here.state_of(key)
            ]
        return text, []


def packed(step: StepContext, commit: str, parents: list[str]) -> str:
    """Stores a git pack of the commit's new objects, and returns the blob's reference."""
    wanted = "".join(f"{line}\n" for line in (commit, *(f"^{parent}" for parent in parents)))
    pack = step.clone.git("pack-objects", "--revs", "--stdout", "--quiet", input=os.fsencode(wanted))
    step.clone.keep(commit)
    crash_point("commit-built")
    return step.put(pack, "pack")


def sanitize_message(words: str) -> str:
    """Text that is safe in a commit message: it has no control characters, and nothing that reads as our trailers."""
    return re.sub(r"(?i)(greenloop)-(\w+:)", r"\1 \2", re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "", words))


def commit_as(step: StepContext, options: RunOptions, tree: str, parents: list[str], message: str) -> str:
    """Makes a commit with the user's identity, signed if their git would sign it."""
    if options.signing is None:
        return step.clone.commit(tree, parents, message, options.identity)
    try:
        return signed_commit(step.clone, tree, parents, message, options)
    except Unsigned as unsigned:
        # The key worked when the run began. The proven work waits for it.
        raise Interrupted(Snooze(why="checkout", reason=str(unsigned), seconds=CHECK_AGAIN_SECONDS)) from None


def await_checkout(step: StepContext) -> None:
    """Makes the step wait while the branch is checked out.

    Moving it then would make the user's next commit undo the work.
    """
    assert step.spec.branch
    if place := Repository(step.clone).checked_out(step.spec.branch):
        reason = f"{step.spec.branch} is checked out in {place}, so it is not moved. Switch to another branch there."
        raise Interrupted(Snooze(why="checkout", reason=reason, seconds=CHECK_AGAIN_SECONDS))
