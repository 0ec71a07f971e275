"""What `greenloop submit` can tell of a job's input at once, in the words of the command line."""

from collections.abc import Mapping
from pathlib import Path

from orchestrator.core.errors import InputError
from orchestrator.core.jobs import Job, key_name
from orchestrator.runs.components import check_committed_design
from orchestrator.runs.request import find_checkout, find_workflow
from orchestrator.store import sessions
from orchestrator.store.connection import Store


def check_input(store: Store, repo: str, workflow: str, input: Mapping[str, str], key: str | None) -> None:
    found = find_workflow(workflow, Path(repo))[0]
    reads_design = bool(found.doing("read-design"))
    if found.needs_repository and not (input.get("task") or input.get("design")):
        example = "design=docs/design/cart.md" if reads_design else 'task="Add slugify"'
        raise InputError(f"Say what is to be done, as in: --input {example}")
    # A key that is taken gives its session, whatever has become of the design since.
    name = key_name(Job().but(key=key))
    if name and sessions.owner(store, name):
        return
    if reads_design and "design" in input and (checkout := find_checkout(repo)):
        check_committed_design(checkout, input["design"])
