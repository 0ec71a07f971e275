"""The step `read-design`: takes the purpose, public API, dependencies and test assertions from a component's design."""

import posixpath

from pydantic import Field

from orchestrator.core.endings import Verdict
from orchestrator.core.errors import InputError
from orchestrator.core.tasklist.designs import check_design
from orchestrator.core.text import clip, one_line
from orchestrator.core.validation import decode
from workers.agent import briefing, tools
from workers.agent.loop import Agent, run_agent
from workers.agent.toolbox import Toolbox
from workers.step.context import StepContext, verdict


class Reading(tools.Finish):
    """End the step with what the design asks for."""

    summary: str = Field("", description="The component's purpose in one sentence, then how it fits this repository.")
    subject: str = Field("", description='A subject for the commit, such as "Add a rate limiter for API clients".')
    public_api: list[str] = []
    dependencies: list[str] = []
    test_assertions: list[str] = []


def perform(step: StepContext) -> Verdict:
    document = _document(step)
    toolbox = Toolbox(step.definition.agent, step.workspaces, step.workspaces.base)
    agent = Agent(
        "design-reader", tools.READING, [Reading], lambda: briefing.brief(step, "design-reader", document=document)
    )
    outcome = run_agent(step, agent, toolbox)
    if (read := outcome.ending) is None:
        return verdict("error", outcome.failure)
    lists = {"Public API": read.public_api, "Dependencies": read.dependencies, "Test assertions": read.test_assertions}
    parts = [f"{title}:" + "".join(f"\n- {item}" for item in items) for title, items in lists.items() if items]
    design = clip("\n\n".join([read.summary, *parts]), 30_000)
    design += f"\n\nThe design itself is in {step.spec.input['design']}." if document else ""
    return verdict("success", one_line(read.summary), design=design, subject=one_line(read.subject, 72))


def _document(step: StepContext) -> str:
    """The design that a job names by its path in the repository.

    It is empty for `greenloop component`, which sends it with the task.
    """
    path = step.spec.input.get("design")
    if path is None:
        return ""
    path = posixpath.normpath(str(path))
    content = step.clone.read(step.workspaces.base, [path]).get(path)
    if content is None:
        raise InputError(f"There is no design at {path} in the repository. Commit it first.")
    text = decode(path, content)
    check_design(path, text)
    return text
