"""Builds an agent's brief: what it is told of the work so far, such as diffs and advice."""

import re
from collections.abc import Iterable
from typing import Any

from orchestrator.core import notes
from orchestrator.core.text import clip, some
from workers.agent import excerpts
from workers.agent.hidden_source_filter import HiddenTestFilter
from workers.agent.prompt import render
from workers.ecosystems.manifests import is_lock_file
from workers.step.context import StepContext

LONGEST_DIFF, LONGEST_START = 120_000, 16_000
LONGEST_NEW_LOCK = 8000
FAILURES_NAMED = 40
_HASH = re.compile(rb"\b[0-9a-f]{56,128}\b|(?<=sha512-)[\w+/]{86}==|(?<=h1:)[\w+/]{43}=")


def brief(step: StepContext, role: str, **values: Any) -> str:
    """Renders the role's brief template."""
    known = {
        "work": step.work,
        "notes": notes.standing(step.context.notes),
        "advice": _advice(step, role),
        "hidden": step.hides_tests(),
        "mends": some(step.work.mends, FAILURES_NAMED),
        "failing": some((id for id in step.context.failing if id not in step.work.mends), FAILURES_NAMED),
    }
    return render(f"{role}.brief.md", **known | values)


def diffs(step: StepContext) -> dict[str, str]:
    """The task's changes to the tests and to the code, as two diffs for a model to read."""
    with_tests, whole = step.tree(step.work.tests, step.work.recorded), step.tree(*step.work.patches)
    pairs = {"tests_diff": (step.workspaces.base, with_tests), "code_diff": (with_tests, whole)}
    return {name: diff(step, *trees) for name, trees in pairs.items()}


def quoted(step: StepContext, ranges: Iterable[str]) -> str:
    """The planner's excerpts, less any of a file that this step's agent may not see."""
    factory = step.workspaces
    return excerpts.quote(step.clone, factory.base, ranges, factory.guard.is_test if step.hides_tests() else None)


def code_so_far(step: StepContext, patch: str) -> str:
    """The stubs or the earlier work that a coder starts from, as a diff."""
    base, tree = step.workspaces.base, step.tree(patch)
    if len(found := diff(step, base, tree)) <= LONGEST_START:
        return found
    return f"Too much to show here, in: {some(step.clone.changed(base, tree), 100)}."


def hidden_test_filter(step: StepContext, *more_trees: str) -> HiddenTestFilter:
    """A filter that hides the source of every test, old or new.

    Lines that the base's own code also has stay visible.
    """
    clone, factory = step.clone, step.workspaces
    trees = {factory.base, step.tree(step.work.tests, step.work.recorded), *more_trees}
    seen: set[object] = set()

    def hidden() -> Iterable[str]:
        for tree in trees:
            files = clone.files(tree)
            paths = [path for path in files if factory.guard.is_test(path) and files[path] not in seen]
            seen.update(files[path] for path in paths)
            yield from (
                each.decode(errors="replace") for each in clone.readable(tree, paths).values() if b"\0" not in each
            )
        # A draft may be of an earlier base, so it is read and not applied.
        for draft in step.work.drafts:
            yield "\n".join(re.findall(r"(?m)^[-+](?!-- |\+\+ )(.*)", step.get(draft).decode(errors="replace")))

    def visible(lines: list[str]) -> set[str]:
        tree = clone.without(factory.base, factory.guard.is_test)
        found = clone.git.attempt("grep", "-IhF", "-f", "-", tree, input="\n".join(lines).encode()).stdout
        return {line for line in lines if line.encode() in found}

    return HiddenTestFilter(hidden(), visible)


def diff(step: StepContext, old: str, new: str) -> str:
    if old == new:
        return ""
    changed = step.clone.changed(old, new)
    trees = [step.clone.unfiltered(tree, changed) for tree in (old, new)]
    # --text keeps a stray NUL byte from hiding a source file's change.
    parts = step.clone.git("diff-tree", "-p", "-M", "--text", *trees).split(b"\ndiff --git ")
    # A byte that is not UTF-8 is shown by its value, so that no change to one looks like no change.
    text = b"\ndiff --git ".join(map(readable, parts)).decode(errors="backslashreplace").replace("\0", "\\0")
    text = re.sub(r"(?m)^index \w+\.\.\w+.*\n", "", text)
    if len(text) <= LONGEST_DIFF:
        return text
    listing = clip("\n".join(changed).encode(errors="replace").decode(), 8000)
    warning = "The diff is too long to show whole. Read what is cut from the workspace. It changes:"
    return f"{warning}\n{listing}\n\n{clip(text, LONGEST_DIFF)}"


def readable(diff: bytes) -> bytes:
    """One file's diff without binary content or a lock file's hashes, which cost many tokens and say nothing.

    A long new lock file would crowd out the code, so it is summed up."""
    header = diff.partition(b"\n")[0]
    if diff.count(b"\0") > 8:
        return header + b"\n[binary]"
    if not is_lock_file(header.decode(errors="replace")):
        return diff
    if len(diff) > LONGEST_NEW_LOCK and b"\nnew file mode " in diff[: len(header) + 20]:
        sources = b", ".join(sorted(set(re.findall(rb"[\w+]+://[^/\s\"']+", diff)))[:100])
        return b"%s\n[A new lock file of %d lines. The hosts in it: %s]" % (header, diff.count(b"\n+") - 1, sources)
    return _HASH.sub(b"[hash]", diff)


def _advice(step: StepContext, role: str) -> str:
    """The advice for this role.

    A diagnosis goes to the planner and to the agent that it concerns; what a person says goes to all.
    """
    decided, parts = step.work.decided, []
    if decided and decided.decision != "rejected" and decided.action.get("fix"):
        concerned = {"test": "test-maker", "code": "coder"}.get(str(decided.action.get("cause")), role)
        parts += [str(decided.action["fix"])] if role in (concerned, "planner") else []
    elif decided and decided.decision == "rejected":
        parts.append(f"A person rejected the proposal to {decided.action.get('action', 'go on')}.")
    parts += [decided.reason] if decided and decided.reason else []
    return "\n\n".join([*parts, step.work.advice]).strip()
