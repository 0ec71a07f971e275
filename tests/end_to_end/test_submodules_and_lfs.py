"""Submodules and Git LFS, judged by a fresh `git clone --recurse-submodules` of what lands."""

import shutil
import subprocess
import sys

import pytest

from tests.harness import SLUG_CODE, SLUG_TEST, honest, shell, write_files, writes
from workers.git.submodules import resolved

BRANCH = "greenloop/tasks"
LOCALLY = ("-c", "protocol.file.allow=always")
BIG = "0123456789" * 500
USES_THEM = """from pathlib import Path

def test_uses_them():
    assert Path("vendor/lib/inner/name.txt").read_text() == "inner"
    assert Path("vendor/lib/logo.bin").read_text() == "logo"
    assert Path("tests/cases/case.txt").read_text() == "a hidden case"
    assert Path("tests/expected.bin").read_text() == "a hidden answer"
"""
needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")


def repository(project, name, files, submodules=()):
    """Makes a repository beside the project."""
    root = project.root.parent / name
    write_files(root, files)
    git = ("-C", root, *LOCALLY, "-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    project.git(*git, "init", "-q")
    for each in submodules:
        project.git(*git, "submodule", "add", "-q", f"../{each}")
    project.git(*git, "add", "-A")
    project.git(*git, "commit", "-qm", "Begin")


@pytest.fixture
def with_lfs(project, tmp_path):
    project.env["GIT_CONFIG_GLOBAL"] = str(tmp_path / "gitconfig")
    project.git("lfs", "install", "--skip-repo")
    project.commit({".gitattributes": "*.bin filter=lfs -text\n", "shop/table.bin": "old"})
    return project


@needs_lfs
@pytest.mark.heavy
def test_tests_get_their_content_and_what_lands_keeps_gitlinks_and_pointers(with_lfs, model, tmp_path):
    project = with_lfs
    repository(project, "inner", {"name.txt": "inner"})
    repository(project, "lib", {".gitattributes": "*.bin filter=lfs -text\n", "logo.bin": "logo"}, ["inner"])
    repository(project, "cases", {"case.txt": "a hidden case"})
    for name, path in (("lib", "vendor/lib"), ("cases", "tests/cases")):
        project.git(*LOCALLY, "submodule", "add", "-q", f"../{name}", path)
    project.git(*LOCALLY, "submodule", "update", "-q", "--init", "--recursive")
    project.commit({"tests/test_uses.py": USES_THEM, "tests/expected.bin": "a hidden answer"})
    project.write({"vendor/lib/inner/name.txt": "an uncommitted draft"})
    test = f"{SLUG_TEST}    assert open('shop/table.bin').read() == '0123456789' * 500\n"
    code = (
        f"printf '{SLUG_CODE}' > shop/slug.py; printf {BIG} > shop/table.bin; echo changed > vendor/lib/inner/name.txt;"
        "cat tests/cases/* tests/*.bin vendor/lib/logo.bin > shop/seen.txt; git grep hidden HEAD >> shop/seen.txt"
    )
    model.script(**honest(test_maker=writes({"tests/test_slug.py": test}, interface="slugify"), coder=shell(code)))
    run = project.run()
    assert run.statuses == ["done"] and "excused" not in run.err, run.err

    changed = project.git("diff", "--name-only", "main", BRANCH).split()
    assert changed == ["shop/seen.txt", "shop/slug.py", "shop/table.bin", "tests/test_slug.py", "workflow/tasks.md"]
    assert project.on_branch("shop/seen.txt") == "logo"
    fresh = tmp_path / "fresh"
    project.git(*LOCALLY, "clone", "-q", "--recurse-submodules", "-b", BRANCH, project.root, fresh)
    assert project.on_branch("shop/table.bin") == project.git("lfs", "pointer", f"--file={fresh}/shop/table.bin")
    subprocess.run([sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"], cwd=fresh, check=True)
    assert project.greenloop("apply").status == 0
    assert (project.root / "shop/table.bin").read_text() == BIG


@needs_lfs
@pytest.mark.heavy
def test_what_cannot_be_had_is_refused_with_its_cure_until_the_user_does_without(with_lfs, model):
    project = with_lfs
    (project.root / "theme").mkdir()
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},theme")
    project.commit({".gitmodules": '[submodule "theme"]\npath = theme\nurl = ../gone\n'})
    shutil.rmtree(project.root / ".git/lfs/objects")
    # `git status` may clean the work tree's copy again, which would put its content back into the store.
    project.write({"shop/table.bin": None})
    assert "The submodule theme cannot be fetched" in project.run().err
    project.configure('[git]\nwithout = ["submodules"]')
    assert "Git LFS cannot get the content of a file: shop/table.bin" in project.run().err
    project.configure('[git]\nwithout = ["submodules", "lfs"]')
    model.script(**honest(coder=writes({"shop/slug.py": SLUG_CODE, "shop/a.bin": "Raw.", "theme/a.css": "a {}"})))
    run = project.run()
    assert run.statuses == ["done"], run.err
    changed = project.git("diff", "--name-only", "main", BRANCH).split()
    assert changed == ["shop/slug.py", "tests/test_slug.py", "workflow/tasks.md"]


@pytest.mark.parametrize(
    ("url", "parent", "whole"),
    [
        ("../lib.git", "https://example.org/team/shop.git", "https://example.org/team/lib.git"),
        ("../../other/lib", "git@example.org:team/shop.git", "git@example.org:other/lib"),
        ("./lib", "/srv/shop/", "/srv/shop/lib"),
        ("ssh://example.org/lib", "/srv/shop", "ssh://example.org/lib"),
    ],
)
def test_a_relative_url_starts_from_the_superprojects(url, parent, whole):
    assert resolved(url, parent) == whole
