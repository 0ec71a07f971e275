"""Decides which branch a task list lands on. A branch belongs to the list that its commits mark."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from orchestrator.checkout.checkout import Checkout
from orchestrator.core import tasklist
from orchestrator.core.errors import InputError
from orchestrator.core.jobs import DEFAULT_LIST, DEFAULT_LISTS, ROOT_LIST, TASK_BRANCH, branches_for
from orchestrator.core.tasklist import trailers

REMOTE_SECONDS = 60
REMOTE_DEPTH = 50


def branch_for(checkout: Checkout, list_path: str) -> str:
    """The list's plain branch name, unless it has its unique one already or another list has the plain one."""
    plain, unique = branches_for(list_path)
    if (
        plain == unique
        or checkout.tip(unique)
        or checkout.git("rev-parse", "--verify", f"refs/remotes/origin/{unique}")
    ):
        return unique
    lists = lists_on(checkout, plain)
    if list_path in lists:
        return plain
    is_reserved = list_path == ROOT_LIST and checkout.has(DEFAULT_LIST)
    # A list that is gone, and whose work has all been taken, has no more use for the name.
    is_taken = any(map(checkout.has, lists)) or (lists and not checkout.holds("HEAD", f"refs/heads/{plain}"))
    return unique if is_reserved or is_taken else plain


def lists_on(checkout: Checkout, branch: str) -> list[str]:
    """The lists that the branch marks beyond HEAD, latest first. If HEAD has it all, the last that it marked."""
    if checkout.tip(branch) is None:
        return []
    log = ("log", "--format=%x00%H", "--name-only", "--no-renames", "--no-show-signature", "-z", *trailers.MARKING)
    for commits in ([checkout.beyond_head(branch)], ["-1", f"refs/heads/{branch}"]):
        found = []
        for record in filter(None, (checkout.git(*log, *commits, "--") or "").split("\0\0")):
            commit, *changed = (part.removeprefix("\n") for part in record.strip("\0").split("\0"))
            named = [path for path in changed if branch.partition(TASK_BRANCH)[0] in branches_for(path)]
            # A task may change another file whose name has the same slug as its list.
            found += named if len(named) < 2 else [path for path in named if _is_marked(checkout, commit, path)]
        if found:
            return list(dict.fromkeys(found))
    return []


def _is_marked(checkout: Checkout, commit: str, path: str) -> bool:
    """Whether the file has the task that the commit marks."""
    marks = trailers.read(checkout.git(*trailers.LOG_ARGUMENTS, "-1", commit) or "")
    with suppress(InputError):
        tasks = tasklist.read(checkout.committed_text(commit, path))
        return any(tasks.state_of(each.mark.key) for each in marks)
    return False


class _RemoteCopy(Checkout):
    """A repository with no work tree, whose files are those of HEAD."""

    def has(self, path: str) -> bool:
        return bool(self.git("ls-tree", "HEAD", "--", path))


def remote_list(url: str, given: str | None) -> tuple[str, str]:
    """The list's path and branch in a remote repository. If only workers can reach it, the usual names are assumed."""
    path = given or DEFAULT_LIST
    plain, unique = branches_for(path)
    if plain == unique:
        return path, unique
    with tempfile.TemporaryDirectory() as folder, suppress(InputError, subprocess.TimeoutExpired):
        copy = _shallow_copy(url, Path(folder), [path] if given else list(DEFAULT_LISTS))
        path = given or copy.default_list()
        return path, branch_for(copy, path)
    return path, unique if path == ROOT_LIST else plain


def _shallow_copy(url: str, folder: Path, lists: list[str]) -> Checkout:
    """The recent commits and trees of HEAD and of these lists' branches, with no file's content."""
    copy = _RemoteCopy(folder)
    copy.must("init", "--quiet", "--template=")
    refs = {f"refs/heads/{name}" for path in lists for name in branches_for(path)}
    wanted = ["+HEAD:refs/heads/base", *(f"+{ref}*:{ref}*" for ref in sorted(refs))]
    options = ["--quiet", "--no-tags", "--update-head-ok", f"--depth={REMOTE_DEPTH}", "--filter=blob:none"]
    command = ["git", f"--git-dir={folder}/.git", "fetch", *options, "--", url, *wanted]
    env, null = os.environ | {"GIT_TERMINAL_PROMPT": "0"}, subprocess.DEVNULL
    # With no terminal, ssh cannot ask for a password either.
    with subprocess.Popen(command, env=env, stdin=null, stdout=null, stderr=null, start_new_session=True) as git:
        try:
            git.wait(REMOTE_SECONDS)
        finally:
            if git.returncode is None:
                os.killpg(git.pid, signal.SIGKILL)
    if git.returncode:
        raise InputError(f"{url} cannot be read from here.")
    copy.must("symbolic-ref", "HEAD", "refs/heads/base")
    return copy
