"""The step `agent`: runs an agent that the user defines by a prompt, its tools, and what it may write."""

from functools import cache
from typing import Any, Literal

from pydantic import Field, create_model

from orchestrator.core.endings import Verdict
from orchestrator.core.text import clip, one_line
from orchestrator.core.workflow.actions import TESTER
from orchestrator.core.workflow.model import OTHERWISE
from workers.agent import briefing, tools
from workers.agent.loop import Agent, run_agent
from workers.agent.toolbox import Toolbox
from workers.step.context import StepContext, verdict
from workers.step.writable import writable_part


def perform(step: StepContext) -> Verdict:
    definition, work = step.definition, step.work
    part = writable_part(step)
    outcomes = tuple(name for name in definition.on if name != OTHERWISE)
    outcomes += tuple(name for name in ("success", "error") if OTHERWISE in definition.on and name not in outcomes)
    if definition.writes != "nothing" and "success" in outcomes:
        default: Any = "success"
    else:
        # One that only judges must say how, so that saying nothing is never taken for a pass.
        default = outcomes[0] if len(outcomes) == 1 else ...

    def run_tests(id: str, patch: bytes, filter: str) -> Verdict:
        return step.call(id, TESTER, "run-tests", filter=filter, **part.output(step, patch))

    def brief() -> str:
        return briefing.brief(step, "agent", inputs=step.spec.input, **briefing.diffs(step))

    toolbox = Toolbox(definition.agent, step.workspaces, part.tree, part.patch, definition.writes, run_tests=run_tests)
    writing = (*tools.WRITING, tools.Run, tools.RunTests) if definition.writes != "nothing" else ()
    outcome = run_agent(step, Agent("agent", (*tools.READING, *writing), [_report(outcomes, default)], brief), toolbox)
    kept: dict[str, Any] = {
        "base": step.workspaces.base,
        "guard_blocks": outcome.guard_blocks,
        **part.output(step, toolbox.patch),
    }
    said = clip(outcome.ending.summary, 8000) if outcome.ending else outcome.failure
    ended = outcome.ending.model_dump()["outcome"] if outcome.ending else "error"
    if ended == "success":
        answered = [each if each.answer else each.but(answer=said) for each in work.disputes]
        kept |= {"summary": said} if definition.writes == "code" else {}
        kept |= {"rejection": "", "disputes": answered} if definition.writes == "tests" else {}
        return verdict(ended, one_line(said), findings=work.findings | {step.name: said}, **kept)
    return verdict(ended, one_line(said), feedback=[*work.feedback, f"The step {step.name} said: {said}"], **kept)


@cache
def _report(outcomes: tuple[str, ...], default: Any) -> type[tools.Finish]:
    """The agent's `finish` tool, with which it picks one of the step's outcomes."""
    choice: Any = Literal[outcomes]
    return create_model("Report", __base__=tools.Finish, outcome=(choice, Field(default, description="How it ended.")))
