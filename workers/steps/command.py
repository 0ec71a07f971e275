"""The step `command`: runs a command of the user's own, in the sandbox, on the work so far."""

import re

from orchestrator.core.endings import Verdict
from orchestrator.core.text import one_line
from workers.ecosystems.reports import plain
from workers.proof.suite import with_services
from workers.step.context import StepContext, verdict
from workers.step.writable import writable_part
from workers.workspace.workspace import SetupFailed

LONGEST_VALUE = 20_000


def perform(step: StepContext) -> Verdict:
    definition, tests, part = step.definition, step.context.settings.tests, writable_part(step)
    # Texts go in as variables, and so never as part of the command.
    texts = {"TASK": step.spec.title} | {f"INPUT_{name.upper()}": str(value) for name, value in step.spec.input.items()}
    env = {
        "GREENLOOP_" + re.sub(r"[^A-Z0-9]", "_", name): text.replace("\0", "")[:LONGEST_VALUE]
        for name, text in texts.items()
    }
    with step.workspaces.workspace(blind=step.hides_tests()) as workspace:
        workspace.check_out(part.tree, part.patch)
        try:
            workspace.set_up()
        except SetupFailed as failed:
            return _error(step, "could not be set up", failed.output)
        finished = workspace.run(with_services(tests.services, definition.command), tests.timeout, env)
        if finished.status or finished.ended:
            how = f"was ended ({finished.ended})" if finished.ended else f"failed with status {finished.status}"
            return _error(step, how, finished.output)
        patch, refused = workspace.collect(definition.writes) if part.name else (b"", {})
    note = "".join(f" Undone: {path}: {reason}." for path, reason in refused.items())
    return verdict(
        "success",
        one_line(f"`{definition.command}` passed.{note}"),
        base=step.workspaces.base,
        **part.output(step, patch),
    )


def _error(step: StepContext, how: str, output: str) -> Verdict:
    told = f"`{step.definition.command}` {how}:\n{plain(output, 6000)}"
    return verdict("error", one_line(told), feedback=[*step.work.feedback, told])
