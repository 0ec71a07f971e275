"""The step `verify`: a task's trial in the merge queue. It runs the whole suite on the tree that would land."""

from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import Evidence, may_land, predict, shortfalls
from orchestrator.core.run_data import RunData, Trial, Verified
from orchestrator.core.tasklist import TaskKey
from orchestrator.core.text import plural
from orchestrator.core.work import Work
from workers.proof.baseline import measured
from workers.proof.feedback import evidence_output, not_green, tests_rejected
from workers.proof.green import Green, Queued, prove
from workers.proof.rebase import rebase
from workers.proof.red import BadTests
from workers.proof.red_in_suite import with_red_in_suite
from workers.step.context import StepContext, verdict
from workers.workspace.workspace import SetupFailed

_MOVED_ON = "The branch has moved on, and your change was tested with its new commits. "


def perform(step: StepContext) -> Verdict:
    call = step.attempt.visit.call
    if call is None:
        # A run of format 2 has this as a step of its own. `build` comes next, and puts the task in the queue.
        return verdict("success")
    trial = Trial.model_validate(call.data)
    base, queued = _stack(step, trial)
    found = Verified(tip=trial.tip, base_tree=step.digest(base), predicted=base != trial.tip)
    try:
        found = _try(step, found, base, queued)
    except SetupFailed:
        if not found.predicted:
            raise
        found = found.but(base_tree="")
    where = f"behind {plural(len(trial.ahead), 'other task')}" if trial.ahead else "on the tip"
    passed = found.base_tree and not found.refusal
    note = f"The whole suite is green {where}." if passed else f"It cannot land {where}."
    return RunData(verified=found).verdict("success" if passed else "failed", note)


def _stack(step: StepContext, trial: Trial) -> tuple[str, Queued]:
    """The tip with the changes ahead as commits of this worker's, and what to expect there."""
    clone, base, ticks = step.clone, trial.tip, list[TaskKey]()
    expected = measured(step, step.workspaces_at(base))
    for change in trial.ahead:
        clone.fetch(change.base)
        # One that conflicts fails its own trial, and will not land.
        if tree := clone.merge(change.base, base, step.tree(*change.patches, base=change.base)):
            base = clone.commit(tree, [base], f"Ahead of {step.session.id} in the merge queue")
            clone.keep(base)
            evidence = Evidence.model_validate_json(step.get(change.evidence))
            expected = expected.but(outcomes=predict(expected.outcomes, evidence))
            ticks += change.ticks
    return base, Queued(trial.tip, expected, ticks)


def _try(step: StepContext, found: Verified, base: str, queued: Queued) -> Verified:
    work = step.work
    reviewed = Evidence.model_validate_json(step.get(work.evidence))
    if reviewed.base_tree == found.base_tree and not reviewed.put_off_by:
        return found.but(work={"evidence": work.evidence}, predicted=False)
    moved = rebase(step, work, base)
    if moved.outcome != "success":
        return found.but(refusal=moved)
    rebased = Work.model_validate(step.session.data | moved.output)
    # They are the same tests, so they keep their red.
    rebased = rebased.but(red=work.red.but(tests=rebased.tests) if work.red and work.red.tests == work.tests else None)
    green = prove(step, step.workspaces_at(base), rebased, queued, reviewed.passed_alone)
    try:
        green = with_red_in_suite(step, work, green) if reviewed.put_off_by else green
    except BadTests as rejected:
        answer = tests_rejected(work, str(rejected))
        return found.but(refusal=_as_green(answer.but(output=moved.output | answer.output), reviewed))
    evidence = green.evidence.but(unnoticed=reviewed.unnoticed, untried_hunks=reviewed.untried_hunks)
    accepted = evidence.but(change=reviewed.change)
    if not shortfalls(evidence) and may_land(accepted, evidence.tree, work.reviews, step.spec.workflow.reviewers):
        return found.but(work=moved.output | evidence_output(step, accepted))
    kept = moved.output | evidence_output(step, evidence)
    return found.but(work=kept, refusal=_refusal(step, rebased, green, reviewed, kept))


def _refusal(step: StepContext, work: Work, green: Green, reviewed: Evidence, output: dict[str, object]) -> Verdict:
    """The task's answer. If its `green` step left the whole suite to this run, the answer takes that step's routes."""
    kept = output | {"red": green.evidence.red, "reviews": {}}
    preface = _MOVED_ON if reviewed.base_tree != green.evidence.base_tree else ""
    if not reviewed.put_off_by:
        return not_green(step, work, green, kept, preface).but(outcome="conflict")
    if not shortfalls(green.evidence):
        note = "The whole suite is green, and shows something that the review has yet to agree to."
        return verdict("unreviewed", note, **kept).but(routed_as=(reviewed.put_off_by, "success"))
    return _as_green(not_green(step, work, green, kept, preface), reviewed)


def _as_green(answer: Verdict, reviewed: Evidence) -> Verdict:
    return answer.but(outcome="not-green", routed_as=(reviewed.put_off_by, answer.outcome))
