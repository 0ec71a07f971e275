"""`Frozen.but` is checked: by mypy for names and values, and at run time for names."""

import re
import subprocess
import sys

import pytest

from orchestrator.core.session import Visit
from tests.harness import ROOT

CALLS = """
from typing import Self

from orchestrator.core.frozen import Frozen


class Visit(Frozen):
    token: str | None = None

    @property
    def busy(self) -> bool:
        return bool(self.token)

    def cleared(self) -> Self:
        return self.but(tokn=None)  # call-arg


class Later(Visit):
    faults: tuple[int, ...] = ()


def calls(visit: Visit, later: Later, either: Visit | Later, more: dict[str, object]) -> Later:
    visit.but(tokn=None)  # call-arg
    visit.but(token=1)  # arg-type
    visit.but(busy=True)  # call-arg
    later.but(faults=[1])  # arg-type
    later.but(token=None).but(tokn=None)  # call-arg
    either.but(faults=())  # call-arg
    later.but(token=1, **more)  # arg-type
    Later(token=1)  # arg-type
    later.but(token=None, **more)
    return later.but(token="a", faults=(1,))
"""


def test_a_name_that_is_no_field_fails_at_run_time():
    visit = Visit(step="red", number=1, token="a")
    assert visit.but(token=None) == Visit(step="red", number=1)
    with pytest.raises(TypeError, match="Visit has no field tokn"):
        visit.but(faults=1, tokn=None)


def test_mypy_refuses_a_wrong_name_or_a_value_of_the_wrong_type(tmp_path):
    (tmp_path / "calls.py").write_text(CALLS)
    command = [sys.executable, "-m", "mypy", "--cache-dir", str(tmp_path / "cache"), str(tmp_path / "calls.py")]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    expected = [(str(at), line.partition("# ")[2]) for at, line in enumerate(CALLS.split("\n"), 1) if "# " in line]
    assert re.findall(r"calls\.py:(\d+): error: .*\[([\w-]+)\]", said) == expected, said
