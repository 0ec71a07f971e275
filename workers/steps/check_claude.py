"""The step `check-claude`: finds out whether a worker of Claude Code's own queue could run it."""

from orchestrator.core.endings import Verdict
from orchestrator.core.errors import InputError
from workers.claude.program import find_program
from workers.step.context import StepContext, verdict


def perform(step: StepContext) -> Verdict:
    try:
        find_program(step.context.settings)
    except InputError as obstacle:
        return verdict("success", obstacle=str(obstacle))
    return verdict("success")
