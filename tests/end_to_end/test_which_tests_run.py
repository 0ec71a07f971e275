"""Which tests and checks are run for a task, and that sparing the others weakens no evidence."""

import pytest

from tests.harness import LIST, SLUG_CODE, SLUG_TEST, honest, until, writes
from workers.testing import call, finish, hang, in_turn, together, write

pytestmark = pytest.mark.canary

MANY = "import pytest\n\n@pytest.mark.parametrize('n', range(100))\ndef test_many(n): ...\n"
STUB = {"shop/slug.py": "def slugify(text):\n    raise NotImplementedError\n"}
COUNTER = """def pytest_sessionfinish(session):
    with open({log!r}, "a") as log:
        print(session.testscollected, file=log)
"""
WITH_A_PATH = "python -m pytest tests --junitxml={report}"
NEEDS_ANOTHER = "import shop\n\ndef test_ready():\n    assert hasattr(shop, 'ready')\n"


def test_a_task_takes_one_run_of_the_suite(project, model, tmp_path):
    log = tmp_path / "log"
    project.configure('[sandbox]\nbackend = "none"', command=WITH_A_PATH, optional_checks=[f"echo check >> {log}"])
    project.commit({"tests/test_many.py": MANY, "tests/conftest.py": COUNTER.format(log=str(log))} | STUB)
    model.script(**honest(coder=[together(write("shop/slug.py", SLUG_CODE), call("run_tests")), finish()]))
    assert project.run().statuses == ["done"]
    # The base, its canary, red, run_tests with its check, green, and the task's own test with a canary and by itself.
    assert log.read_text().split() == ["check", "101", "1", "1", "1", "check", "102", "check", "2", "1"]
    assert "Red was run by itself" in project.landed()[0]


@pytest.mark.heavy
def test_a_test_that_fails_by_itself_whatever_the_code_is_not_red(project, model):
    project.commit({"tests/test_many.py": f"import shop\nshop.ready = True\n{MANY}"})
    tests, code = writes({"tests/test_ready.py": NEEDS_ANOTHER}), writes({"shop/spare.py": "SPARE = 1\n"})
    model.script(**honest(test_maker=in_turn(tests, hang()), coder=code))
    project.start("run")
    assert "pass already" in model.wait_for("test-maker", count=2, timeout=90).text
    assert model.requests_of("reviewer") == []


@pytest.mark.heavy
def test_an_old_test_that_the_stubs_break_is_not_red(project, model):
    old = "from shop.prices import double\n\n\ndef test_double():\n    assert double(21) == 42\n"
    project.commit({"tests/test_many.py": MANY})
    tests = {"tests/test_prices.py": f"from shop.prices import half\n{old}\n\ndef test_half():\n    assert half\n"}
    stubs = {"shop/prices.py": "def double(n): ...\ndef half(n): ...\n"}
    model.script(**honest(test_maker=in_turn(writes(tests, stubs=stubs), hang()), coder=hang()))
    project.start("run")
    assert "passes with your stubs alone" in model.wait_for("test-maker", count=2, timeout=90).text


@pytest.mark.heavy
def test_a_test_that_fails_by_itself_notices_no_undone_hunk(project, model):
    project.configure(command=WITH_A_PATH)
    project.commit({"tests/test_early.py": "import shop\n\ndef test_early():\n    shop.ready = True\n"} | STUB)
    code = {"shop/slug.py": SLUG_CODE, "shop/spare.py": "SPARE = 1\n"}
    model.script(**honest(test_maker=writes({"tests/test_slug.py": SLUG_TEST + NEEDS_ANOTHER}), coder=writes(code)))
    assert project.run().statuses == ["done"]
    assert "No test noticed when this was undone: shop/spare.py" in project.landed()[0]


def test_the_canary_may_lie_in_a_file_that_loads_only_after_another(project, model):
    first = "import sys\nsys.modules['helper'] = sys\n__test__ = False\n"
    project.commit({"tests/test_a.py": first, "tests/test_b.py": "import helper\n\ndef test_b(): ...\n"})
    model.script(**honest())
    assert project.run().statuses == ["done"]


@pytest.mark.parametrize("where", ["file", "variable"])
def test_run_tests_keeps_the_projects_own_choice_of_tests(project, model, where):
    choice = "-k 'not slow'"
    project.configure(command=WITH_A_PATH, env={"PYTEST_ADDOPTS": choice * (where == "variable")})
    project.commit({"pytest.ini": f"[pytest]\naddopts = {choice * (where == 'file')}\n"} | STUB)
    tests = writes({"tests/test_slug.py": f"{SLUG_TEST}\ndef test_slow():\n    assert False\n"})
    coder = [together(write("shop/slug.py", SLUG_CODE), call("run_tests")), finish()]
    model.script(**honest(test_maker=tests, coder=coder))
    assert project.run().statuses == ["done"]
    assert model.requests_of("coder")[1].results[-1].endswith(" passed, 0 failed.")


@pytest.mark.heavy
def test_an_optional_check_that_has_come_to_fail_is_left_out_of_the_next_run(project, model):
    project.configure(optional_checks=[f"! grep -q teh {LIST}"])
    project.commit({})
    model.script(**honest())
    assert project.run().statuses == ["done"]
    project.git("merge", "greenloop/tasks")
    project.commit({LIST: "- [x] Add slugify\n- [ ] Add teh rest\n"})
    tests = writes({"tests/test_rest.py": "def test_rest():\n    import shop.rest\n"})
    model.script(**honest(test_maker=tests, coder=writes({"shop/rest.py": "REST = 1\n"})))
    assert project.run().statuses == ["done"]


@pytest.mark.parametrize(
    "checks",
    [
        {"optional_checks": ["touch made; false", "test -e made"]},
        {"checks": ["touch made"], "optional_checks": ["test ! -e made"]},
    ],
    ids=["it needs a check that is left out", "it stumbles over another check"],
)
def test_an_optional_check_is_tried_again_where_checks_leave_files(project, model, checks):
    project.configure(**checks)
    project.commit({})
    model.script(**honest())
    result = project.run()
    assert (result.status, model.requests_of("planner")) == (2, [])
    assert "-e made` fails before any change" in result.out + result.err


WRITERS = {
    "write-red-tests": 'action = "write-red-tests"',
    "a custom agent": 'prompt = "Write tests."\nwrites = "tests"\ntools = ["write_file", "run_tests"]',
}


@pytest.mark.parametrize("writer", WRITERS)
def test_whoever_writes_tests_sees_their_frames(project, model, writer):
    steps = (
        f'name = "own"\nstart = "tests"\n[steps.tests]\nagent = "test-maker"\n{WRITERS[writer]}\non.success = "done"\n'
    )
    project.commit({"own.toml": steps} | STUB)
    model.script(test_maker=[together(write("tests/test_slug.py", SLUG_TEST), call("run_tests")), hang()])
    project.start("submit", "--workflow", "own.toml", "--input", "task=Add slugify")
    until(lambda: len(model.requests_of("test-maker")) == 2)
    assert "tests/test_slug.py:5: in test_slugify" in model.requests_of("test-maker")[1].results[-1]
