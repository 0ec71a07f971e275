"""Which tests and checks are run for a task, and that sparing the others weakens no evidence."""

import pytest

from tests.harness import SLUG_CODE, SLUG_TEST, honest, writes
from workers.testing import hang, in_turn

MANY = "import pytest\n\n@pytest.mark.parametrize('n', range(100))\ndef test_many(n): ...\n"
STUB = {"shop/slug.py": "def slugify(text):\n    raise NotImplementedError\n"}
COUNTER = """def pytest_sessionfinish(session):
    with open({log!r}, "a") as log:
        print(session.testscollected, file=log)
"""


def test_a_task_takes_one_run_of_the_whole_suite_and_of_each_check(project, model, tmp_path):
    log = tmp_path / "log"
    project.configure(
        '[sandbox]\nbackend = "none"',
        command="python -m pytest tests --junitxml={report}",
        optional_checks=[f"echo check >> {log}"],
    )
    project.commit({"tests/test_many.py": MANY, "tests/conftest.py": COUNTER.format(log=str(log))} | STUB)
    model.script(**honest())
    assert project.run().statuses == ["done"]
    # The canary is one more test in each run of the whole suite.
    assert log.read_text().split() == ["check", "102", "1", "103", "check", "1"]
    assert "Red: 1 test failed without the change\nGreen: 102 passed" in project.landed()[0]
    log.unlink()
    model.script(planner=hang())
    project.write({"workflow/tasks.md": "- [ ] Add slugify\n- [ ] Add more\n"})
    project.start("run")
    model.wait_for("planner", count=2)
    assert not log.exists()


NEEDS_ANOTHER = "import shop\n\ndef test_ready():\n    assert hasattr(shop, 'ready')\n"


@pytest.mark.parametrize(
    ("tests", "told"),
    [({"tests/test_ready.py": NEEDS_ANOTHER}, "pass already"), ({"tests/slug.py": SLUG_TEST}, "no added or edited")],
    ids=["it needs another test", "the suite does not run it"],
)
def test_a_test_that_is_red_only_by_itself_proves_nothing(project, model, tests, told):
    project.commit({"tests/test_many.py": f"import shop\nshop.ready = True\n{MANY}"} | STUB)
    model.script(**honest(test_maker=in_turn(writes(tests), hang()), coder=writes({"shop/slug.py": SLUG_CODE})))
    project.start("run")
    assert told in model.wait_for("test-maker", count=2, timeout=90).text
    assert model.requests_of("reviewer") == []
