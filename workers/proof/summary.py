"""Test results in words: for the coder, the reviewer and the commit message."""

import re
from collections.abc import Callable, Mapping

from orchestrator.core.evidence import MADE_BY_GIT, Evidence, compare, proven_red, shortfalls, skipped_here, stem
from orchestrator.core.text import clip, plural, some
from orchestrator.core.work import Work
from workers.ecosystems.locating_tests import names
from workers.ecosystems.reports import Failure

FAILURES_IN_FULL, MOST_REASONS = 3, 60
_VALUE = re.compile(r"""'[^']*'|"[^"]*"|-?\d[\d.]*|\b(?:None|True|False|null|undefined|true|false)\b""")
_RUNNERS_FRAME = re.compile(r"\s+at .*(node:|node_modules/|\(<anonymous>\))")
_FRAME = re.compile(r"(\S+?):\d+:( in \S+| \w+)?\s*$")


def explain(failures: Mapping[str, Failure], cases: Mapping[str, str], is_test: Callable[[str], bool] | None) -> str:
    """The failures in words: the first few that differ in full, and a line of reason for each of the others.

    With `is_test`, the frames that lie in tests are left out.
    """
    full: dict[str, str] = {}
    brief: dict[tuple[str, str], list[str]] = {}
    for id, failure in failures.items():
        case = next((f"\nIt checks: {text}" for name, text in cases.items() if names(name, id)), "")
        reason = _reason(failure)
        if (kind := _VALUE.sub("", reason)) not in full and len(full) < FAILURES_IN_FULL:
            full[kind] = f"FAILED {id}{case}\n{_detail(failure, is_test)}"
        else:
            brief.setdefault((reason, case), []).append(id)
    lines, told = [], {case for _, case in brief if any(case in each for each in full.values())}
    for (reason, case), ids in list(brief.items())[:MOST_REASONS]:
        lines.append(f"FAILED {some(ids, 30)}: {reason}{case * (case not in told)}")
        told.add(case)
    if rest := [id for ids in list(brief.values())[MOST_REASONS:] for id in ids]:
        lines.append(f"Also failing: {some(rest)}. Give `run_tests` a filter to see why.")
    return "\n\n".join(filter(None, [*full.values(), "\n".join(lines)]))


def proof(evidence: Evidence) -> str:
    """What a commit says of its evidence."""
    found = compare(evidence.baseline, evidence.green, evidence.answerable, evidence.removed)
    red, edited = evidence.red, set(map(stem, evidence.edited))
    if failed := {*proven_red(evidence), *evidence.mends}:
        without = f"{plural(len(failed), 'test')} failed without the change"
    elif red and red.unimported:
        without = "weak: the tests failed only for a missing import"
    elif red and red.unloadable:
        without = "weak: the tests could not be loaded without the change"
    else:
        without = no_failing_test(evidence.no_red)
    offline = [id for id in found.excused if id in evidence.offline]
    excused = [id for id in found.excused if id not in offline]
    untried = f"{plural(evidence.untried_hunks, 'part')} of the change"
    state = "Not green" if shortfalls(evidence) else "Its own tests" if evidence.put_off_by else "Green"
    is_unread = evidence.exit_status and evidence.failed_in_run and not found.failing
    unread = "The test command's exit status was not checked, as these failing tests could not be deselected"
    alone = "Red was run by itself, apart from the suite, and passes by itself with the change"
    lines = [
        f"Tests: {len(found.added)} added, {len(edited)} edited, {len(evidence.removed)} removed",
        f"Red: {without}",
        f"{state}: {found.passed} passed, {len(found.excused)} excused, {found.skipped} skipped",
        *([alone] if red and red.alone and evidence.passed_alone else []),
        *([f"Mended: {some(evidence.mends)}"] if evidence.mends and state == "Green" else []),
        *(
            f"Flaky: {id} failed {mend.failures} of {mend.runs} runs before, and passed {mend.passes} in a row after"
            for id, mend in evidence.mends.items()
            if mend.is_flaky
        ),
        *([f"Failing: {some(found.failing)}"] if found.failing else []),
        *([f"Excused, as they failed before: {some(excused)}"] if excused else []),
        *([f"Excused, as they need the internet and are not runnable here: {some(offline)}"] if offline else []),
        *([f"Tests ran with, as the base needed: {some(evidence.remedies, 20)}"] if evidence.remedies else []),
        *([f"{unread}: {some(evidence.failed_in_run)}"] if is_unread else []),
        *([f"Changed, and not run by the test command: {some(evidence.unrun)}"] if evidence.unrun else []),
        *([f"New, and skipped here: {some(skipped)}"] if (skipped := skipped_here(evidence)) else []),
        *([f"Configuration of tests or checks changed: {some(evidence.configured)}"] if evidence.configured else []),
        *(f"Loosened: {each}" for each in evidence.loosened[:20]),
        *([f"Removed or renamed: {some(evidence.removed)}"] if evidence.removed else []),
        *([f"Flaky, passed in one run of two: {some(evidence.flaky)}"] if evidence.flaky else []),
        *([f"No test noticed when this was undone: {some(evidence.unnoticed)}"] if evidence.unnoticed else []),
        *(["Mutation check: it ran the task's own tests, and not the suite"] if evidence.unnoticed else []),
        *([f"Mutation check: no time was left to undo {untried}"] if evidence.untried_hunks else []),
        *(
            ["No canary (a planted failing test) was run, so a forged report would go unseen"]
            if evidence.canary == "off" and not evidence.put_off_by
            else []
        ),
    ]
    return "\n".join(lines)


def no_failing_test(kind: str | None) -> str:
    if kind in MADE_BY_GIT:
        return f"no failing test first, as this is a {kind}"
    return "no failing test first" + (f", as the task is of the kind `{kind}`" if kind else "")


def for_reviewer(evidence: Evidence, work: Work) -> str:
    parts = [proof(evidence)]
    if failed := proven_red(evidence):
        parts.append(f"Seen to fail without the change: {some(dict.fromkeys(map(stem, failed)), 30)}.")
    if evidence.red and (weak := (*evidence.red.unloadable, *evidence.red.unimported)):
        parts.append(
            f"The red is weak for {some(dict.fromkeys(map(stem, weak)))}: a missing import or a compile error, so "
            "no assertion there was seen to fail. Check that the tests would fail for wrong code."
        )
    if evidence.remedies:
        parts.append(
            "greenloop supplied what the tests ran with. Outside the tests, the change may rely on a package, file or "
            "variable of those only if the project declares it."
        )
    if work.recorded:
        parts.append(
            "Snapshots were recorded from the new code. They prove nothing unless you find their content right."
        )
    parts.append(f"It is NOT green.\n\n{work.feedback[-1]}" if shortfalls(evidence) else "It is green.")
    if evidence.put_off_by:
        parts[-1] = "Its own tests and the checks pass. The whole suite is run next, and it lands only if that passes."
    return "\n\n".join(parts)


def _reason(failure: Failure) -> str:
    """A failure in one line. A first line that only announces the values, as node's does, is joined by them."""
    said = re.findall(r"(?m)^E\s+(\S.*)", failure.body) if failure.message in ("", "collection failure") else []
    # Some runners have the rest of the message only in the body.
    text = failure.body if failure.body.startswith(failure.message) else failure.message
    above_the_stack = re.split(r"\n\s*(?:\+ expected - actual|at )", text)[0]
    lines = said or [line.strip() for line in above_the_stack.splitlines() if line.strip(" ^")]
    lines = [line for line in lines if line != "+ actual - expected"] or ["no reason was given"]
    # The filter of hidden tests knows the mark of this cut, and takes out a line that it has halved.
    return clip(" ".join(lines[:6]) if lines[0].endswith(":") else lines[0], 300)


def _detail(failure: Failure, is_test: Callable[[str], bool] | None) -> str:
    lines = [line for line in failure.body.splitlines() if not _RUNNERS_FRAME.match(line)]
    if is_test is None:
        return clip("\n".join(lines) or failure.message, 3000)
    if not any(line.startswith("E  ") for line in lines):
        # Other runners mark a quoted line with its number. Whatever is left of a test is the screen's to remove.
        kept = [line for line in lines if not re.match(r"\s*>?\s*\d*\s*\|", line)]
        return clip("\n".join(kept if failure.message in failure.body else [failure.message, *kept]), 3000)
    kept, in_code = [], False
    for line in lines:
        if frame := _FRAME.match(line):
            in_code = not is_test(frame[1])
            kept += [line] if in_code else []
            # Only in pytest's short form does a frame's source follow its heading.
            in_code &= (frame[2] or "").startswith(" in ")
        elif line.startswith("E ") or in_code:
            kept.append(line)
    return clip("\n".join(kept), 3000)
