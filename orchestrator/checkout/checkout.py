"""The user's checkout, which only `apply` and `init` ever change."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from orchestrator.core import empty_commit
from orchestrator.core.errors import InputError
from orchestrator.core.jobs import DEFAULT_LIST, ROOT_LIST
from orchestrator.core.settings import FILE, INSTRUCTION_FILES, Settings, read_settings
from orchestrator.core.tasklist import Mark, specs, trailers
from orchestrator.core.text import one_line, some
from orchestrator.core.validation import decode

LARGEST_FILE = 20_000_000
_NO_PROJECT = re.compile(rf"(?i)^(\.|specs?/|docs?/|openspec/|licen[cs]e|{FILE}$)|\.(md|mdx|rst|png|jpg|svg|pdf)$")
"""The files that a repository with no commit may hold: a list, and what describes the project to come."""


@dataclass(frozen=True)
class Checkout:
    """A work tree of the user's, and the git commands that are run in it."""

    root: Path

    @classmethod
    def around(cls, folder: str | Path | None) -> "Checkout":
        """The checkout that holds `folder`, or else the working directory."""
        start = Path(folder or ".").expanduser().resolve()
        if not start.is_dir():
            raise InputError(f"There is no folder {folder}.")
        root = next((each for each in (start, *start.parents) if (each / ".git").exists()), None)
        if root is None:
            raise InputError(f"{start} is not in a git repository. Run `git init`, or give --repo.")
        return cls(root)

    def git(self, *arguments: str) -> str | None:
        """What git prints, or None if it fails."""
        finished = self.attempt(*arguments)
        return None if finished.returncode else finished.stdout.decode(errors="replace").rstrip("\n")

    def must(self, *arguments: str, input: bytes = b"", index: Path | None = None) -> bytes:
        """What git prints. Raises InputError if it fails."""
        finished = self.attempt(*arguments, input=input, index=index)
        if finished.returncode:
            said = one_line(finished.stderr.decode(errors="replace"), 600)
            raise InputError(f"`git {arguments[0]}` failed in {self.root}. {said}")
        return finished.stdout

    def text(self, *arguments: str, input: bytes = b"", index: Path | None = None) -> str:
        return os.fsdecode(self.must(*arguments, input=input, index=index)).rstrip("\n")

    def paths(self, *arguments: str) -> list[str]:
        return self.text(*arguments).split("\0")[:-1]

    def attempt(
        self, *arguments: str, input: bytes = b"", index: Path | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        env = {
            name: value
            for name, value in os.environ.items()
            if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
        } | ({"GIT_INDEX_FILE": str(index)} if index else {})
        command = ["git", "--no-optional-locks", "--literal-pathspecs", "-C", str(self.root), *arguments]
        try:
            finished = subprocess.run(command, input=input, capture_output=True, env=env)
        except FileNotFoundError:
            raise InputError("git is not installed.") from None
        if b"dubious ownership" in finished.stderr:
            raise InputError(
                f"{self.root} belongs to another user, so git will not read it. See safe.directory in git's manual."
            )
        return finished

    def holds(self, name: str, commit: str) -> bool:
        """Whether `commit` is in the history of `name`."""
        return self.git("merge-base", "--is-ancestor", commit, name) is not None

    def tip(self, branch: str | None) -> str | None:
        return self.git("rev-parse", "--verify", "--quiet", f"refs/heads/{branch}^{{commit}}") if branch else None

    def refuse_if_midway(self) -> None:
        folder = Path(self.text("rev-parse", "--absolute-git-dir"))
        signs = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
        if any((folder / sign).exists() for sign in signs) or self.must("ls-files", "--unmerged"):
            raise InputError(f"A merge or a rebase is under way in {self.root}. Finish or abort it first.")

    def marks(self, branch: str, list_path: str) -> list[Mark]:
        """The marks that the branch has made in its list, and that HEAD lacks."""
        log = self.git(*trailers.LOG_ARGUMENTS, self.beyond_head(branch), "--") or ""
        marks = [each.mark for each in trailers.read(log)]
        return trailers.standing(marks, self.committed_text(f"refs/heads/{branch}", list_path)) if marks else []

    def committed_text(self, commit: str, path: str) -> str:
        """A file as git would check it out, or nothing if the commit lacks it."""
        return self.git("cat-file", "--filters", f"{commit}:{path}") or ""

    def has(self, path: str) -> bool:
        return os.path.lexists(self.root / path)

    def default_list(self) -> str:
        return DEFAULT_LIST if self.has(DEFAULT_LIST) else ROOT_LIST

    def uncommitted_specs(self, list_path: str) -> dict[str, str]:
        folder = (self.root / list_path).parent
        nearby = (*folder.glob("*.md"), *(file for name in specs.FOLDERS for file in (folder / name).rglob("*")))
        # A link may not carry a file from elsewhere on the machine to the model.
        paths = [file.relative_to(self.root).as_posix() for file in nearby if file.is_file() and file.resolve() == file]
        if not (paths := [path for path in paths if specs.may_be_spec(list_path, path) and path.isprintable()]):
            return {}
        changed = self.paths("diff", "--name-only", "-z", self.head(), "--", *paths)
        changed += self.paths("ls-files", "--others", "-z", "--", *paths)
        texts = {path: (self.root / path).read_text("utf-8-sig", errors="replace") for path in changed}
        return specs.within_limit(specs.specs_among(list_path, texts))

    def head(self) -> str:
        """The commit that work starts from. Before the first, that is an empty one, to which HEAD is not moved."""
        if head := self.commit_of_head():
            return head
        files = self.paths("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        if project := [path for path in files if not _NO_PROJECT.search(path)]:
            raise InputError(
                f"{self.root} has no commit yet, so agents would not see {some(project, 3)}. Commit first."
            )
        return self.empty_commit()

    def commit_of_head(self) -> str | None:
        return self.git("rev-parse", "--verify", "--quiet", "HEAD^{commit}")

    def empty_commit(self) -> str:
        self.must("hash-object", "-w", "-t", "tree", "--stdin")
        return self.text("hash-object", "-w", "-t", "commit", "--stdin", input=empty_commit.CONTENT)

    def beyond_head(self, branch: str) -> str:
        """The range of the branch's commits that HEAD lacks."""
        return f"{'HEAD..' if self.commit_of_head() else ''}refs/heads/{branch}"

    def identity(self) -> tuple[str, str] | None:
        name, _, rest = (self.git("var", "GIT_AUTHOR_IDENT") or "").partition(" <")
        return (name, rest.partition(">")[0]) if name else None

    def uncommitted(self) -> list[str]:
        return [
            entry[3:] for entry in (self.git("status", "--porcelain", "--no-renames", "-z") or "").split("\0") if entry
        ]

    def locate(self, given: str | Path | None) -> str:
        """A file's path from the root. It is looked for from the working directory first."""
        places = (
            [Path(given).expanduser().resolve(), (self.root / given).resolve()]
            if given
            else [(self.root / self.default_list()).resolve()]
        )
        inside = [place for place in places if place.is_relative_to(self.root)]
        found = next((place for place in inside if place.exists()), None)
        if found is None and (places[0].exists() or not inside):
            raise InputError(f"{given or self.default_list()} is outside the repository {self.root}. Move it inside.")
        return (found or inside[0]).relative_to(self.root).as_posix()

    def settings(self) -> Settings:
        return read_settings(read_text(self.root / FILE, FILE)) if (self.root / FILE).exists() else Settings()

    def instructions(self) -> str:
        # A link may not carry a file from elsewhere on the machine to the model.
        files = [
            file
            for name in INSTRUCTION_FILES
            if (file := (self.root / name).resolve()).is_file() and file.is_relative_to(self.root)
        ]
        return "\n\n".join(dict.fromkeys(file.read_text("utf-8-sig", errors="replace") for file in files))


def read_text(file: Path, name: str, missing: str = "") -> str:
    try:
        with file.open("rb") as opened:
            content = opened.read(LARGEST_FILE + 1)
    except FileNotFoundError:
        raise InputError(missing or f"There is no file {name}.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None
    if len(content) > LARGEST_FILE:
        raise InputError(f"{name} is larger than {LARGEST_FILE:,} bytes.")
    return decode(name, content)


def read_list(file: Path, name: str) -> str:
    return read_text(file, name, f'There is no task list at {name}. Write one, with lines like "- [ ] Add slugify".')
