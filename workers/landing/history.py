"""What a branch's history says of a task that has landed."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from orchestrator.core import tasklist
from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import Mark, TaskKey, trailers
from orchestrator.core.tasklist.model import Landed
from orchestrator.core.tasklist.trailers import Marked
from workers.git.clone import Clone


@dataclass
class History:
    """A landed task, seen from the branch's tip. Its commit is no ancestor of that if the user has squashed it."""

    clone: Clone
    landed: Landed
    tip: str
    list_path: str | None

    @cached_property
    def own(self) -> list[Marked]:
        """The marks of the task's commit: one for each task that it finished."""
        self.clone.fetch(self.landed.commit)
        return self._marks("-1", self.landed.commit)

    @cached_property
    def later(self) -> list[Marked]:
        return self._marks(*trailers.MARKING, self.tip, f"^{self.own[0].commit}")

    @property
    def keys(self) -> list[TaskKey]:
        return [each.mark.key for each in self.own]

    @property
    def is_revision(self) -> bool:
        return self.own[0].mark.kind == "revised"

    @property
    def commits(self) -> list[str]:
        """The task's commit and those of its revisions, oldest first."""
        for commit in self.landed.revisions:
            self.clone.fetch(commit)
        known = [each for commit in self.landed.revisions for each in self._marks("-1", commit)]
        # A rebase leaves two commits of one session.
        revisions = {each.session: each.commit for each in (*known, *self._later_of("revised"))}
        return [self.landed.commit, *(() if self.is_revision else revisions.values())]

    def task(self) -> str:
        """The task's text, with its details where the list has them."""
        listed = (task for task in (self._tasks.tasks if self._tasks else ()) if task.key == self.landed.key)
        return "\n".join([self.landed.key.text, *(task.details for task in listed)]).strip()

    def absence(self) -> str | None:
        """Why the task's work is not on the branch, or None if it is."""
        if dropped := self._later_of("dropped"):
            return f"It has been dropped, by {dropped[0].commit[:10]}."
        state = self._tasks.state_of(self.landed.key) if self._tasks else None
        if state == "done" or (state is None and self.clone.is_ancestor(self.landed.commit, self.tip)):
            return None
        return "It is open in the list again." if state else "Its commit is no longer on the branch."

    def dependants(self) -> list[str]:
        """The finished tasks that the list says depend on this one."""
        if self._tasks is None or self.is_revision:
            return []
        # A list keeps the dependencies of unfinished tasks only.
        done = [task.key for task in self._tasks.tasks if task.state == "done"]
        with suppress(InputError):
            undone = tasklist.read(tasklist.apply_marks(self._text, [Mark(kind="dropped", key=key) for key in done]))
            lines = {task.line for task in undone.tasks if task.key in self.keys}
            others = {*done} - {*self.keys}
            return [task.text for task in undone.tasks if task.key in others and lines & {*task.depends_on}]
        return []

    def authors_of(self, paths: list[str]) -> list[str]:
        """The later commits that changed these files, each by its task or else by its subject."""
        log = ("log", "--reverse", "--no-merges", "--format=%H %s", self.tip, f"^{self.landed.commit}", "--", *paths)
        subjects = dict(line.partition(" ")[::2] for line in self.clone.git.text(*log).split("\n") if line and paths)
        named = subjects | {each.commit: each.mark.key.text for each in self.later if each.commit in subjects}
        return [f'{commit[:10]} "{text}"' for commit, text in named.items() if commit not in self.commits]

    def _later_of(self, kind: str) -> list[Marked]:
        return [each for each in self.later if each.mark.kind == kind and each.mark.key in self.keys]

    def _marks(self, *commits: str) -> list[Marked]:
        return list(trailers.read(self.clone.git(*trailers.LOG_ARGUMENTS, *commits).decode(errors="replace")))

    @cached_property
    def _text(self) -> str:
        return self.clone.text(self.tip, self.list_path) if self.list_path else ""

    @cached_property
    def _tasks(self) -> tasklist.TaskList | None:
        with suppress(InputError):
            return tasklist.read(self._text)
        return None
