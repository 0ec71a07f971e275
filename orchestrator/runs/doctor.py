"""The sessions and runs with which `doctor` checks a project. They call no model and land nothing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from pathspec import GitIgnoreSpec

from orchestrator.checkout.checkout import Checkout, read_list
from orchestrator.core.errors import InputError
from orchestrator.core.manual_fixes import ManualFix, as_input
from orchestrator.core.session import Spec
from orchestrator.core.settings import Settings
from orchestrator.core.tasklist import one_line_list, read
from orchestrator.core.text import one_line
from orchestrator.core.workflow.model import DONE, Workflow
from orchestrator.runs.request import RunRequest, read_run_options
from orchestrator.store.sessions import new_id
from orchestrator.workflows import built_in

LOOK_BACK = 5000
CHECK_TESTS, REPLAY = "Check the set-up and the tests", "Replay the last commits"
_NOT_CODE = GitIgnoreSpec.from_lines(
    [".*", "/doc/", "/docs/", "*.md", "*.rst", "*.txt", "*.toml", "*.cfg", "*.ini", "*.lock", "package*.json"]
)


def checkup_spec(settings: Settings) -> Spec:
    """A session whose steps each check one thing on a worker, such as git or the sandbox."""
    input = settings.model_dump(mode="json", exclude_defaults=True)
    return Spec(id=new_id(), workflow=built_in("checkup"), title="Check the workers", input=input, aside=True)


def baseline_request(checkout: Checkout) -> RunRequest:
    """A run with no steps for its task, so that only the set-up and the baseline are run."""
    options = read_run_options(checkout, "tdd").but(workflow=Workflow(name="baseline", start=DONE, steps={}))
    text, input = one_line_list(CHECK_TESTS), dict[str, Any](afresh=True)
    # A run would commit the user's list, which may change what their set-up does.
    with suppress(InputError):
        path = checkout.locate(None)
        input["task_list"] = [path, read_list(checkout.root / path, path)]
    return RunRequest(
        str(checkout.root), None, CHECK_TESTS, options, checkout, None, text, input=input, beside=new_id(), aside=True
    )


def replay_request(
    checkout: Checkout, test_paths: Sequence[str], count: int
) -> tuple[RunRequest, dict[str, ManualFix]]:
    """A run that takes past commits through red and green, and the commit of each task, newest first."""
    fixes = dict(islice(_commits(checkout, test_paths), count))
    request = baseline_request(checkout)
    settings = checkout.settings()
    # The mutation check only informs a reviewer, and there is none.
    settings = settings.but(tests=settings.tests.but(bite_seconds=0))
    options = request.orders.but(workflow=built_in("replay"), settings=settings)
    text = "".join(map(one_line_list, fixes))
    return replace(request, title=REPLAY, orders=options, text=text, input=as_input(fixes)), fixes


def _commits(checkout: Checkout, test_paths: Sequence[str]) -> Iterator[tuple[str, ManualFix]]:
    is_test = GitIgnoreSpec.from_lines(test_paths).match_file
    log = checkout.text("log", f"-{LOOK_BACK}", "--no-merges", "--no-show-signature", "--format=%H%x00%P%x00%s")
    for commit, parent, subject in (line.split("\0") for line in log.split("\n")):
        paths = checkout.paths("diff-tree", "-r", "--name-only", "-z", parent, commit) if parent else []
        if any(map(is_test, paths)) and any(not is_test(path) and not _NOT_CODE.match_file(path) for path in paths):
            words = one_line(subject.encode(errors="replace").decode(), 70)
            yield (
                read(one_line_list(f"Commit {commit[:10]} {words}")).tasks[0].text,
                ManualFix(commit=commit, base=parent),
            )
