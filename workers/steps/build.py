"""The step `build`, the first half of landing: builds the commit that a task asks for, and changes nothing of the
user's.
"""

import re
from contextlib import suppress

from orchestrator.core import tasklist
from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import Evidence, Judgement, Outcomes, failing, may_land, shortfalls
from orchestrator.core.run_data import Change, RunData, Verified
from orchestrator.core.session import Serving, TaskRequest
from orchestrator.core.tasklist import Mark, subtask_texts, trailers
from orchestrator.core.text import one_line
from orchestrator.core.work import Work
from orchestrator.forge.github import closing_nothing
from workers.landing.branch import RunBranch, sanitize_message
from workers.proof.finalize import proposed_message
from workers.proof.rebase import rebase
from workers.proof.summary import proof
from workers.step.context import StepContext, verdict


def perform(step: StepContext) -> Verdict:
    assert step.session.board and step.session.board.serving
    serving, branch = step.session.board.serving, RunBranch.of(step)
    key, state = serving.task, branch.state_of(serving.task)
    if serving.request is None:
        return _mark(step, branch, Mark(kind="stuck", key=key) if state == "open" else None, verdict("marked"))
    work = Work.model_validate(serving.request.data)
    # An earlier attempt may have moved the branch and died before it could say so.
    for marked in branch.marked:
        if marked.session == serving.session:
            found = RunData(answer=verdict("success", commit=marked.commit), tip=branch.tip)
            return (found if work.merge else found.but(landed=marked.commit)).verdict("answered")
        if marked.mark == Mark(kind="done", key=key) and state == "done":
            return _answer(branch, verdict("gone", "Another session has done it."))
    if serving.request.action == "land":
        return _land(step, branch, serving, work)
    if serving.request.action == "split":
        is_leaf = any(task.key == key for task in branch.tasks.open)
        parts = [*map(closing_nothing, work.subtasks)] if step.session.board.orders.footers else work.subtasks
        split = Mark(kind="split", key=key, subtasks=subtask_texts(branch.tasks, parts)) if is_leaf else None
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
    assert step.session.board
    queue, reviewers = step.session.board.queue, serving.request.reviewers
    is_first = not queue or queue[0].session == serving.session
    onto = work.base if work.merge else branch.tip
    if work.merge:
        if work.merge.onto != branch.tip:
            return _answer(branch, verdict("conflict", "The branch has moved on since the merge was set out."))
        step.fetch_merge(work)
    elif evidence.put_off_by or evidence.base_tree != step.digest(branch.tip) or not is_first:
        base = work.base or branch.tip
        step.clone.fetch(base)
        # A trial is spent only on a change that lacks nothing else.
        own_tree = step.digest(step.tree(*work.patches, base=base))
        if not (judgement := may_land(evidence.but(put_off_by=""), own_tree, work.reviews, reviewers)):
            return _refuse(branch, work, judgement)
        verified = _trial_on(step, branch.tip, serving.request) if is_first else None
        if verified is None:
            ticks = (serving.task, *(task.key for task in work.joined))
            change = Change(base=base, patches=work.patches, evidence=work.evidence, ticks=ticks)
            return RunData(queued=change, tip=branch.tip).verdict("answered")
        # The trial's base was a commit of the tester's own, with the same files.
        if verified.refusal:
            return _answer(branch, verified.refusal.but(output=verified.refusal.output | {"base": branch.tip}))
        assert verified.work
        work = Work.model_validate(serving.request.data | verified.work)
        evidence = Evidence.model_validate_json(step.get(work.evidence))
    tree = step.tree(*work.patches, base=onto)
    if not (judgement := may_land(evidence, step.digest(tree), work.reviews, reviewers)):
        return _refuse(branch, work, judgement)
    # A value may have become a secret since the evidence was taken. The last gate would stop the whole run for it.
    secrets = step.secrets
    if found := " ".join(secrets.in_change([onto], tree)):
        told = f"{found} greenloop commits no secret, so take it out."
        return _answer(branch, verdict("error", told, feedback=[*work.feedback, told]))
    mark = work.mark or Mark(kind="done", key=serving.task, also=tuple(task.key for task in work.joined))
    theirs = work.merge.theirs if work.merge and work.merge.ours == branch.tip else None
    built = branch.build(tree, _message(branch, serving, work, evidence, mark), mark, theirs)
    output = {"commit": built.commit, "proof": proof(evidence), "flaky": evidence.flaky, "evidence": work.evidence}
    answer = verdict("success", f"Landed as {built.commit[:10]}.", **output)
    failed = tuple(id for id in failing(evidence.green) if id not in evidence.offline)
    excused = tuple(id for id in step.session.run_data.excused if id not in evidence.mends)
    data = RunData(built=built, answer=answer, last_evidence=work.evidence, failing=failed, excused=excused)
    return data.verdict("merged") if work.merge else data.but(built=built.but(landed=built.commit)).verdict("built")


def _trial_on(step: StepContext, tip: str, request: TaskRequest) -> Verified | None:
    """The result of the task's trial, if that holds for the tip as it is.

    A trial behind other tasks was compared with the results that they were expected to have. It is judged again here,
    by those that they had.
    """
    result = request.returned and request.returned[1].output.get("verified")
    if not result or (verified := Verified.model_validate(result)).base_tree != step.digest(tip):
        return None
    if not (verified.predicted and verified.work):
        return verified
    evidence, actual = Evidence.model_validate_json(step.get(verified.work["evidence"])), _results_on(step, tip)
    if actual == evidence.baseline:
        return verified
    if actual is None or verified.refusal or shortfalls(evidence := evidence.but(baseline=actual)):
        return None
    return verified.but(work=verified.work | {"evidence": step.put(evidence.model_dump_json().encode())})


def _results_on(step: StepContext, tip: str) -> Outcomes | None:
    """The results of the suite on the tip, if that is the tree of the last task to land."""
    # The task that landed last may have expired, with its blobs.
    with suppress(LookupError):
        if stored := step.get(step.session.run_data.last_evidence):
            last = Evidence.model_validate_json(stored)
            return last.green if last.tree == step.digest(tip) and last.excuses_hold else None
    return None


def _refuse(branch: RunBranch, work: Work, judgement: Judgement) -> Verdict:
    objections = " ".join(judgement.objections)
    return _answer(branch, verdict("error", objections, feedback=[*work.feedback, objections]))


def _mark(step: StepContext, branch: RunBranch, mark: Mark | None, answer: Verdict) -> Verdict:
    if mark is None:
        return _answer(branch, answer)
    if not _is_committed(branch, mark):
        return RunData(answer=answer, tip=branch.tip, marks=(*step.session.run_data.marks, mark)).verdict("answered")
    verb = {"split": "Split", "stuck": "Mark as stuck", "open": "Reopen"}[mark.kind]
    message = f"{one_line(f'{verb}: {mark.key.text}', 72)}\n\n{trailers.write(mark, None)}"
    return RunData(built=branch.build(branch.tip, message, mark), answer=answer).verdict("built")


def _is_committed(branch: RunBranch, mark: Mark) -> bool:
    """Whether a mark gets a commit: one in a list does, and so does one that spares another clone from paying again."""
    assert branch.step.session.board
    options = branch.step.session.board.orders
    if unlisted := next((task for task in branch.unlisted if task.key == mark.key), None):
        return bool(options.take_in) and not unlisted.amends
    return bool(branch.step.spec.list_path or (mark.kind == "split" and options.footers))


def _answer(branch: RunBranch, answer: Verdict) -> Verdict:
    return RunData(answer=answer, tip=branch.tip).verdict("answered")


def _footers(branch: RunBranch, serving: Serving, mark: Mark) -> str:
    """The run's lines for the top-level tasks that this mark finishes."""
    assert branch.step.session.board
    if not (footers := branch.step.session.board.orders.footers):
        return ""
    tasks = tasklist.read(tasklist.apply_marks(branch.text, [mark])).tasks
    touched = {serving.task.text, *(task.top_level for task in tasks if task.key in (serving.task, *mark.also))}
    finished = touched - {task.top_level for task in tasks if task.state != "done"}
    return "".join(f"{line}\n" for text, line in footers.items() if text in finished)


def _message(branch: RunBranch, serving: Serving, work: Work, evidence: Evidence, mark: Mark) -> str:
    assert branch.step.session.board
    words = work.message or proposed_message(work, serving.task.text)
    # Git reads trailers from the last paragraph only, so those that a hook has added go there.
    added = re.search(r"\n\n(?:[\w-]+: .*\n?)+\Z", work.message)
    said = f"{words[: added.start() if added else None]}\n\n{proof(evidence)}\n\n"
    if branch.step.session.board.orders.footers:
        said = closing_nothing(said) + (f"{lines}\n" if (lines := _footers(branch, serving, mark)) else "")
    body = said + (added[0].strip() if added else "")
    return (
        branch.step.secrets.redact(sanitize_message(body)) + "\n" * bool(added) + trailers.write(mark, serving.session)
    )
