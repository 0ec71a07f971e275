"""The step `merge`: sets out the conflict between the user's new commits and the run's branch, for agents to resolve.

The task's base is the merge with the user's side of each file that conflicts. Its two patches begin as those files with
conflict markers, so that the test-maker and the coder each get their own.
"""

from orchestrator.core.endings import Verdict
from orchestrator.core.proposals import AutonomyLevel, OrchestratorProposal
from orchestrator.core.text import some
from orchestrator.core.work import Merging, Work
from workers.agent.prompt import render
from workers.landing.branch import RunBranch, packed
from workers.landing.catch_up import merge_in
from workers.step.context import StepContext, verdict

SUBJECTS_SHOWN = 20


def perform(step: StepContext) -> Verdict:
    clone, name = step.clone, step.spec.branch
    branch, conflict = RunBranch.find(step, step.context.base, otherwise=step.context.tip), step.context.conflict
    theirs, guard = conflict.theirs if conflict else branch.base, step.workspaces_at(branch.tip).guard
    clone.fetch(theirs)
    merge, by_hand = merge_in(branch, theirs), f"git merge {name}"
    paths, ours, common = [*merge.conflicts], branch.tip, merge.common
    if conflict and conflict.proven:
        ours, common = conflict.proven, clone.git.text("merge-base", conflict.proven, theirs)
    if closed := [path for path in paths if guard.is_protected(path) or path == "."]:
        return verdict("error", f"No agent may resolve the conflict in {some(closed)}. Do it yourself: {by_hand}")
    users, marked = clone.files(theirs), clone.files(merge.tree)
    start = clone.edit(merge.tree, {path: users.get(path) for path in paths})
    base = clone.commit(start, [branch.tip, theirs], merge.title)
    with_tests = clone.edit(base, {path: marked.get(path) for path in paths if guard.is_test(path)})

    def subjects(side: str, other: str) -> list[str]:
        log = ("log", "--no-merges", f"-{SUBJECTS_SHOWN}", "--format=%s", side, f"^{other}", "--", *paths)
        return clone.git(*log).decode(errors="replace").splitlines()

    sides = {"ours": subjects(ours, theirs), "theirs": subjects(theirs, ours)}
    work = Work(
        base=base,
        merge=Merging(
            ours=ours,
            theirs=theirs,
            common=common,
            onto=branch.tip,
            pack=packed(step, base, [branch.tip, theirs]),
            conflicts=merge.conflicts,
        ),
        kind="merge",
        plan=render("conflict.md", paths=paths, **sides),
        tests=step.put(clone.diff(base, with_tests)),
        implementation=step.put(clone.diff(with_tests, merge.tree)),
        recorded="",
        red=None,
    )
    told = f"New commits conflict with {name} in {some(paths)}." if paths else f"New commits break tests on {name}."
    proposal = OrchestratorProposal(
        reasoning=told,
        recommended_action={"action": "have the agents resolve the conflict"},
        alternatives=({"action": f"reject, and resolve it yourself with: {by_hand}"},),
        level=AutonomyLevel.AUTONOMOUS,
    )
    return verdict("success", told, proposal=proposal, **work.output())
