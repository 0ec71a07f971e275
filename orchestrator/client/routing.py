"""A workflow's routing, for programs that keep their own state. It reads the routes that the engine follows."""

from pathlib import Path

from orchestrator.core.errors import InvalidState, SessionComplete
from orchestrator.core.frozen import Frozen
from orchestrator.core.workflow.model import ESCALATE, Workflow
from orchestrator.runs.request import find_workflow
from orchestrator.workflows import RESERVED, escalation_steps


class Result(Frozen):
    status: str
    """`ok`, `error`, or another outcome of the step."""


class Interaction(Frozen):
    step: str
    result: Result | None = None


def steps(workflow: str | Workflow = "component") -> list[str]:
    """The workflow's own steps, in order; those of escalation are common to all and are left out."""
    return [name for name in _find(workflow).steps if name not in escalation_steps()]


def get_next_interaction(interaction: Interaction | None = None, workflow: str | Workflow = "component") -> str:
    """The name of the next step. Limits are not applied, as only a session has the counters."""
    found = _find(workflow)
    if interaction is None:
        return found.start
    status = interaction.result.status if interaction.result else "pending"
    step = found.step(interaction.step)
    outcome = next((name for name in ("success", "pass", "approved") if name in step.on), "success")
    target = found.route(interaction.step, outcome if status == "ok" else status).to
    target = found.escalation.to if target == ESCALATE else target
    if target in found.steps:
        return target
    if status == "pending":
        raise InvalidState(f"The step {interaction.step} has no result yet.")
    raise SessionComplete(f"The session is complete: after {interaction.step} it is {target}.")


def _find(workflow: str | Workflow) -> Workflow:
    return (
        workflow
        if isinstance(workflow, Workflow)
        else find_workflow(workflow, None if workflow in RESERVED else Path())[0]
    )
