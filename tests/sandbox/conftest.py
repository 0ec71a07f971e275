"""A sandbox for set-up commands, with none of this machine's index settings."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from uv import find_uv_bin

from orchestrator.core.errors import InputError
from workers.sandbox import Policy, Sandbox, choose
from workers.sandbox.installers import PASSED


@dataclass
class Box:
    sandbox: Sandbox
    work: Path
    known: Path

    def trusted(self, command, stop=None, **more):
        read = [Path(sys.base_prefix), Path(find_uv_bin())]
        policy = Policy(self.work, [self.work], read, network=True, known_hosts=self.known, timeout=120, **more)
        return self.sandbox.run(command, policy, stop)

    def confined(self, command, **more):
        return self.trusted(command, indexes_only=True, **more)


@pytest.fixture
def box(request, tmp_path, monkeypatch):
    try:
        sandbox = choose(getattr(request, "param", "auto"))
    except InputError as error:
        pytest.skip(str(error))
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")))
    for name in list(os.environ):
        if PASSED.fullmatch(name) or name.startswith(("XDG_", "CARGO_", "PIP_", "GREENLOOP_SETUP")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("work", "home"):
        (tmp_path / name).mkdir()
    return Box(sandbox, tmp_path / "work", tmp_path / "hosts")
