"""A worker's first clone of a repository on its own machine."""

import os

import pytest

from tests.harness import Project
from workers.files import remove
from workers.git.clone import Clone
from workers.git.git import _environment


@pytest.fixture
def source(tmp_path):
    source = Project(tmp_path / "source", os.environ | {"GIT_CONFIG_GLOBAL": os.devnull})
    source.commit({"shop/new.py": "NEW = 1\n"})
    return source


def head(source):
    return source.git("rev-parse", "HEAD").strip()


@pytest.mark.parametrize(
    "making",
    ["clone . {}", "clone --shared . {}", "clone --depth=1 file://{source} {}", "worktree add --detach {}"],
)
def test_the_clone_is_whole_without_the_repository(source, tmp_path, making):
    folder, commit = tmp_path / "made", head(source)
    source.git(*making.format(folder, source=source.root).split())
    clone = Clone(tmp_path / "cache", str(folder))
    clone.fetch(commit)
    remove(source.root)
    remove(folder)
    assert clone.text(commit, "shop/new.py") == "NEW = 1\n"
    assert clone.git.attempt("fsck").returncode == 0


def test_what_the_copy_missed_is_fetched(source, tmp_path):
    """As when git packs the repository while it is being copied."""
    blob = source.git("rev-parse", "HEAD:shop/new.py").strip()
    loose, aside = source.root / ".git/objects" / blob[:2] / blob[2:], tmp_path / "aside"
    clone = Clone(tmp_path / "cache", str(source.root))
    clone.folder.mkdir()
    loose.rename(aside)
    clone._create()
    aside.rename(loose)
    clone.fetch(head(source))
    assert clone.text(head(source), "shop/new.py") == "NEW = 1\n"


def test_the_clone_takes_no_format_from_the_users_configuration(source, tmp_path, monkeypatch):
    (tmp_path / "config").write_text("[init]\n\tdefaultRefFormat = reftable\n")
    monkeypatch.setattr("workers.git.git._environment", _environment.__wrapped__)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    clone = Clone(tmp_path / "cache", str(source.root))
    clone.fetch(head(source))
    clone.keep(made := clone.commit(f"{head(source)}^{{tree}}", [], "Made here"))
    assert clone.git.text("rev-parse", f"refs/fetched/{made}") == made
