"""The step `diagnose`: the diagnostician says why a task keeps failing, and proposes a fix."""

from typing import Literal

from pydantic import Field

from orchestrator.core.endings import Verdict
from orchestrator.core.proposals import AutonomyLevel, OrchestratorProposal
from orchestrator.core.settings import FILE
from orchestrator.core.suites import overall
from orchestrator.core.text import clip, one_line
from workers.agent import briefing, tools
from workers.agent.loop import Agent, run_agent
from workers.agent.toolbox import Toolbox
from workers.step.context import StepContext, verdict


class Diagnosis(tools.Finish):
    """End the step with your diagnosis."""

    summary: str = Field("", description="What fails, and why.")
    cause: Literal["rules", "test", "code"]
    fix: str
    setting: str = Field("", description=f"For a rules problem that a setting of {FILE} cures: which, and its value.")


def perform(step: StepContext) -> Verdict:
    factory, settings = step.workspaces, overall(step.workspaces.settings)

    def brief() -> str:
        log = step.clone.git("log", "-10", "--format=%h %s", factory.base).decode(errors="replace")
        shown = settings.model_dump_json(exclude={"env", "detected"}, exclude_none=True)
        return briefing.brief(
            step, "diagnostician", note=step.session.note, log=log, settings=shown, **briefing.diffs(step)
        )

    toolbox = Toolbox(step.definition.agent, factory, step.tree(*step.work.patches))
    outcome = run_agent(step, Agent("diagnostician", (*tools.READING, tools.Run), [Diagnosis], brief), toolbox)
    if (found := outcome.ending) is None:
        return verdict("error", f"{step.session.note} {outcome.failure}")
    rules = found.cause == "rules"
    action = {"cause": found.cause, "fix": clip(found.fix, 8000)}
    if setting := found.setting.strip() if rules else "":
        action["setting"] = setting
    diagnosis = f"A {found.cause} problem: {clip(found.summary, 4000)}"
    proposal = OrchestratorProposal(
        reasoning=diagnosis,
        recommended_action=dict(action),
        alternatives=({"action": "reject, to mark the task as stuck"},),
        context_summary=step.session.note,
        level=AutonomyLevel.COLLABORATIVE if rules else AutonomyLevel.AUTONOMOUS,
        reject_unattended=rules,
    )
    whole = "\n".join([diagnosis, f"Fix: {action['fix']}", *([f"Setting to change: {setting}"] if setting else [])])
    note = one_line(diagnosis) + (f" Setting to change: {one_line(setting)}." if setting else "")
    return verdict("success", note, proposal=proposal, diagnosis=whole)
