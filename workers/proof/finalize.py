"""What tools add to a change before its evidence is taken: lock files, and the work of the repository's hooks."""

from dataclasses import dataclass, field

from orchestrator.core.commit_message import proposed_message as proposed_message
from orchestrator.core.errors import InputError
from orchestrator.core.settings import FILE
from orchestrator.core.text import one_line
from orchestrator.core.work import Work
from workers.ecosystems.manifests import is_manifest
from workers.git.clone import NOBODY
from workers.proof.trees import set_up
from workers.step.context import StepContext
from workers.workspace.hooks import Hooks
from workers.workspace.workspace import Workspace

# A formatter refuses the commit that it has just mended, and one formatter may give work to another.
ROUNDS = 3


@dataclass(frozen=True)
class Finalized:
    work: Work
    refusals: dict[str, str] = field(default_factory=dict)
    """What each hook that refused said."""


def finalize(step: StepContext, work: Work) -> Finalized:
    factory, hooks, tree = step.workspaces, _hooks(step), step.tree(*work.patches)
    if not hooks.scripts and not any(map(is_manifest, step.clone.changed(factory.base, tree))):
        return Finalized(work.but(message=""))
    said: dict[str, str | None] = {}
    message = ""
    with factory.workspace() as workspace:
        if set_up(workspace, tree) is not None:
            return Finalized(work.but(message=""))
        tree = step.clone.edit(tree, workspace.lock_files())
        if "pre-commit" in hooks.scripts:
            tree, said["pre-commit hook"] = _pre_commit(hooks, workspace, tree)
        if "commit-msg" in hooks.scripts:
            staged = step.clone.changed(factory.base, tree)
            proposed = proposed_message(work, step.spec.task.text if step.spec.task else step.spec.title)
            refusal, message = hooks.run(workspace, "commit-msg", staged, f"{proposed}\n")
            said["commit-msg hook"] = refusal and (
                f"{refusal}\nThe message was:\n{proposed}\n\nGive `finish` another `subject` or `summary`."
            )
    refusals = {hook: words for hook, words in said.items() if words}
    return Finalized(_split_into_patches(step, work, tree).but(message=message.strip()), refusals)


def try_hooks(step: StepContext) -> None:
    """Refuses a hook that would refuse every commit, as one does whose tools the sandbox lacks."""
    hooks = _hooks(step)
    for hook in hooks.scripts:
        with step.workspaces.workspace() as workspace:
            set_up(workspace, step.workspaces.base)
            refusal, _ = hooks.run(workspace, hook, [], "chore: try the hook\n")
        # No one message suits every commit-msg hook, so that one fails here only if it cannot run.
        if refusal and (hook == "pre-commit" or any(sign in refusal for sign in _CANNOT_RUN)):
            raise InputError(
                f"The {hook} hook fails in the sandbox before any change: {one_line(refusal[-400:], 400)} "
                f"Have [tests] setup install what it needs, or set [git] hooks = false in {FILE}."
            )


_CANNOT_RUN = ("command not found", ": not found", "No such file", "cannot run", "Permission denied")


def _hooks(step: StepContext) -> Hooks:
    return Hooks(step.context.hooks, step.spec.branch or "greenloop/work", step.context.identity or NOBODY)


def _pre_commit(hooks: Hooks, workspace: Workspace, tree: str) -> tuple[str, str | None]:
    clone, refusal = workspace.factory.clone, None
    for _ in range(ROUNDS):
        if set_up(workspace, tree) is not None:
            break
        staged = clone.changed(workspace.factory.base, tree)
        refusal, _ = hooks.run(workspace, "pre-commit", staged)
        mended = workspace.slot.contents(workspace.slot.modified().intersection(staged))
        tree = clone.edit(tree, mended)
        if not (mended and refusal):
            break
    return tree, refusal


def _split_into_patches(step: StepContext, work: Work, tree: str) -> Work:
    """The work with each new change in the patch that owns its file."""
    clone, base = step.clone, step.workspaces.base
    tests, recorded = step.tree(work.tests), step.tree(work.tests, work.recorded)
    changes = {path: clone.files(tree).get(path) for path in clone.changed(step.tree(*work.patches), tree)}
    of_tests = {path: entry for path, entry in changes.items() if step.workspaces.guard.is_test(path)}
    if of_tests:
        snapshots = clone.changed(tests, recorded)
        tests = clone.edit(tests, {path: entry for path, entry in of_tests.items() if path not in snapshots})
        recorded = clone.edit(recorded, of_tests)
        work = work.but(tests=step.put(clone.diff(base, tests)), recorded=step.put(clone.diff(tests, recorded)))
    return work.but(implementation=step.put(clone.diff(recorded, tree))) if changes else work
