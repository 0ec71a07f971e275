"""The part of a task's work that a user's step may change."""

from dataclasses import dataclass
from typing import Any

from workers.step.context import StepContext


@dataclass(frozen=True)
class WritablePart:
    """A patch that a step may change, the tree that it applies to, and the field of `Work` that holds it."""

    tree: str
    """The base, with all the rest of the work."""
    patch: bytes = b""
    name: str | None = None

    def output(self, step: StepContext, patch: bytes) -> dict[str, Any]:
        if self.name == "tests":
            return step.work.with_tests(step.put(patch))
        return {self.name: step.put(patch)} if self.name else {}


def writable_part(step: StepContext) -> WritablePart:
    work = step.work
    match step.definition.writes:
        case "tests":
            return WritablePart(step.tree(work.implementation), step.get(work.tests), "tests")
        case "code":
            return WritablePart(
                step.tree(work.tests, work.recorded), step.get(work.implementation or work.stubs), "implementation"
            )
    return WritablePart(step.tree(*work.patches))
