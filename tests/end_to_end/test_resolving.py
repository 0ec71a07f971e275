"""A teammate's commit conflicts with the run's branch, and the agents resolve it."""

import pytest

from tests.harness import LIST, any_task, writes
from tests.oracle import assert_each_commit_passes
from workers.testing import by_task, call, finish, in_turn

BRANCH = "greenloop/tasks"
CODE, TESTS = "shop/prices.py", "tests/test_prices.py"


def with_functions(*names):
    """The two files, with one more function and one more test for each name."""
    code = "".join(f"\n\ndef {name}():\n    return '{name}'\n" for name in names)
    tests = "".join(
        f"\n\ndef test_{n}():\n    from shop import prices\n\n    assert prices.{n}() == '{n}'\n" for n in names
    )
    first = "from shop.prices import double\n\n\ndef test_double():\n    assert double(21) == 42\n"
    return {CODE: f"def double(n):\n    return 2 * n\n{code}"}, {TESTS: first + tests}


@pytest.fixture
def conflicting(project, model):
    code, tests = with_functions("ours")
    model.script(**any_task() | {"test_maker": writes(tests), "coder": writes(code)})
    project.commit({LIST: "- [ ] Add ours\n"})
    assert project.run().statuses == ["done"]
    code, tests = with_functions("theirs")
    project.commit(code | tests | {"pytest.ini": "[pytest]\n", LIST: "- [ ] Add ours\n- [ ] Add gamma\n"})
    model.reset()
    return project


def resolving(coder, test_maker):
    usual = any_task()
    mine = {"coder": coder, "test_maker": test_maker}
    return usual | {agent: by_task({"Merge ": script, "": usual[agent]}) for agent, script in mine.items()}


@pytest.mark.heavy
def test_the_tests_of_both_sides_must_pass_and_the_coder_sees_none(conflicting, model):
    code, tests = with_functions("ours", "theirs")
    reads = [call("read_file", path=CODE), call("search", pattern="assert"), finish()]
    coder = in_turn(reads, writes(with_functions("theirs")[0]), writes(code))
    model.script(**resolving(coder, writes(tests)))
    run = conflicting.run(None, "--autonomy", "autonomous")
    assert (run.status, run.statuses) == (0, ["done", "done"])
    told = [request.text for request in model.requests if request.agent == "coder" and "Merge " in request.task]
    assert "<<<<<<<" in told[1] and "Conflict markers are left" in told[-1] and "test_ours" in told[-1]
    assert not any("assert prices" in text for text in told)
    merge = run.tasks[0]["commit"]
    assert conflicting.git("rev-parse", f"{merge}^2") == conflicting.git("rev-parse", "main")
    assert (conflicting.on_branch(CODE), conflicting.on_branch().count("[x]")) == (code[CODE], 2)
    assert_each_commit_passes(conflicting, "python -m pytest -q")


@pytest.mark.heavy
def test_resolving_is_asked_first_and_may_not_lose_a_sides_test(conflicting, model):
    before = conflicting.git("rev-parse", BRANCH)
    asked = conflicting.run()
    assert (asked.status, asked.statuses, model.requests) == (3, ["waiting"], [])
    code, tests = with_functions("theirs")
    model.script(**resolving(writes(code), writes(tests)))
    conflicting.greenloop("approve", asked.only_task["session"])
    stuck = conflicting.run()
    assert (stuck.status, stuck.statuses, conflicting.git("rev-parse", BRANCH)) == (1, ["stuck"], before)


@pytest.mark.heavy
def test_tests_that_only_the_merge_breaks_are_mended_and_not_excused(project, model):
    model.script(
        **any_task()
        | {"coder": writes({"shop/ours.py": "from shop.prices import double\n\n\ndef value():\n    return 'ours'\n"})}
    )
    assert project.run("- [ ] Add ours\n").statuses == ["done"]
    renamed = {path: (project.root / path).read_text().replace("double", "twice") for path in (CODE, TESTS)}
    project.commit(renamed | {LIST: "- [ ] Add ours\n- [ ] Add gamma\n"})
    model.script(**resolving(writes({"shop/ours.py": "def value():\n    return 'ours'\n"}), finish()))
    assert project.run(None, "--autonomy", "autonomous").statuses == ["done", "done"]
    assert "Excused" not in "".join(project.landed())
    assert_each_commit_passes(project, "python -m pytest -q")
