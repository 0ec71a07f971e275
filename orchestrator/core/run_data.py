"""The protocol of a run: what its own steps hand to each other and to the scheduler, through `Session.data`.

A step builds a `RunData` with the fields that it has to report, and returns its `verdict`. Everyone reads them from
`Session.run_data`. The counterpart for a task's steps is `work.Work`.
"""

from typing import Any

from pydantic import ConfigDict, Field, model_validator

from orchestrator.core.endings import Verdict
from orchestrator.core.frozen import Frozen
from orchestrator.core.git_conversions import Conversions
from orchestrator.core.settings import Settings
from orchestrator.core.tasklist.model import Mark, Task, TaskKey
from orchestrator.core.work import StepOutputs


class Conflict(Frozen):
    """A commit that does not merge with the run's branch. Resolving that comes before any other task."""

    theirs: str
    proven: str = ""
    """The branch's last proven commit, if the merge was clean, and has broken tests that passed there."""

    def task(self, branch: str | None) -> Task:
        return Task(key=TaskKey(text=merge_title(self.theirs, branch)), line=0, state="open")


def merge_title(commit: str, branch: str | None) -> str:
    return f"Merge {commit[:12]} into {branch}"


class Context(Frozen):
    """What a run knows of its repository, and hands to each of its tasks."""

    base: str
    tip: str
    settings: Settings
    instructions: str = ""
    identity: tuple[str, str] | None = None
    hooks: dict[str, str] = {}
    conversions: Conversions | None = None
    specs: str = ""
    protected: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    """Warnings about the models' prices, from the worker that prepared the run."""
    usual_model: str = ""
    """The model in the ANTHROPIC_MODEL of the worker that prepared the run."""
    conflict: Conflict | None = None
    mending: bool = False
    """True if the run's first task may be to mend the suite, so that one which mostly fails is not refused."""
    failing: tuple[str, ...] = ()
    """The tests that fail on the tip."""
    side_by_side: bool = False
    """True if the run has several tasks under way at once, so that the tip may move before a task lands."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_2(cls, stored: Any) -> Any:
        """Drops format 2's flag `shares_slots`, which every run had set."""
        if isinstance(stored, dict) and "shares_slots" in stored:
            return {name: value for name, value in stored.items() if name != "shares_slots"}
        return stored


class Picked(Frozen):
    """The result of reading the task list again."""

    tasks: tuple[Task, ...]
    """The tasks that may start now."""
    gone: tuple[str, ...]
    """The sessions whose tasks are no longer open in the list."""
    open: int
    stuck: int


class BuiltCommit(Frozen):
    """A commit that is ready to land, with all that a compare-and-swap of the branch needs."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    commit: str
    expected_head: str | None = Field(validation_alias="from", serialization_alias="from")
    """Where the branch must still be. None if it must not exist yet."""
    after: str
    """The commit's first parent."""
    pack: str
    """A reference to the blob that holds its git objects."""
    landed: str | None = Field(default=None, exclude_if=lambda commit: commit is None)
    """The commit again, if it holds a task's work rather than a mark or a merge."""


class Change(Frozen):
    """What a task in the merge queue would land, for the trials of those behind it."""

    base: str
    patches: tuple[str, str, str]
    evidence: str
    ticks: tuple[TaskKey, ...]


class Place(Frozen):
    """A task's place in the merge queue."""

    session: str
    id: str
    change: Change
    trial: str = ""
    """The id of the call that tests it, once it has one."""
    ahead: tuple[str, ...] = ()
    """The ids of the places that the trial builds on, less those that have landed since."""


class Trial(Frozen):
    """What a task in the merge queue is tested on: the tip, and the changes that are expected to land before it."""

    tip: str
    ahead: tuple[Change, ...]


class Verified(Frozen):
    """The result of a trial. It has a `refusal` unless the change passed, and `work` if the suite was run."""

    tip: str
    base_tree: str = Field(default="", exclude_if=lambda digest: not digest)
    """The digest of the tree that the change was put on. It is empty if that could not be set up."""
    predicted: bool = Field(default=False, exclude_if=lambda predicted: not predicted)
    """True if the results on that tree were predicted, as the changes ahead were still being tested."""
    work: dict[str, Any] | None = Field(default=None, exclude_if=lambda work: work is None)
    """The fields of the task's `Work` that differ on this tip: its patches and its evidence."""
    refusal: Verdict | None = Field(default=None, exclude_if=lambda refusal: refusal is None)
    """The answer for the task, if its change cannot land there."""


class RunData(StepOutputs):
    """The outputs of a run's own steps, later ones over earlier ones."""

    tip: str = ""
    """The commit that the next one builds on."""
    landed: str | None = None
    """The last commit that landed a task's work."""
    last_evidence: str = ""
    """A reference to the evidence of the last commit that was built, which has the results of its tree."""
    excused: tuple[str, ...] = ()
    """The tests that failed on the base already, and so are not held against any task."""
    passing: dict[str, int] = {}
    """How many tests of each suite pass on the base."""
    failing: tuple[str, ...] = ()
    """The tests that fail on the tip, as of the last baseline or landing."""
    pull_request: str | None = None
    """The URL of the pull request that the job has opened."""
    marked: str = ""
    """A reference to the blob that holds the list's text, with greenloop's marks."""
    marks: tuple[Mark, ...] = ()
    """The marks that no commit records, for a job that has no list in the repository."""
    only_marks: bool = False
    """True if the branch has commits that mark the list, and none that finishes a task."""
    blocked_below: int | None = None
    """The line below which open tasks cannot start, as one that sets up a new project is stuck or waits."""
    skipped_boxes: str = ""
    """A notice about open boxes in the list that are not read as tasks."""

    context: Context | None = None
    picked: Picked | None = None
    built: BuiltCommit | None = None
    queued: Change | None = None
    """The change of the request that is being served, if it needs a trial before it can land."""
    verified: Verified | None = None
    """The output of a trial, which the run reads from the task's next request."""
    answer: Verdict | None = None
    """The reply to the request that is being served. The task gets it once the branch has moved."""


_TRANSIENT = frozenset({"context", "picked", "built", "queued", "verified", "answer"})


def without_transient(data: dict[str, Any]) -> dict[str, Any]:
    """A run's stored data, less the results that last only until the scheduler has acted on them."""
    return {name: value for name, value in data.items() if name not in _TRANSIENT}
