"""The runs of `doctor --replay --live`, which give past commits to the real agents.

They work in a temporary repository that is given the history one commit at a time, oldest first. So neither a workspace
nor a worker's cache holds anything later than the task's base, and no branch is made in the user's own.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pathspec import GitIgnoreSpec

from orchestrator.checkout.checkout import Checkout
from orchestrator.core.manual_fixes import ManualFix, as_input
from orchestrator.core.proposals import AutonomyLevel
from orchestrator.core.session import RunOptions
from orchestrator.core.settings import Budget
from orchestrator.core.tasklist import one_line_list, read
from orchestrator.runs.request import RunRequest, read_run_options
from orchestrator.store.past_tasks import REPLAYED_FROM
from orchestrator.store.sessions import new_id
from orchestrator.workflows import built_in

OWN_TESTS = "Run the commit's own tests"
LONGEST_MESSAGE = 20_000


@dataclass(frozen=True)
class Stage:
    """The temporary repository, and the user's checkout that it stands in for."""

    checkout: Checkout
    copy: Checkout
    options: RunOptions

    def task_request(self, fix: ManualFix, model: str, budget: Budget) -> RunRequest:
        """The request to redo a commit from its message alone, on the commit before it."""
        self._receive(fix.base)
        assert self.options.settings
        message = self.checkout.git("log", "-1", "--no-show-signature", "--format=%B", fix.commit) or ""
        options = self.options.but(model=model, autonomy=AutonomyLevel.AUTONOMOUS)
        # A model that is being judged gets no help from another.
        settings = self.options.settings.but(
            budget=budget, retry_model="" if model else self.options.settings.retry_model
        )
        options = options.but(settings=options.applied_to(settings))
        request = self._request(options, fix.base, message[:LONGEST_MESSAGE].strip() or "(no message)")
        return replace(request, input={REPLAYED_FROM: str(self.checkout.root)})

    def own_tests_request(self, fix: ManualFix, landed: str, test_paths: Sequence[str]) -> RunRequest:
        """The request to take the agents' code through red and green with the commit's own tests in place of theirs."""
        self._receive(fix.commit)
        is_test, copy = GitIgnoreSpec.from_lines(test_paths).match_file, self.copy
        entries = [
            entry
            for commit, gives_tests in ((landed, False), (fix.commit, True))
            for entry in copy.paths("ls-tree", "-r", "-z", commit)
            if is_test(entry.partition("\t")[2]) == gives_tests
        ]
        index = copy.root / ".git" / f"index-{new_id()}"
        copy.must("update-index", "-z", "--index-info", input=os.fsencode("\0".join([*entries, ""])), index=index)
        tree = copy.text("write-tree", index=index)
        author = ("-c", "user.name=greenloop", "-c", "user.email=greenloop@localhost")
        commit = copy.text(*author, "commit-tree", "--no-gpg-sign", tree, "-p", fix.base, "-m", OWN_TESTS)
        copy.must("update-ref", f"refs/replayed/{commit}", commit)
        settings = self.options.settings
        assert settings
        # The mutation check only informs a reviewer, and there is none.
        settings = settings.but(tests=settings.tests.but(bite_seconds=0))
        request = self._request(self.options.but(workflow=built_in("replay"), settings=settings), fix.base, OWN_TESTS)
        return replace(request, input=as_input({OWN_TESTS: fix.but(commit=commit)}))

    def _request(self, options: RunOptions, base: str, task: str) -> RunRequest:
        text, root = one_line_list(task), str(self.copy.root)
        title = read(text).tasks[0].text
        return RunRequest(root, None, title, options.but(base=base), None, None, text, beside=new_id(), aside=True)

    def _receive(self, commit: str) -> None:
        """Fetches a commit, with its history and the tags in that."""
        wanted = f"+{commit}:refs/replayed/{commit}"
        self.copy.must(
            "fetch", "--quiet", "--update-shallow", "--no-recurse-submodules", str(self.checkout.root), wanted
        )


@contextmanager
def staged(checkout: Checkout) -> Iterator[Stage]:
    """A temporary repository inside the user's git directory, where a fleet's workers can reach it too."""
    # The instructions are read from each base, as today's may describe what is to be built.
    options = read_run_options(checkout, "tdd").but(instructions=None, signing=None)
    common = Path(checkout.text("rev-parse", "--path-format=absolute", "--git-common-dir"))
    with tempfile.TemporaryDirectory(prefix="greenloop-replay-", dir=common, ignore_cleanup_errors=True) as folder:
        copy = Checkout(Path(folder))
        shutil.copymode(common, folder)
        copy.must("init", "--quiet", "--template=")
        _lend(checkout, common, copy, options.settings.sandbox.ignored if options.settings else ())
        yield Stage(checkout, copy, options)


def _lend(checkout: Checkout, common: Path, copy: Checkout, ignored: Sequence[str]) -> None:
    """Gives the copy what a checkout needs beyond its commits: submodules, large files, and `[sandbox] ignored`."""
    for name in ("modules", "lfs"):
        if (common / name).is_dir():
            (copy.root / ".git" / name).symlink_to(common / name)
    if origin := checkout.git("remote", "get-url", "origin"):
        copy.must("config", "remote.origin.url", origin)
    for path in ignored:
        source, target = checkout.root / path, copy.root / path
        if source.is_file() and source.resolve() == source and target.resolve().is_relative_to(copy.root):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)
