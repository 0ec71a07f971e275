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


def test_a_reason_of_mochas_holds_the_values_that_only_its_body_has():
    head = "Expected values to be strictly equal:"

    def failure(got):
        body = f"{head}\n+ actual - expected\n\n+ '{got}'\n- '0B'\n   ^\n\n      + expected - actual\n\n      -{got}"
        return Failure(outcome="failed", message=head, body=f"{body}\n    at run (node:internal/timers:1:1)")

    told = explain({"a": failure("1KB"), "b": failure("-0B")}, {}, None)
    assert told.endswith(f"FAILED b: {head} + '-0B' - '0B'")
    assert "node:internal" not in told
