"""Proposals that an agent makes to a person in the middle of a step."""

import posixpath
from collections.abc import Sequence

from orchestrator.core.endings import Snooze
from orchestrator.core.proposals import LOOSEN, OPEN_FILE, OrchestratorProposal, ProposalDecision
from orchestrator.core.text import clip
from orchestrator.core.tool import ToolCall
from orchestrator.core.work import Decided, GuardBlock
from workers.agent.conversation import ToolResult
from workers.agent.hidden_source_filter import HiddenTestFilter
from workers.agent.tools import AskToChange
from workers.ecosystems.manifests import is_manifest
from workers.step.context import Interrupted, StepContext


def answer_to(step: StepContext, id: str) -> Decided | None:
    """The person's answer to the proposal with this id, if it has come."""
    visit = step.attempt.visit
    return visit.answer if visit.asked == id else None


def propose(step: StepContext, id: str, proposal: OrchestratorProposal) -> Decided:
    """Returns a proposal's answer, or interrupts the step to wait for one.

    The worker is free meanwhile. The step then runs again, and the same id gets the answer.
    """
    if decided := answer_to(step, id):
        return decided
    raise Interrupted(Snooze(why="person", reason=proposal.reasoning, question=(id, proposal)))


def allow_loosening(step: StepContext, loosened: Sequence[str]) -> Decided:
    """A person's answer to whether the change may loosen these gates."""
    proposal = OrchestratorProposal(
        reasoning="The change has passed its review, but it loosens what the project checks:"
        + clip("".join(f"\n- {each}" for each in loosened), 8000),
        recommended_action={"action": LOOSEN},
        alternatives=({"action": "reject, and the coder takes that back"},),
        context_summary=step.spec.title,
    )
    return propose(step, LOOSEN, proposal)


def ask_to_change(step: StepContext, call: ToolCall, asked: AskToChange, hide_tests: HiddenTestFilter) -> ToolResult:
    """Carries out the tool with which a coder asks to change a protected file."""
    path, guard, agent = posixpath.normpath(asked.path), step.workspaces.guard, step.definition.agent
    outside = path.partition("/")[0] in ("", ".", "..") or not path.isprintable()
    if outside or not guard.can_open(path) or guard.is_test(path) or posixpath.basename(path) == "conftest.py":
        block = GuardBlock(agent=agent, action="open", path=path, reason="nobody can open it to an agent")
        return ToolResult(f"Refused: {path}: {block.reason}.", True, {"guard_blocks": [block.model_dump()]})
    if guard.is_open("code", path) and not answer_to(step, call.id):
        return ToolResult(f"{path} is open to you already.")
    if not (path in step.work.opened or is_manifest(path) or step.workspaces.refusal("code", path, b"", b"")):
        return ToolResult(f"{path} is not protected, so there is nothing to ask for.", error=True)
    proposal = OrchestratorProposal(
        reasoning=f"The {agent} asks to change {path}, which is protected: {clip(asked.reason, 4000)}",
        recommended_action={"action": OPEN_FILE, "path": path},
        alternatives=({"action": "reject, and it goes on without that change"},),
        context_summary=step.spec.title,
    )
    decided = propose(step, call.id, proposal)
    refused = decided.decision == ProposalDecision.REJECTED
    said = f"{path} stays protected. Do the task without changing it." if refused else f"You may now change {path}."
    return ToolResult(f"{said} {hide_tests(decided.reason)}".strip(), refused, {"decided": decided.model_dump()})
