"""The step `verify`: tests a task's change again on the tip, when the branch has moved since its evidence was taken."""

from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import Evidence, shortfalls
from orchestrator.core.run_data import RunData, Verified
from orchestrator.core.text import one_line
from orchestrator.core.work import Work
from workers.proof.green import prove
from workers.proof.rebase import rebase
from workers.step.context import StepContext, verdict


def perform(step: StepContext) -> Verdict:
    run_state, tip = step.session.board, step.session.run_data.tip
    assert run_state and run_state.serving and run_state.serving.request
    data = run_state.serving.request.data
    work, factory = Work.model_validate(data), step.workspaces_at(tip)
    moved = rebase(step, work, tip)

    def refuse(answer: Verdict) -> Verdict:
        return RunData(verified=Verified(tip=tip, refusal=answer)).verdict("success", answer.note)

    if moved.outcome != "success":
        return refuse(moved)
    reviewed = Evidence.model_validate_json(step.get(work.evidence))
    if step.digest(step.tree(*work.patches, base=work.base)) != reviewed.tree:
        return refuse(verdict("error", "The change has been altered since its tests were run."))
    rebased = Work.model_validate(data | moved.output)
    # They are the same tests, so they keep their red.
    red = work.red.but(tests=rebased.tests) if work.red and work.red.tests == work.tests else None
    evidence = prove(step, factory, rebased.but(red=red)).evidence
    if objections := " ".join(shortfalls(evidence)):
        told = f"The branch has moved on, and with its new commits your change is not green. {objections}"
        return refuse(verdict("conflict", one_line(told, 300), **moved.output | {"feedback": [*work.feedback, told]}))
    evidence = evidence.but(change=reviewed.change, unnoticed=reviewed.unnoticed, untried_hunks=reviewed.untried_hunks)
    proven = moved.output | {"evidence": step.put(evidence.model_dump_json().encode(), "evidence")}
    return RunData(verified=Verified(tip=tip, work=proven)).verdict("success", "Green on the new tip.")
