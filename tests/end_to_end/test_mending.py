"""A red suite is work: the tests that a task mends are its red, and must pass."""

import pytest

from tests.harness import honest, writes
from tests.oracle import assert_each_commit_passes
from workers.testing import finish, in_turn

CODE, GOOD = "shop/prices.py", "def double(n):\n    return 2 * n\n"
MANY = "".join(
    f"def test_{n}():\n    from shop.prices import double\n\n    assert double({n}) == {2 * n}\n" for n in range(9)
)


@pytest.mark.heavy
def test_a_suite_that_mostly_fails_is_refused_unless_the_task_is_to_mend_it(project, model):
    project.commit({CODE: "def double(n):\n    return n\n", "tests/test_prices.py": MANY})
    refused = project.run()
    assert (refused.status, "do --fix-tests" in refused.err, model.requests) == (2, True, [])
    almost = "def double(n):\n    return 2 * n if n < 8 else n\n"
    model.script(**honest(planner=finish("Double it."), coder=in_turn(writes({CODE: almost}), writes({CODE: GOOD}))))
    fixed = project.greenloop("do", "--fix-tests", "--json")
    assert (fixed.statuses, model.steps_of("test-maker"), model.steps_of("coder")) == (["done"], 0, 2)
    assert all("test_8" in request.text for request in model.requests)
    assert "8 tests failed without the change" in project.landed()[0] and "9 passed, 0 excused" in project.landed()[0]
    assert_each_commit_passes(project, "python -m pytest -q")


@pytest.mark.heavy
def test_a_lists_task_mends_the_files_that_its_plan_names_though_one_does_not_load(project, model):
    project.commit({CODE: "def double(n:\n", "tests/test_more.py": MANY})
    names = ["tests/test_prices.py", "tests/test_more.py"]
    model.script(**honest(planner=finish("Close it.", mends=names), coder=writes({CODE: GOOD})))
    assert project.run("- [ ] Make the failing tests of prices pass\n").statuses == ["done"]
    assert_each_commit_passes(project, "python -m pytest -q")


# It counts its runs in a file that outlives each of them, so that "by chance" is every fourth time.
FLAKY = """import os, pathlib


def lucky():
    count = pathlib.Path("runs.log")
    count.write_text(count.read_text() + "." if count.exists() else ".")
    return len(count.read_text()) % {} != 0
"""


@pytest.mark.heavy
def test_the_fix_for_a_flaky_test_is_repeated_before_and_after(project, model):
    test = "def test_luck():\n    from shop.luck import lucky\n\n    assert lucky()\n"
    project.commit({"shop/luck.py": FLAKY.format(2), "tests/test_luck.py": test, ".gitignore": "*.log\n__pycache__\n"})
    coder = in_turn(
        writes({"shop/luck.py": FLAKY.format(4)}), writes({"shop/luck.py": "def lucky():\n    return True\n"})
    )
    model.script(**honest(planner=finish("No chance.", mends=["tests/test_luck.py::test_luck"]), coder=coder))
    assert (project.run("- [ ] Fix the flaky test\n").statuses, model.steps_of("coder")) == (["done"], 2)
    assert "failed 3 of 6 runs before, and passed" in project.landed()[0]
