"""Tries the settings that an agent has proposed, and says why they are not accepted."""

import posixpath
import re
from collections.abc import Sequence

from orchestrator.core.errors import InputError
from orchestrator.core.evidence import failing, passing
from orchestrator.core.proposed_settings import with_proposal
from orchestrator.core.text import some
from workers.ecosystems.detect import detect_suites, project_at, suites_of_file
from workers.ecosystems.locating_tests import holds_tests, is_source, looks_like_a_test
from workers.ecosystems.manifests import is_manifest
from workers.ecosystems.reports import Report
from workers.proof.baseline import measured, set_up_base
from workers.proof.canary import canary_for, find_hosts, try_canaries
from workers.proof.suite import run_suite
from workers.proof.summary import explain
from workers.proof.trees import set_up
from workers.proof.untested import may_be_data
from workers.step.context import StepContext
from workers.workspace.workspace import Workspace, WorkspaceFactory

_IN_A_TEST_FOLDER = re.compile(r"(?i)(^|/)(t|tests?|specs?|__tests__|[\w.]+\.tests?)/")
_OF_OTHERS = re.compile(r"(?i)(^|/)(third[_-]?party|external|deps|examples?|docs?)/|^\.")


def try_settings(step: StepContext, proposal: str) -> int:
    """How many tests pass under the proposal. Raises InputError, in words for the agent, if it is not accepted."""
    tip = step.context.tip
    step.clone.fetch(tip)
    settings = detect_suites(with_proposal(step.context.settings, proposal), project_at(step.clone, tip))
    step.context = step.context.but(settings=settings)
    factory = step.workspaces_at(tip)
    tests = _test_files(factory)
    if shown := [path for path in tests if not factory.guard.is_test(path)]:
        raise InputError(f"These files hold tests, and `paths` does not hide them: {some(shown, 20)}.")
    base = measured(step, factory, afresh=True)
    if not (passed := passing(base.outcomes)):
        raise InputError("No test ran and passed.")
    with factory.workspace() as workspace:
        set_up_base(workspace)
        if failed := [id for id in failing(base.outcomes) if id not in base.offline]:
            failures = run_suite(workspace).report.failures
            raise InputError(f"These tests fail: {some(failed)}.\n{explain(failures, {}, None)}")
        if not (hosts := [*find_hosts(factory, tip, passed)]):
            raise InputError(
                "No test in the report can be traced to a file. Each must have its file's path as its classname, or "
                f"the name that it has in the source. The report has: {some(passed, 3)}."
            )
        if try_canaries(workspace, tip, hosts) != "failed":
            raise InputError(f"No canary was seen to fail in {hosts[0]}. Set `canary`.")
        if missed := _uncollected(workspace, tests, Report(base.outcomes)):
            raise InputError(f"These files hold tests that the command does not run: {some(missed, 20)}.")
        _refuse_tests_of_other_code(workspace, passed)
    return len(passed)


def _test_files(factory: WorkspaceFactory) -> list[str]:
    """The files that hold tests, whatever the proposal says. A helper is named like none, or is loaded by others."""
    clone, base = factory.clone, factory.base
    files = clone.files(base)
    # A test framework that is kept among the tests has its own README, source and tests.
    homes = {path.removesuffix("README.md") for path in files if path.endswith("/README.md")}
    borrowed = tuple(
        home
        for home in homes
        if _IN_A_TEST_FOLDER.search(posixpath.dirname(home[:-1]) + "/")
        and any(path.startswith(f"{home}src/") for path in files)
    )
    likely = [
        path
        for path in files
        if is_source(path) and (looks_like_a_test(path) or _IN_A_TEST_FOLDER.search(path))
        if not (may_be_data(path) or _OF_OTHERS.search(path) or path.startswith(borrowed))
    ]
    return [path for path, text in clone.read(base, likely).items() if holds_tests(path, text.decode(errors="replace"))]


def _uncollected(workspace: Workspace, tests: Sequence[str], report: Report) -> list[str]:
    """The test files that no id names, and in which a canary goes unseen."""
    clone, base = workspace.factory.clone, workspace.factory.base
    named = {"." + _words(id.rpartition("::")[0] or id) + "." for id in report.outcomes}
    stems = [_words(posixpath.basename(path).rpartition(".")[0]) for path in tests]
    doubtful = [
        path
        for path, stem in zip(tests, stems, strict=True)
        if not any(f".{stem if stems.count(stem) == 1 else _words(path.rpartition('.')[0])}." in id for id in named)
        if looks_like_a_test(path) or not _is_loaded_by_another(workspace.factory, path)
        if not re.search(r"(?i)helper|support|bootstrap|common|util|(^|/)(base)?_?test_?case\.", path)
    ]
    canaries, planted = {}, {}
    for path, content in clone.read(base, doubtful).items():
        suite = next(iter(suites_of_file(workspace.suites, path)), None)
        if suite and (canary := canary_for(path, content.decode(errors="replace"), suite.tests.canary)):
            canaries[path], planted[path] = canary, canary.planted_in(path, content)
    if not planted:
        return doubtful
    outcomes = (set_up(workspace, clone.edit(base, planted)) or run_suite(workspace)).report.outcomes
    return [path for path in doubtful if path not in canaries or canaries[path].judge(outcomes) != "failed"]


def _is_loaded_by_another(factory: WorkspaceFactory, path: str) -> bool:
    stem = posixpath.basename(path).rpartition(".")[0]
    loading = rf"(require|include|import|use|load|source|extends).*[^[:alnum:]_]{re.escape(stem)}([^[:alnum:]_]|$)"
    return any(each != path and factory.guard.is_test(each) for each in factory.clone.grep(factory.base, loading, "-E"))


def _refuse_tests_of_other_code(workspace: Workspace, passed: Sequence[str]) -> None:
    """Refuses a command that passes with the code emptied: it tests an installed copy, or makes its report up."""
    factory = workspace.factory
    files = factory.clone.files(factory.base)
    code = {
        path: b""
        for path, (mode, _) in files.items()
        if (is_source(path) or mode == "100755") and mode != "120000" and not is_manifest(path)
        if not (factory.guard.is_test(path) or factory.guard.is_protected(path))
    }
    if not code:
        raise InputError("`paths` and `protected` cover all of the code, so nothing could be changed.")
    run = set_up(workspace, factory.clone.edit(factory.base, code)) or run_suite(workspace)
    if set(passed) <= set(passing(run.report.outcomes)):
        raise InputError(
            "Every test still passes when all source files outside `paths` are emptied. The command must test this "
            "clone's code, not an installed copy, and `paths` must not cover the code."
        )


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", ".", name).strip(".").lower()
