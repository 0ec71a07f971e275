"""The back end for macOS, as far as Linux can show it."""

import shutil
import socket
import sys
from pathlib import Path

import pytest

from tests.harness import honest, processes_in
from workers.sandbox import Policy, choose

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(not shutil.which("srt"), reason="srt is not installed")]


def test_a_command_keeps_to_its_workspace_and_leaves_nothing_behind(tmp_path, monkeypatch):
    for path in ("work/sealed/file", "shown/file", "shown/hidden/file", "elsewhere/file"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("text")
    monkeypatch.setenv("MADE_UP_TOKEN", "made-up")
    work = tmp_path / "work"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        tries = {
            "write": "touch new",
            "read-shown": "cat ../shown/file",
            "own-variable": 'test "$OWN" = "a b"',
            "temporary": 'touch "$TMPDIR/file" "$HOME/file"',
            "write-sealed": "echo more >> sealed/file",
            "write-shown": "echo more >> ../shown/file",
            "read-hidden": "cat ../shown/hidden/file",
            "read-elsewhere": "cat ../elsewhere/file",
            "workers-variable": 'test -n "$MADE_UP_TOKEN"',
            "connect": f"echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}",
        }
        script = "".join(f"({command}) >/dev/null 2>&1 && echo {name}\n" for name, command in tries.items())
        read, hide = [work / "sealed", tmp_path / "shown"], [tmp_path / "shown/hidden"]
        policy = Policy(cwd=work, write=[work], read=read, hide=hide, env={"OWN": "a b"})
        finished = choose("srt").run(f"{script}setsid sleep 60 & exit 7", policy)
    assert (finished.status, finished.output.split()) == (7, ["write", "read-shown", "own-variable", "temporary"])
    assert sorted(path.name for path in work.iterdir()) == ["new", "sealed"]
    assert not processes_in(work)


def test_a_command_is_ended_at_its_limit(tmp_path):
    policy = Policy(cwd=tmp_path, write=[tmp_path], read=[Path(sys.base_prefix)], timeout=2)
    assert choose("srt").run("sleep 60", policy).ended == "timeout"
    assert not processes_in(tmp_path)


def test_a_task_lands(project, model):
    project.configure('[sandbox]\nbackend = "srt"')
    model.script(**honest())
    run = project.run()
    assert run.statuses == ["done"], run.err
    assert "sandbox: srt" in run.err
