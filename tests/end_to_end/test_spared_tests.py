"""A task's short runs leave out the old tests of its file, and the whole run still has them."""

import pytest

from tests.harness import honest, writes

pytestmark = pytest.mark.canary

OLD = """import pytest

from shop.prices import double


@pytest.mark.parametrize("n", range(20))
def test_rows(n): ...


class TestOld:
    def test_double(self):
        assert double(21) == 42
"""
NEW = "\n\ndef test_half():\n    assert half(4) == 2\n"
DOUBLE = "def double(n):\n    return 2 * n\n"
COUNTER = """def pytest_sessionfinish(session):
    with open({log!r}, "a") as log:
        print(session.testscollected, file=log)
"""


def test_red_its_counterpart_the_canary_and_the_mutation_check_run_only_the_new_test(project, model, tmp_path):
    log = tmp_path / "log"
    project.configure('[sandbox]\nbackend = "none"')
    project.commit({"tests/test_prices.py": OLD, "tests/conftest.py": COUNTER.format(log=str(log))})
    tests = {"tests/test_prices.py": OLD.replace("import double", "import double, half") + NEW}
    stubs = {"shop/prices.py": f"{DOUBLE}\n\ndef half(n): ...\n"}
    code = {"shop/prices.py": f"SPARE = 1\n{DOUBLE}\n\ndef half(n):\n    return n // 2\n"}
    model.script(**honest(test_maker=writes(tests, stubs=stubs), coder=writes(code)))
    assert project.run().statuses == ["done"]
    base, red, green, mutations = ["21", "1"], ["0", "1"], ["22", "2", "1"], ["1", "1", "0"]
    assert log.read_text().split() == [*base, *red, *green, *mutations]
    (message,) = project.landed()
    assert "Red: 1 test failed without the change\nGreen: 22 passed" in message
    assert "No test noticed when this was undone: shop/prices.py:1\n" in message
