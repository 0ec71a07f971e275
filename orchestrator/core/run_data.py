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
from orchestrator.core.tasklist.model import Mark, Task
from orchestrator.core.work import StepOutputs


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


class Verified(Frozen):
    """The result of testing a task's change again, on a tip that has moved. It has either `work` or a `refusal`."""

    tip: str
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
    excused: tuple[str, ...] = ()
    """The tests that failed on the base already, and so are not held against any task."""
    marked: str = ""
    """A reference to the blob that holds the list's text, with greenloop's marks."""
    marks: tuple[Mark, ...] = ()
    """The marks that no commit records, for a job that has no list in the repository."""
    only_marks: bool = False
    """True if the branch has commits that mark the list, and none that finishes a task."""
    skipped_boxes: str = ""
    """A notice about open boxes in the list that are not read as tasks."""

    context: Context | None = None
    picked: Picked | None = None
    built: BuiltCommit | None = None
    verified: Verified | None = None
    answer: Verdict | None = None
    """The reply to the request that is being served. The task gets it once the branch has moved."""


_TRANSIENT = frozenset({"context", "picked", "built", "verified", "answer"})


def without_transient(data: dict[str, Any]) -> dict[str, Any]:
    """A run's stored data, less the results that last only until the scheduler has acted on them."""
    return {name: value for name, value in data.items() if name not in _TRANSIENT}
