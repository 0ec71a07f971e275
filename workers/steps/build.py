"""The step `build`, the first half of landing: builds the commit that a task asks for, and changes nothing of the
user's.
"""

import re

from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import Evidence, may_land
from orchestrator.core.run_data import RunData
from orchestrator.core.session import Serving
from orchestrator.core.tasklist import Mark, subtask_texts, trailers
from orchestrator.core.text import one_line
from orchestrator.core.work import Work
from workers.landing.branch import RunBranch, sanitize_message
from workers.proof.finalize import proposed_message
from workers.proof.rebase import rebase
from workers.proof.summary import proof
from workers.step.context import StepContext, verdict
from workers.step.secrets import Secrets


def perform(step: StepContext) -> Verdict:
    assert step.session.board and step.session.board.serving
    serving, branch = step.session.board.serving, RunBranch.of(step)
    key, state = serving.task, branch.tasks.state_of(serving.task)
    if serving.request is None:
        return _mark(step, branch, Mark(kind="stuck", key=key) if state == "open" else None, verdict("marked"))
    work = Work.model_validate(serving.request.data)
    # An earlier attempt may have moved the branch and died before it could say so.
    for marked in branch.marked:
        if marked.session == serving.session:
            return RunData(
                answer=verdict("success", commit=marked.commit), tip=branch.tip, landed=marked.commit
            ).verdict("answered")
        if marked.mark == Mark(kind="done", key=key) and state == "done":
            return _answer(branch, verdict("gone", "Another session has done it."))
    if serving.request.action == "land":
        return _land(step, branch, serving, work)
    if serving.request.action == "split":
        is_leaf = any(task.key == key for task in branch.tasks.open)
        split = Mark(kind="split", key=key, subtasks=subtask_texts(branch.tasks, work.subtasks)) if is_leaf else None
        return _mark(step, branch, split, verdict("success", "The subtasks are in the list."))
    moved = rebase(step, work, branch.tip)
    details = next((task.details for task in branch.tasks.tasks if task.key == key), work.details)
    return _mark(
        step,
        branch,
        Mark(kind="open", key=key) if state == "stuck" else None,
        verdict("success", "It starts afresh.", details=details, **moved.output),
    )


def _land(step: StepContext, branch: RunBranch, serving: Serving, work: Work) -> Verdict:
    assert serving.request
    if not work.evidence:
        return _answer(branch, verdict("error", "There is no evidence: the suite has not been run on this change."))
    evidence = Evidence.model_validate_json(step.get(work.evidence))
    if evidence.base_tree != step.digest(branch.tip):
        verified = step.session.run_data.verified
        if not verified or verified.tip != branch.tip:
            return RunData(tip=branch.tip).verdict("untested")
        if verified.refusal:
            return _answer(branch, verified.refusal)
        assert verified.work
        work = Work.model_validate(serving.request.data | verified.work)
        evidence = Evidence.model_validate_json(step.get(work.evidence))
    tree = step.tree(*work.patches, base=branch.tip)
    judgement = may_land(evidence, step.digest(tree), work.reviews, serving.request.reviewers)
    if not judgement:
        objections = " ".join(judgement.objections)
        return _answer(branch, verdict("error", objections, feedback=[*work.feedback, objections]))
    # A value may have become a secret since the evidence was taken. The last gate would stop the whole run for it.
    secrets = step.secrets
    if found := " ".join(secrets.in_change([branch.tip], tree)):
        told = f"{found} greenloop commits no secret, so take it out."
        return _answer(branch, verdict("error", told, feedback=[*work.feedback, told]))
    mark = Mark(kind="done", key=serving.task, also=tuple(task.key for task in work.joined))
    built = branch.build(tree, _message(serving, work, evidence, mark, secrets), mark)
    answer = verdict("success", f"Landed as {built.commit[:10]}.", commit=built.commit, proof=proof(evidence))
    return RunData(built=built.but(landed=built.commit), answer=answer).verdict("built")


def _mark(step: StepContext, branch: RunBranch, mark: Mark | None, answer: Verdict) -> Verdict:
    if mark is None:
        return _answer(branch, answer)
    if step.spec.list_path is None:
        return RunData(answer=answer, tip=branch.tip, marks=(*step.session.run_data.marks, mark)).verdict("answered")
    verb = {"split": "Split", "stuck": "Mark as stuck", "open": "Reopen"}[mark.kind]
    message = f"{one_line(f'{verb}: {mark.key.text}', 72)}\n\n{trailers.write(mark, None)}"
    return RunData(built=branch.build(branch.tip, message, mark), answer=answer).verdict("built")


def _answer(branch: RunBranch, answer: Verdict) -> Verdict:
    return RunData(answer=answer, tip=branch.tip).verdict("answered")


def _message(serving: Serving, work: Work, evidence: Evidence, mark: Mark, secrets: Secrets) -> str:
    words = work.message or proposed_message(work, serving.task.text)
    # Git reads trailers from the last paragraph only, so those that a hook has added go there.
    added = re.search(r"\n\n(?:[\w-]+: .*\n?)+\Z", work.message)
    body = f"{words[: added.start() if added else None]}\n\n{proof(evidence)}\n\n{added[0].strip() if added else ''}"
    return secrets.redact(sanitize_message(body)) + "\n" * bool(added) + trailers.write(mark, serving.session)
