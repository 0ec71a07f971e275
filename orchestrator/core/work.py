"""The typed outputs of a task's built-in steps."""

from typing import Any

from pydantic import ConfigDict

from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import Mend, Red, Review
from orchestrator.core.frozen import Frozen
from orchestrator.core.tasklist.model import Mark, Task


class GuardBlock(Frozen):
    """An agent's attempt to read or write a file that it may not."""

    agent: str
    action: str
    path: str
    reason: str

    def __str__(self) -> str:
        return f"{self.agent}: {self.action} {self.path}: {self.reason}"


class DisputedTest(Frozen):
    """The coder's objection to a test, and the test-maker's answer."""

    test: str
    reason: str
    answer: str = ""


class Decided(Frozen):
    """The answer to a proposal, with who gave it and when."""

    proposal: str
    decision: str
    action: dict[str, Any]
    reason: str
    by: str
    at: float


class Merging(Frozen):
    """The two sides of a merge that a task resolves. The task's base is a commit of greenloop's own, in `pack`."""

    ours: str
    theirs: str
    common: str
    onto: str
    """The branch's tip. It is `ours`, unless the merge is there already and has broken tests."""
    pack: str
    conflicts: tuple[str, ...] = ()
    handed_out: tuple[str, ...] = ()
    """The parts, `tests` and `code`, that have been with their agents."""


class StepOutputs(Frozen):
    """A typed view of some of the names in `Session.data`, for reading them and for making a step's output."""

    model_config = ConfigDict(extra="ignore")

    def output(self) -> dict[str, Any]:
        """The fields that were given, as stored JSON. The others keep their values in the session."""
        return self.model_dump(mode="json", include=self.model_fields_set)

    def verdict(self, outcome: str, note: str = "") -> Verdict:
        return Verdict(outcome=outcome, note=note, output=self.output())


class Work(StepOutputs):
    """The work on a task so far.

    `tests`, `implementation`, `recorded`, `stubs` and `evidence` are references to blobs, or empty where there is none.
    """

    base: str = ""
    details: str | None = None
    """The task's details as they were when it last started afresh."""
    plan: str = ""
    test_plan: str = ""
    """The part of the plan that the coder is not shown."""
    for_coder: tuple[str, ...] = ()
    """The excerpts that the planner has named for the coder's brief, each as `path:first-last`."""
    for_tests: tuple[str, ...] = ()
    notes: str = ""
    kind: str = "change"
    subtasks: tuple[str, ...] = ()
    joined: tuple[Task, ...] = ()
    """Other tasks of the list that the same commit finishes."""
    mends: dict[str, Mend] = {}
    """The tests of the base that the task must make pass."""
    mark: Mark | None = None
    """The mark that its commit makes, if that is not the tick of its own box."""
    merge: Merging | None = None
    design: str = ""
    subject: str = ""
    message: str = ""
    """The commit's message as the commit-msg hook left it."""
    fixtures: str = ""
    findings: dict[str, str] = {}
    tests: str = ""
    drafts: tuple[str, ...] = ()
    """Every version of the tests' patch.

    Feedback may quote a line that has since been rewritten, which must stay hidden.
    """
    interface: str = ""
    cases: dict[str, str] = {}
    stubs: str = ""
    removed: tuple[str, ...] = ()
    record: bool = False
    recorded: str = ""
    rejection: str = ""
    red: Red | None = None
    implementation: str = ""
    summary: str = ""
    remarks: str = ""
    """What the coder has to tell the reviewer and the person, and not the commit's readers."""
    disputes: tuple[DisputedTest, ...] = ()
    evidence: str = ""
    proof: str = ""
    failures: tuple[str, ...] = ()
    """A digest of each failed run of the suite, by which a route tells that the same failure repeats."""
    reviews: dict[str, Review] = {}
    feedback: tuple[str, ...] = ()
    guard_blocks: tuple[GuardBlock, ...] = ()
    diagnosis: str = ""
    decided: Decided | None = None
    advice: str = ""
    opened: tuple[str, ...] = ()
    """The protected files that this task may change: those of `configures`, and those that a person has allowed."""
    configures: tuple[str, ...] = ()
    """The configuration of runners and checkers that the plan has opened, as paths and patterns."""
    allowed: tuple[str, ...] = ()
    """The loosened gates that a person has allowed."""
    commit: str | None = None
    unnoticed: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    outgrew_its_kind: bool = False
    """True if the last change was refused because the task's kind does not cover the files that it touched."""
    no_red: str = ""
    """The task's kind, if no test was seen to fail without the change."""
    filter: str = ""

    @property
    def patches(self) -> tuple[str, str, str]:
        return self.tests, self.recorded, self.implementation

    @property
    def is_split(self) -> bool:
        return bool(self.subtasks) and not self.commit

    @property
    def is_drop(self) -> bool:
        return self.kind == "revert"

    @property
    def is_amendable(self) -> bool:
        """True if it has landed work of its own, which can be revised or dropped."""
        return bool(self.commit and not (self.merge or self.is_drop))

    def with_tests(self, patch: str) -> dict[str, Any]:
        """The output of a step that has written tests."""
        drafts = dict.fromkeys(filter(None, (*self.drafts, self.tests, self.recorded, patch)))
        return {"tests": patch, "drafts": list(drafts)}
