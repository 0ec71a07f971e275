"""The judge of a tick that shares nothing with greenloop: a fresh clone, and the project's own commands in a shell."""

import subprocess
import tempfile
from pathlib import Path

from tests.harness import write_files

PIP = "uv venv -q && uv pip install -q -e '.[test]' pytest && .venv/bin/python -m pytest -q"
NPM = "npm install --no-audit --no-fund && npm test"


def in_a_fresh_clone(project, commit, command, files=None):
    """Runs the command on the commit, with `files` written or deleted first."""
    with tempfile.TemporaryDirectory() as folder:
        project.git("clone", "-q", "--no-checkout", ".", folder)
        project.git("-C", folder, "checkout", "-q", "--detach", project.git("rev-parse", commit).strip())
        write_files(Path(folder), files or {})
        return subprocess.run(
            ["bash", "-c", command],
            cwd=folder,
            env=project.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )


def assert_each_commit_passes(project, command):
    commits = project.git("log", "--format=%H", "--grep=^Greenloop-Session: ", "--all").split()
    assert commits
    for commit in commits:
        finished = in_a_fresh_clone(project, commit, command)
        assert finished.returncode == 0, finished.stdout
