"""Each failing test gets a reason, and only failures that differ get a traceback."""

from workers.ecosystems.reports import Failure
from workers.proof.summary import explain


def test_like_failures_get_a_line_each_and_one_that_differs_its_traceback():
    def failure(message):
        return Failure(outcome="failed", message=message, body=f"a.py:1: in f\n    code()\nE   {message}")

    failures = {f"t::test_a[{n}]": failure(f"assert {n} == -1") for n in range(27)} | {"t::b": failure("KeyError: 1")}
    told = explain(failures, {"test_a": "Signs."}, lambda path: False)
    assert (told.count("code()"), told.count("It checks: Signs.")) == (2, 1)
    assert "FAILED t::b\na.py:1: in f" in told
    assert told.splitlines()[-26:] == [f"FAILED t::test_a[{n}]: assert {n} == -1" for n in range(1, 27)]
