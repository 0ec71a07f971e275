"""Submodules: fetching their commits into a clone, and the tree that holds their files in place of their gitlinks."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from orchestrator.core.errors import InputError
from orchestrator.core.settings import FILE
from orchestrator.core.text import one_line, without_passwords
from workers.files import locked
from workers.git.git import Git, git_directory, split

SUBMODULE = "160000"
_REMOTE = re.compile(r"(https?|ssh|git)://|[^/:]+:(?!//|:)")


@dataclass(frozen=True)
class Superproject:
    """A repository that has submodules, and where its own are to be found."""

    url: str
    """What relative URLs start from."""
    checkout: Path | None = None
    directory: Path | None = None
    """Its git directory on this machine, which holds those of the submodules that the user has initialised."""

    @classmethod
    def at(cls, url: str) -> "Superproject":
        if not url.startswith("/"):
            return cls(url)
        directory = git_directory(Path(url))
        return cls(_setting(directory, "remote.origin.url") or url, Path(url), directory)


@dataclass(frozen=True)
class Submodules:
    git: Git
    """The clone's git. The submodules' objects go into that clone too."""
    serves: Callable[[str], bool]
    """Whether this worker may read the repository at a URL."""

    def files(self, tree: str, parent: Superproject, prefix: str = "") -> Iterator[tuple[str, tuple[str, str] | None]]:
        """The changes to a tree that make it what `git clone --recurse-submodules` checks out."""
        declared = self._declared(tree)
        for path, (mode, commit) in self._listing(tree):
            if mode != SUBMODULE or path not in declared:
                continue
            source = self._fetch(commit, parent, path, *declared[path], shown=prefix + path)
            yield prefix + path, None
            yield from ((f"{prefix}{path}/{inner}", entry) for inner, entry in self._listing(commit))
            yield from self.files(commit, source, f"{prefix}{path}/")

    def _listing(self, tree: str) -> list[tuple[str, tuple[str, str]]]:
        listed = (line.split("\t", 1) for line in split(self.git("ls-tree", "-r", "-z", tree)))
        return [(path, (details[:6], details.rpartition(" ")[2])) for details, path in listed]

    def _declared(self, tree: str) -> dict[str, tuple[str, str]]:
        """The name and the URL for each path in `.gitmodules`, less those that git is told not to check out."""
        listed = split(self.git.attempt("config", "--no-includes", "--blob", f"{tree}:.gitmodules", "-lz").stdout)
        config = {key: value for key, _, value in (entry.partition("\n") for entry in listed)}
        names = [found[1] for key in config if (found := re.fullmatch(r"submodule\.(.+)\.path", key))]
        return {
            posixpath.normpath(config[f"submodule.{name}.path"]): (name, config.get(f"submodule.{name}.url", ""))
            for name in names
            if config.get(f"submodule.{name}.update") != "none" and ".." not in name.split("/")
        }

    def _fetch(self, commit: str, parent: Superproject, path: str, name: str, url: str, shown: str) -> Superproject:
        """Fetches a submodule's commit: from the user's own copy if that has it, and otherwise from its URL."""
        chosen = _setting(parent.directory, f"submodule.{name}.url") if parent.directory else ""
        url = chosen or resolved(url, parent.url)
        checkout = parent.checkout / path if parent.checkout else None
        places = [checkout / ".git"] if checkout else []
        places += [parent.directory / "modules" / name] if parent.directory else []
        here = [git_directory(place.parent if place.is_file() else place) for place in places if place.exists()]
        found = Superproject(url, checkout, here[0] if here else None)
        ref, git = f"refs/submodules/{commit}", Git(self.git.directory, as_user=True)
        if (git.directory / ref).exists():
            return found
        # As in git, a committed URL may not name a folder of this machine unless the user allows that.
        is_open = chosen or _REMOTE.match(url) or _setting(git.directory, "protocol.file.allow") == "always"
        said = f"{url} may not be read here"
        with locked(git.directory.parent / "clone.lock"):
            for source in (*map(str, here), *([url] if is_open and self.serves(url) else [])):
                # The folder has the same owner as the checkout, which git has been found to trust.
                trusting = ["--upload-pack=git -c 'safe.directory=*' upload-pack"] if source != url else []
                fetch = ("fetch", "--quiet", "--no-tags", "--update-shallow", *trusting, "--", source)
                if (tried := git.attempt(*fetch, f"+{commit}:{ref}")).returncode == 0:
                    return found
                said = one_line(tried.stderr.decode(errors="replace"), 400)
        raise InputError(
            f"The submodule {shown} cannot be fetched at {commit[:10]}: {without_passwords(said).rstrip('.')}. "
            "Run `git submodule update --init --recursive`, or push that commit. "
            f'If the tests need no submodule, set [git] without = ["submodules"] in {FILE}.'
        )


def _setting(directory: Path, name: str) -> str:
    return Git(directory, as_user=True).attempt("config", "--get", name).stdout.decode(errors="replace").strip()


def resolved(url: str, parent: str) -> str:
    """A submodule's URL. One that begins with `./` or `../` is relative to its superproject's."""
    if not url.startswith(("./", "../")):
        return url
    start = re.match(r"\w+://[^/]*|[^/:]+:|", parent)
    assert start
    return start[0] + posixpath.normpath(posixpath.join(parent[start.end() :], url))
