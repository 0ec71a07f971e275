"""What becomes of a change that is not green: who must act, and what they are told."""

import hashlib
from typing import Any

from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import Evidence, against_red, compare, fails_beside_its_tests, shortfalls
from orchestrator.core.text import one_line
from orchestrator.core.work import Work
from workers.proof.green import Green
from workers.proof.summary import explain, proof
from workers.step.context import StepContext, verdict


def evidence_output(step: StepContext, evidence: Evidence) -> dict[str, Any]:
    """The fields of `Work` that hold or quote the evidence."""
    stored = step.put(evidence.model_dump_json().encode())
    return {"evidence": stored, "proof": proof(evidence), "unnoticed": evidence.unnoticed, "flaky": evidence.flaky}


def not_green(step: StepContext, work: Work, green: Green, kept: dict[str, Any], preface: str = "") -> Verdict:
    """The verdict of `green` on a change that falls short. `kept` is its other output."""
    objections, told = shortfalls(green.evidence), preface + _in_words(step, green)
    note, kept = one_line(" ".join(objections), 300), kept | {"feedback": [*work.feedback, told]}
    if green.misfit and work.outgrew_its_kind:
        # The coder has been told once, and holds that the task needs this code.
        told = f"{objections[0]} It is now of the kind `change`: write tests that fail without that code."
        return verdict("tests-fail", note, kind="change", rejection=told, **kept | {"feedback": [*work.feedback, told]})
    if _is_the_test_makers(step, work, green):
        return verdict("tests-fail", note, rejection=told, **kept)
    messages = sorted((id, failure.message) for id, failure in green.run.report.failures.items())
    failures = [*work.failures, hashlib.sha256(repr((objections, messages, green.checks)).encode()).hexdigest()[:16]]
    return verdict("error", note, failures=failures, **kept)


def tests_rejected(work: Work, told: str) -> Verdict:
    """The verdict of `green` on tests that have turned out not to be red."""
    return verdict("tests-fail", one_line(told), rejection=told, feedback=[*work.feedback, told], evidence="")


def _in_words(step: StepContext, green: Green) -> str:
    evidence, run = green.evidence, green.run
    if green.misfit:
        return f"{evidence.breaches[0]} Take that back, unless the task cannot be done without it."
    failing = compare(evidence.baseline, evidence.green, evidence.answerable, evidence.removed).failing
    failures = {id: run.report.failures[id] for id in failing if id in run.report.failures}
    parts = [
        "The whole suite was run, and is not green. " + " ".join(shortfalls(evidence)),
        explain(failures, step.work.cases, step.workspaces.guard.is_test),
        run.output if run.problem or fails_beside_its_tests(evidence) else "",
        "Give each a name and a place that the runner looks for, or delete it." if evidence.uncollected else "",
        *(f"`{check}` said:\n{output}" for check, output in green.checks.items()),
    ]
    return "\n\n".join(filter(None, parts))


def _is_the_test_makers(step: StepContext, work: Work, green: Green) -> bool:
    """Whether all that stands against the change lies in its tests, so that the coder could do nothing about it."""
    # A linter in the test script accounts for all that the script then failed to do.
    others = [] if green.script_was_stopped else shortfalls(green.evidence.but(failed_checks=(), uncollected=()))
    if green.evidence.uncollected:
        # Named to the runner, such a file ran for red, and its tests now seem to be lost.
        found = compare(
            green.evidence.baseline, green.evidence.green, green.evidence.answerable, green.evidence.removed
        )
        others = [each for each in others if each not in against_red(green.evidence, found)]
    return not others and (not green.checks or _blames_only_tests(step, work, green))


def _blames_only_tests(step: StepContext, work: Work, green: Green) -> bool:
    said = "\n".join(green.checks.values())
    without, tree = step.tree(work.tests, work.recorded, base=work.base), step.tree(*work.patches, base=work.base)
    tests, code = step.clone.changed(work.base, without), step.clone.changed(without, tree)
    return any(path in said for path in tests) and not any(path in said for path in code)
