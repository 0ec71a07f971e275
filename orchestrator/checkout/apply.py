"""Merges a run's branch into the checkout. `git merge` will not do, as it refuses over a list that is not committed."""

import os
import shutil
import tempfile
from pathlib import Path

from orchestrator.checkout.branches import branch_for, lists_on
from orchestrator.checkout.checkout import Checkout, read_text
from orchestrator.core import empty_commit, tasklist
from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import Mark
from orchestrator.core.tasklist.trailers import SESSION
from orchestrator.core.text import some

Entry = tuple[str, str]
"""A file's mode, and the id of its content."""


def find_branch(checkout: Checkout, given: str | None) -> str:
    """The branch that `given` means. That is a list, a branch, or the id of a run with a branch of its own."""
    branches = (checkout.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/greenloop/") or "").split()
    if given is None and len(branches) == 1:
        return branches[0]
    for name in (given, f"greenloop/{given}"):
        if name and name in branches:
            return name
    if (name := branch_for(checkout, checkout.locate(given))) in branches:
        return name
    others = f"Name one of: {some(branches)}." if branches else "`greenloop run` makes one."
    raise InputError(f"There is no branch for {given or checkout.default_list()}. {others}")


def unproven(checkout: Checkout, branch: str) -> list[str]:
    """The commits that Claude Code made without evidence, which the branch has and HEAD lacks, oldest first."""
    found = checkout.git("rev-list", "--reverse", "--grep=^Greenloop-Unproven: ", checkout.beyond_head(branch), "--")
    return (found or "").split()


def untested(checkout: Checkout, branch: str, commit: str) -> list[str]:
    """The files, but for the list, in which `commit` differs from the last tree that was tested on the branch."""
    tested = checkout.text("rev-list", "-1", "--first-parent", f"--grep=^{SESSION}: ", f"refs/heads/{branch}", "--")
    changed = checkout.paths("diff", "--name-only", "-z", tested, commit) if tested else []
    lists = lists_on(checkout, branch) if changed else []
    return [path for path in changed if path not in lists]


def apply(checkout: Checkout, branch: str) -> str | None:
    """Merges the branch, and returns the new HEAD, or None if there was nothing to merge. A refusal changes nothing."""
    head, tip = checkout.head(), checkout.tip(branch)
    if tip is None or checkout.holds(head, tip):
        return None
    checkout.refuse_if_midway()
    changed = checkout.paths("diff", "--name-only", "--no-renames", "-z", _common(checkout, head, tip), tip)
    path = next((each for each in lists_on(checkout, branch) if each in changed), None)
    marks = checkout.marks(branch, path) if path else []
    new = tip if checkout.holds(tip, head) else _merge(checkout, branch, head, tip, path, marks)
    if path is None or _is_committed(checkout, path):
        _check_out(checkout, branch, head, new)
    else:
        _check_out_around_the_list(checkout, branch, head, new, path, marks)
    checkout.must("update-ref", "ORIG_HEAD", head)
    head = head if checkout.commit_of_head() else ""
    checkout.must("update-ref", "-m", f"greenloop apply: {branch}", "HEAD", new, head)
    return new


def _common(checkout: Checkout, head: str, tip: str) -> str:
    """The last commit that both share. A branch that began before the user's first commit shares only its emptiness."""
    if checkout.holds(tip, empty_commit.ID):
        return checkout.git("merge-base", head, tip) or empty_commit.ID
    if common := checkout.git("merge-base", head, tip):
        return common
    raise InputError("Your commits share no history with the branch, so it cannot be merged.")


def _merge(checkout: Checkout, branch: str, head: str, tip: str, path: str | None, marks: list[Mark]) -> str:
    options = ("--write-tree", "--allow-unrelated-histories", "--name-only", "--no-messages", "-z")
    merged = checkout.attempt("merge-tree", *options, head, tip)
    if merged.returncode > 1 or not merged.stdout:
        raise InputError(f"{branch} cannot be merged: {merged.stderr.decode(errors='replace')}")
    tree, *conflicts = filter(None, os.fsdecode(merged.stdout).split("\0"))
    if merged.returncode and conflicts != [path]:
        named = some(each for each in conflicts if each != path) or "a folder's name"
        raise InputError(f"{branch} conflicts with your commits in {named}. Resolve that with: git merge {branch}")
    if path and (
        conflicts or checkout.paths("diff", "--name-only", "-z", _common(checkout, head, tip), head, "--", path)
    ):
        tree = _with(checkout, tree, path, _marked(checkout, path, _in_commit(checkout, head, path), marks))
    signed = ["-S"] if checkout.git("config", "--type=bool", "commit.gpgsign") == "true" else []
    return checkout.text("commit-tree", *signed, tree, "-p", head, "-p", tip, "-m", f"Merge branch '{branch}'")


def _check_out_around_the_list(
    checkout: Checkout, branch: str, head: str, new: str, path: str, marks: list[Mark]
) -> None:
    """Checks out `new` over a list with uncommitted edits. The file and the index keep those, and get the marks."""
    file, committed = Path(os.path.realpath(checkout.root / path)), _in_commit(checkout, head, path)
    text = tasklist.apply_marks(read_text(file, path), marks) if file.exists() else None
    listed = checkout.text("ls-files", "--stage", "--", path).split()
    staged = (listed[0], listed[1]) if listed else None
    entry = _in_commit(checkout, new, path) if staged == committed else _marked(checkout, path, staged, marks)
    _check_out(checkout, branch, head, _with(checkout, new, path, committed))
    checkout.must("update-index", "-z", "--index-info", input=_index_line(path, entry, head))
    if text is not None:
        # It may be the only copy, so it is never half written.
        with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
            draft.write(text.encode())
        shutil.copymode(file, draft.name)
        Path(draft.name).replace(file)


def _check_out(checkout: Checkout, branch: str, head: str, tree: str) -> None:
    # git guards all other uncommitted work, but would overwrite an ignored file, and bring back a deleted one.
    added = checkout.paths("diff", "--name-only", "--no-renames", "--diff-filter=AT", "-z", head, tree)
    places = {
        place for path in added for place in (Path(path), *Path(path).parents) if _is_taken(checkout, place, path)
    }
    lost = checkout.paths("ls-files", "--others", "-z", "--", *map(str, places)) if places else []
    modified = checkout.paths("diff", "--name-only", "--no-renames", "--diff-filter=M", "-z", head, tree)
    lost += sorted({*modified} & {*checkout.paths("ls-files", "--deleted", "-z")})
    checkout.git("update-index", "-q", "--refresh")
    refusal = b"" if lost else checkout.attempt("read-tree", "-m", "-u", "--dry-run", head, tree).stderr
    if lost or refusal:
        touched = checkout.paths("diff", "--name-only", "--no-renames", "-z", head, tree)
        if lost := lost or sorted({*touched} & {*checkout.uncommitted()}):
            raise InputError(
                f"{branch} is not applied, as it would overwrite your uncommitted work in {some(lost)}. "
                "Commit, stash or move that, and run `greenloop apply`."
            )
    checkout.must("read-tree", "-m", "-u", head, tree)


def _is_taken(checkout: Checkout, place: Path, wanted: str) -> bool:
    there = checkout.root / place
    return there.is_symlink() or (there.exists() if place == Path(wanted) else there.is_file())


def _is_committed(checkout: Checkout, path: str) -> bool:
    return not checkout.must("status", "--porcelain", "--ignored", "--untracked-files=all", "--", path)


def _in_commit(checkout: Checkout, commit: str, path: str) -> Entry | None:
    listed = checkout.text("ls-tree", commit, "--", path).split()
    return (listed[0], listed[2]) if listed else None


def _marked(checkout: Checkout, path: str, entry: Entry | None, marks: list[Mark]) -> Entry | None:
    if entry is None:
        return None
    content = checkout.must("cat-file", "--filters", f"--path={path}", entry[1])
    marked = tasklist.apply_marks(content.decode(errors="surrogateescape"), marks).encode(errors="surrogateescape")
    return entry[0], checkout.text("hash-object", "-w", "--stdin", f"--path={path}", input=marked)


def _with(checkout: Checkout, tree: str, path: str, entry: Entry | None) -> str:
    with tempfile.TemporaryDirectory() as folder:
        index = Path(folder, "index")
        checkout.must("read-tree", tree, index=index)
        checkout.must("update-index", "-z", "--index-info", input=_index_line(path, entry, tree), index=index)
        return checkout.text("write-tree", index=index)


def _index_line(path: str, entry: Entry | None, any_id: str) -> bytes:
    return os.fsencode(f"{' '.join(entry or ('0', '0' * len(any_id)))}\t{path}\0")
