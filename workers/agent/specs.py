"""Collects the specification files that lie beside a task list, for the agents' prompts."""

import json

from orchestrator.core.tasklist.specs import may_be_spec, specs_among
from workers.step.context import StepContext

QUOTED = 30_000


def gather(step: StepContext, tip: str) -> str:
    """Stores the specifications as one blob, and returns its id. Uncommitted versions take the place of the tip's."""
    assert step.session.board
    if (list_path := step.spec.list_path) is None:
        return ""
    files, sent = step.clone.files(tip), step.session.board.orders.specs
    named = [path for path, (mode, _) in files.items() if may_be_spec(list_path, path) and mode.startswith("100")]
    committed = {path: each.decode("utf-8-sig", "replace") for path, each in step.clone.read(tip, named).items()}
    room, found = QUOTED, []
    for path, text in specs_among(list_path, committed | sent).items():
        quoted = len(text) <= room
        room -= len(text) if quoted else 0
        found.append(
            {"path": path, "text": text if quoted or path in sent else "", "quoted": quoted, "sent": path in sent}
        )
    return step.put(json.dumps(found).encode()) if found else ""


def of(step: StepContext) -> list[dict[str, str]]:
    """The specifications that this step's agent may see. One that lies among the tests is hidden with them."""
    found = json.loads(step.get(step.context.specs) or "[]")
    return [each for each in found if not (step.hides_tests() and step.workspaces.guard.is_test(each["path"]))]


def unwritten(step: StepContext) -> dict[str, str]:
    """The text of each uncommitted specification by its path, as no workspace holds those."""
    return {each["path"]: each["text"] for each in of(step) if each["sent"]}
