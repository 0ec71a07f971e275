"""A filter's `%f` stands for the content that is being converted, and never for the user's draft."""

import subprocess

import pytest

from workers.git.clone import Clone
from workers.git.git import GitError
from workers.git.repository import rules_of

DRAFT = b"my draft\n"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "repo/in").mkdir(parents=True)
    git(tmp_path / "repo", "init", "-q")
    return tmp_path / "repo"


def git(root, *arguments):
    identity = ("-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false")
    return subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True).stdout


def cloned(root, clean, smudge="cat"):
    (root / ".gitattributes").write_text("in/** filter=f\n*.py filter=f\n")
    (root / "in/a.txt").write_text("old\n")
    (root / "upper.sh").write_text('git rev-parse && test -s "$1" && echo "$1" && tr a-z A-Z\n')
    git(root, "config", "filter.f.clean", clean)
    git(root, "config", "filter.f.smudge", smudge)
    git(root, "add", ".")
    git(root, "commit", "-qm", "Start")
    (root / "in/a.txt").write_bytes(DRAFT)
    clone, base = Clone(root.parent / "clone", str(root), rules_of(str(root), None)), git(root, "rev-parse", "HEAD")
    clone.fetch(base.decode().strip())
    return clone, base.decode().strip()


@pytest.mark.parametrize(
    "clean",
    ["tr a-z A-Z < %f", "sh upper.sh %f", "printf '%%s 100%%%%f' %f; cat", "if test -f %f; then cat %f; else cat; fi"],
)
def test_what_is_stored_is_what_the_users_git_add_stores(root, clean):
    clone, base = cloned(root, clean)
    files = {"in/a.txt": b"new\n", "in/deep/it's $(a) %f.txt": b"other\n", "b.py": b"code\n"}
    stored = clone.stored(clone.edit(base, files), files)
    assert (root / "in/a.txt").read_bytes() == DRAFT
    assert git(root, "status", "--short") == b" M in/a.txt\n"
    (root / "in/deep").mkdir()
    for path, content in files.items():
        (root / path).write_bytes(content)
    git(root, "add", ".")
    assert stored == {path: git(root, "show", f":{path}") for path in files}


def test_a_smudge_command_does_not_bring_in_the_draft(root):
    clone, base = cloned(root, "tr a-z A-Z", "tr A-Z a-z < %f")
    assert clone.read(base, ["in/a.txt"]) == {"in/a.txt": b"old\n"}


@pytest.mark.parametrize("script", ["in/lib.sh", "in/filter"])
@pytest.mark.parametrize("reads", ["cat", 'cat "$1"'])
def test_a_filter_never_runs_the_content_as_its_own_script(root, script, reads):
    (root / "in/filter").write_text(". ./in/lib.sh\n")
    (root / "in/lib.sh").write_text(f"{reads}\n")
    clone, base = cloned(root, "sh in/filter %f")
    content = f"touch {root}/ran\n".encode()
    try:
        assert clone.stored(clone.edit(base, {script: content}), [script]) == {script: content}
    except GitError as error:
        assert "filter" in str(error)
    assert not (root / "ran").exists()
