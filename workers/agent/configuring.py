"""The planner's `configures`: the configuration of runners and checkers that a task itself asks to change."""

import posixpath
from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from orchestrator.core.proposals import CONFIGURE, OrchestratorProposal, ProposalDecision
from orchestrator.core.text import clip, some
from workers.agent.proposals import propose
from workers.ecosystems import manifests
from workers.step.context import StepContext
from workers.workspace.guard import is_configuration

MOST = 40


def protected_files(step: StepContext) -> list[str]:
    """The files of the base that only `configures` opens, wholly or in part."""
    factory = step.workspaces
    return [
        path for path in step.clone.files(factory.base) if _is_closed(step, path) and factory.guard.can_configure(path)
    ]


def to_open(step: StepContext, named: Sequence[str]) -> list[str]:
    """Of the paths and patterns that a plan names, those that have yet to be opened."""
    paths = dict.fromkeys(posixpath.normpath(each.strip()) for each in named if each.strip())
    return [path for path in paths if path not in step.work.opened and ("*" in path or _is_closed(step, path))]


def open_to_task(step: StepContext, named: Sequence[str], plan: str) -> str | None:
    """Puts one question for all the files, which an autonomous run answers itself. Returns why they stay closed."""
    if not (paths := to_open(step, named)):
        return None
    if wrong := _against(step, paths):
        return wrong
    proposal = OrchestratorProposal(
        reasoning=f"The task changes how the project is tested or checked, in {', '.join(map(_in_words, paths))}.",
        recommended_action={"action": CONFIGURE},
        alternatives=({"action": "reject, and it is planned without them"},),
        context_summary=f"{step.spec.title}\n{clip(plan, 1500)}",
    )
    # A refusal stands for the whole step, whatever the planner names next.
    decided = propose(step, CONFIGURE, proposal)
    if decided.decision != ProposalDecision.REJECTED:
        return None
    return (
        f"A person refused to open configuration files. {decided.reason} Plan the task with no `configures`, or, "
        "if it cannot be done so, as the kind `person`."
    )


def _in_words(path: str) -> str:
    return "any new file" if not path.strip("*/") else f"new files that match {path}" if "*" in path else path


def _is_closed(step: StepContext, path: str) -> bool:
    if manifests.has_settings(path) or step.workspaces.guard.is_protected(path):
        return True
    return not step.workspaces.guard.is_test(path) and bool(step.workspaces.refusal("code", path, b"", b""))


def _against(step: StepContext, paths: list[str]) -> str | None:
    guard = step.workspaces.guard
    if len(paths) > MOST:
        return f"Name at most {MOST} files in `configures`."
    outside = [
        path for path in paths if path.partition("/")[0] in ("", "..") or path[0] == "!" or not path.isprintable()
    ]
    if closed := outside or [path for path in paths if "*" not in path and not guard.can_configure(path)]:
        return (
            f"`configures` cannot open {some(closed)}. Plan the rest of the task without that and say so, or, if "
            "nothing is left, use the kind `person`."
        )
    try:
        patterns = GitIgnoreSpec.from_lines(path for path in paths if "*" in path)
    except ValueError:
        return "A pattern in `configures` is not valid."
    existing = [
        path
        for path in patterns.match_files(protected_files(step))
        if path not in (*paths, *step.work.opened) and (is_configuration(path) or manifests.has_settings(path))
    ]
    if existing:
        return (
            f"A pattern is for new files. Narrow it, or name each of these that the task changes: {some(existing, 20)}."
        )
    return None
