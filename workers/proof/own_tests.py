"""The task's own tests, run by themselves: for red, for the other half of red, and for the mutation check."""

import posixpath
from collections.abc import Collection, Sequence

from orchestrator.core.evidence import Evidence, Outcomes, compare, passing, stem
from workers.ecosystems.locating_tests import holds_tests, is_source, looks_like_a_test, own_name
from workers.ecosystems.runners import Choice
from workers.proof.changed_tests import TestChanges
from workers.proof.checks import failed_checks, failed_linters
from workers.proof.suite import SuiteRun, run_suite
from workers.proof.trees import set_up
from workers.workspace.workspace import Workspace, WorkspaceFactory

MOST_USERS = 20


def own_tests(factory: WorkspaceFactory, tree: str, changes: TestChanges, declared: Collection[str] = ()) -> Choice:
    """The tests of the task's own files, less the old ones that it leaves alone and has not `declared` as gone."""
    kept = set(map(own_name, declared))
    spared = [id for id in changes.spared if not any(own_name(id) in name for name in kept)]
    return choose(factory, _own_files(factory, tree, changes), spared)


def _own_files(factory: WorkspaceFactory, tree: str, changes: TestChanges) -> tuple[str, ...]:
    """The changed files that hold tests, and those that name a changed helper, fixture or snapshot."""
    clone, users = factory.clone, list[str]()
    files = clone.files(tree)
    data = (path for path in changes.touched if path not in changes.modules and path in files)
    for name in dict.fromkeys(filter(None, (posixpath.basename(path).partition(".")[0] for path in data))):
        naming = set(clone.grep(tree, name, "-wF"))
        # A snapshot is named after its test file.
        likely = (path for path in files if path in naming or posixpath.basename(path).startswith(f"{name}."))
        users += [path for path in likely if factory.guard.is_test(path) and is_source(path)]
    holders = [path for path in dict.fromkeys(users) if holds_tests(path, clone.text(tree, path))]
    return tuple(dict.fromkeys((*changes.modules, *holders[:MOST_USERS])))


def run_alone(workspace: Workspace, tree: str, choice: Choice) -> SuiteRun:
    """Runs the chosen tests, and none if no file is chosen. An environment that fits the tree is used again."""
    return set_up(workspace, tree) or (run_suite(workspace, choice) if choice.files else SuiteRun())


def choose(factory: WorkspaceFactory, files: Sequence[str], spared: Sequence[str]) -> Choice:
    """The choice of these files' tests.

    pytest runs a file that it is given even if it would never find it. So one with an unusual name or place is asked
    for by name, which takes the time to collect the whole suite.
    """
    known = factory.clone.files(factory.base)
    places = {posixpath.dirname(path) for path in known if looks_like_a_test(path)}
    unusual = any(not (looks_like_a_test(path) and posixpath.dirname(path) in places) for path in files)
    modules = [posixpath.basename(path).removesuffix(".py") for path in files]
    return Choice(files, modules if unusual and all(map(str.isidentifier, modules)) else (), spared=spared)


def as_filter(files: Sequence[str], ids: Sequence[str]) -> list[str]:
    """pytest chooses by bare names. Given ids, it would run the whole of each file, which may take minutes."""
    return [*dict.fromkeys(map(own_name, ids) if all(path.endswith(".py") for path in files) else ids)]


def within(baseline: Outcomes, run: SuiteRun, changes: TestChanges) -> Outcomes:
    """The part of the baseline that a run of the task's own files answers for."""
    own = {*changes.edited, *changes.deleted}
    return {id: each for id, each in baseline.items() if id in run.report.outcomes or id in own}


def own_ids(evidence: Evidence) -> list[str]:
    """The tests that the task added, edited or saw fail, and that pass with the change."""
    added = compare(evidence.baseline, evidence.green).added
    stems = set(map(stem, (*added, *evidence.edited, *(evidence.red.failing if evidence.red else ()))))
    return [id for id in passing(evidence.green) if stem(id) in stems]


def prove_alone(
    factory: WorkspaceFactory, tree: str, evidence: Evidence, changes: TestChanges, declared: tuple[str, ...]
) -> Evidence:
    """The evidence of the task's own tests and the project's checks. It lacks the whole suite, so it cannot land."""
    with factory.workspace() as workspace:
        run = run_alone(workspace, tree, own_tests(factory, tree, changes, declared))
        if run.problem:
            return evidence.but(breaches=(run.problem,))
        checks = failed_linters(workspace) | failed_checks(workspace)
    outcomes, before = run.report.outcomes, evidence.baseline
    # Only the whole suite can judge a test that fails by itself both with the change and without.
    unjudged = {id for id in (evidence.red.dependent if evidence.red else ()) if "passed" not in outcomes.get(id, ())}
    known = within(before, run, changes) | {id: before[id] for id in declared}
    evidence = evidence.but(
        baseline={id: each for id, each in known.items() if id not in unjudged},
        green={id: each for id, each in outcomes.items() if id not in unjudged},
        removed=tuple(id for id in declared if len(outcomes.get(id, ())) < len(before[id])),
        failed_checks=tuple(checks),
    )
    return with_run_alone(evidence, run)


def with_run_alone(evidence: Evidence, run: SuiteRun) -> Evidence:
    """The evidence, with those of the task's tests that passed in a run by themselves."""
    passed = set(map(stem, passing(run.report.outcomes))) - set(map(stem, run.report.failures))
    return evidence.but(
        passed_alone=tuple(each for each in dict.fromkeys(map(stem, own_ids(evidence))) if each in passed)
    )
