"""Choosing a sandbox back end, and the errors when none works."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from orchestrator.core.errors import InputError
from workers.sandbox import choose
from workers.sandbox.scratch import PREFIX, fresh_scratch


@pytest.fixture(autouse=True)
def fresh_choice():
    choose.cache_clear()
    yield
    choose.cache_clear()


@pytest.fixture
def refused_bubblewrap(tmp_path, monkeypatch):
    program = tmp_path / "bwrap"
    program.write_text("#!/bin/sh\necho 'bwrap: no user namespaces' >&2; exit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")


def test_auto_falls_back_to_landlock_when_bubblewrap_is_refused(refused_bubblewrap):
    try:
        choose("landlock")
    except InputError as error:
        pytest.skip(str(error))
    assert choose("auto").name == "landlock"
    assert choose("auto") is choose("auto")


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_a_named_back_end_that_fails_is_refused_in_one_line_with_cause_and_cures(refused_bubblewrap):
    with pytest.raises(InputError, match=r'^.*no user namespaces.*install bubblewrap.*backend = "none".*\Z'):
        choose("bubblewrap")


def test_macos_imports_the_package_and_asks_for_srt():
    code = """
import sys
sys.modules["py_landlock"] = None
from workers.sandbox import choose
sys.platform = "darwin"
print(choose("none").name)
import os
os.environ["PATH"] = "/nowhere"
choose("auto")
"""
    ran = subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert ran.stdout == "none\n"
    assert "InputError: No sandbox works here (srt: srt is not on PATH). To get one, install srt" in ran.stderr


def test_a_killed_workers_folder_is_removed_and_a_live_one_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    abandoned = tmp_path / f"{PREFIX}abandoned"
    abandoned.mkdir()
    with fresh_scratch() as live:
        for folder in abandoned, live.root:
            os.utime(folder, (0, 0))
        choose("none")
        assert live.root.exists()
    assert not abandoned.exists()
