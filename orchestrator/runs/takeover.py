"""Hands a task to its owner as a worktree, and makes their fix into a run that proves and lands it."""

import shutil
import tempfile
from pathlib import Path

from orchestrator.checkout.checkout import Checkout, read_list
from orchestrator.core.build_output import ANYWHERE
from orchestrator.core.errors import InputError, Refused
from orchestrator.core.jobs import is_url
from orchestrator.core.manual_fixes import ManualFix, as_input
from orchestrator.core.session import Session
from orchestrator.core.tasklist import one_line_list
from orchestrator.runs.request import RunRequest, read_run_options
from orchestrator.store import sessions
from orchestrator.store.connection import Store
from orchestrator.workflows import built_in


class Takeover:
    """A task that its owner finishes by hand, in a git worktree."""

    def __init__(self, session: Session, data: Path) -> None:
        spec = session.spec
        if spec.task is None or spec.repo is None or not spec.workflow.lands:
            raise Refused(f"{session.id} is not a task that lands work. `greenloop status` lists a run's tasks.")
        if session.status not in ("stuck", "waiting", "failed"):
            raise Refused(f"{session.id} is {session.status}. Only a stuck, waiting or failed task is taken over.")
        if not spec.task.is_listed:
            raise Refused(f"{session.id} is no task of a list's. Make the change in your checkout, and commit it.")
        if is_url(spec.repo):
            raise InputError(f"takeover needs the repository on this machine, and {session.id} works on a URL.")
        self._session, self._task, self._work = session, spec.task, session.work
        self._checkout = Checkout.around(spec.repo)
        # Not among the caches, which may be removed at any time.
        self.folder = data / "takeovers" / session.id
        self._worktree = Checkout(self.folder)

    def hand_over(self, store: Store) -> None:
        """Makes the worktree, with the tests and the last attempt.

        One that exists already is the owner's, and is left as it is.
        """
        if self.folder.exists():
            return
        assert self._session.context
        work = self._work
        patches = (work.tests, work.recorded, work.implementation or work.stubs)
        patch = b"".join(sessions.blob(store, each) for each in patches)
        base = work.base or self._session.context.tip
        self._checkout.must("worktree", "add", "--force", "--detach", str(self.folder), base)
        try:
            self._worktree.must("apply", "--index", "--allow-empty", "--whitespace=nowarn", input=patch)
        except BaseException:
            self._remove()
            raise

    def run_request(self, kind: str | None) -> RunRequest:
        spec, work, checkout = self._session.spec, self._work, self._checkout
        if not self.folder.exists():
            raise Refused(f"{spec.id} has not been taken over. Begin with: greenloop takeover {spec.id}")
        self._tree = self._snapshot()
        branch = filter(None, [checkout.tip(spec.branch)])
        # The owner may have committed in the worktree, or rebased it.
        self._base = base = checkout.text("merge-base", self._worktree.head(), *branch, checkout.head())
        fix = ManualFix(
            commit=checkout.text("commit-tree", self._tree, "-p", base, "-m", f"The fix for {spec.id}"),
            base=base,
            kind=kind or work.kind,
            removed=work.removed,
            # Tests and their code were joined as a change. Less than that does only this task.
            joined=work.joined if kind in (None, "change") else (),
        )
        options = read_run_options(checkout, "tdd").but(workflow=built_in("takeover"), task=self._task)
        title, path = f"Your fix for {spec.id}", spec.list_path
        text = read_list(checkout.root / path, path) if path else one_line_list(self._task.text)
        given = as_input({self._task.text: fix})
        return RunRequest(str(checkout.root), spec.branch, title, options, checkout, path, text, (), given, fix.commit)

    def close(self) -> list[str]:
        """Removes the worktree, unless it holds more than what has landed. Returns the paths that do."""
        worktree, diff = self._worktree, ("diff", "--name-only", "--no-renames", "-z", self._tree)
        ignored = worktree.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z")
        left = {path for path in (*worktree.paths(*diff, self._snapshot()), *ignored) if not ANYWHERE.match_file(path)}
        # A fix holds neither the list nor the files of a repository inside the worktree.
        for path in worktree.paths(*diff, self._base):
            if path == self._session.spec.list_path or (self.folder / path / ".git").exists():
                left.add(path)
        if not left:
            self._remove()
        return sorted(left)

    def _snapshot(self) -> str:
        """The id of a tree with all of the worktree's files.

        It is made with a copy of the index, so that what the owner has staged stays as it is.
        """
        worktree = self._worktree
        worktree.refuse_if_midway()
        with tempfile.TemporaryDirectory() as folder:
            index = Path(shutil.copy2(self.folder / worktree.text("rev-parse", "--git-path", "index"), folder))
            worktree.must("add", "--all", index=index)
            return worktree.text("write-tree", index=index)

    def _remove(self) -> None:
        self._checkout.must("worktree", "remove", "--force", str(self.folder))
