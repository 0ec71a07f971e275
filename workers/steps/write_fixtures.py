"""The step `write-fixtures`: the test-maker looks at the fixtures that exist, and writes those that are missing."""

from orchestrator.core.endings import Verdict
from orchestrator.core.text import clip, one_line
from workers.agent import briefing, tools
from workers.agent.file_tree import describe_files
from workers.agent.loop import Agent, run_agent
from workers.agent.toolbox import Toolbox
from workers.proof.changed_tests import test_changes
from workers.step.context import StepContext, verdict


class Fixtures(tools.Finish):
    """End the step. In `summary`, name the fixtures that the tests should use, old and new, and where they are."""


def perform(step: StepContext) -> Verdict:
    factory, clone = step.workspaces, step.clone

    def brief() -> str:
        return briefing.brief(
            step, "fixture-maker", files=describe_files(filter(factory.guard.is_test, clone.files(factory.base)))
        )

    def objection(_: Fixtures) -> str | None:
        touched = test_changes(clone, factory.base, clone.tree(factory.base, toolbox.patch), {}).touched
        return (
            f"Only add what is missing. Put back the lines of {', '.join(touched)} that you changed."
            if touched
            else None
        )

    toolbox = Toolbox(step.definition.agent, factory, factory.base, step.get(step.work.tests), "tests")
    offered = (*tools.READING, *tools.WRITING, tools.Run)
    outcome = run_agent(step, Agent("fixture-maker", offered, [Fixtures], brief, objection=objection), toolbox)
    if outcome.ending is None:
        return verdict("error", outcome.failure, guard_blocks=outcome.guard_blocks)
    summary = clip(outcome.ending.summary, 4000)
    kept = step.work.with_tests(step.put(toolbox.patch)) | {"guard_blocks": outcome.guard_blocks}
    return verdict("success", one_line(summary), fixtures=summary, **kept)
