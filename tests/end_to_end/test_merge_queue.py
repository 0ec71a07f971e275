"""Tasks that land side by side: the whole suite runs once for each, on the very tree that lands."""

import json

import pytest

from orchestrator.store import sessions
from tests.harness import LIST, any_task, until, writes
from workers.testing import by_task, in_turn

WITNESS = """import json, pathlib, time

def test_witness():
    files = [*pathlib.Path("shop").glob("*.py"), pathlib.Path({list!r})]
    with open({log!r}, "a") as log:
        print(json.dumps({{str(file): file.read_text() for file in files}}), file=log)
    while "[x]" in files[-1].read_text() and not pathlib.Path({log!r} + ".go").exists():
        time.sleep(0.05)
"""
"""A test of no task's. It notes each tree that the whole suite runs on, and holds the tasks' runs until it may go."""


class Witness:
    def __init__(self, project, client):
        self._project, self._client, self._log = project, client, project.root.with_name("log")
        project.configure('[sandbox]\nbackend = "none"')
        project.commit({"tests/test_witness.py": WITNESS.format(list=LIST, log=str(self._log))})

    def run(self, names, *arguments):
        """Runs the tasks, and lets no whole run end before all are in the queue."""
        project, count = self._project, len(names)
        project.write({LIST: "".join(f"- [ ] Add {name}\n" for name in names)})
        id = project.run(None, "--detach", "--parallel", str(count), *arguments).json["session"]
        until(lambda: len(sessions.load(self._client.store, id).board.queue) == count, timeout=180)
        self._log.with_suffix(".go").touch()
        assert self._client.wait(id, timeout=300).status == "done"

    @property
    def tested(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]

    @property
    def landed(self):
        git = self._project.git
        return [
            {
                path: git("show", f"{commit}:{path}")
                for path in git("ls-tree", "-r", "--name-only", commit, "shop", LIST).split()
            }
            for commit in git("rev-list", "--reverse", "main..greenloop/tasks").split()
        ]


@pytest.fixture
def witness(project, client):
    return Witness(project, client)


def test_each_task_takes_one_whole_run_and_that_is_of_its_commit(project, model, witness):
    model.script(**any_task())
    witness.run(["one", "two"])
    assert sorted(witness.tested[1:], key=len) == witness.landed
    assert [message.split("Green: ")[1].split()[0] for message in project.landed()] == ["3", "4"]
    assert all("Red was run by itself" in message for message in project.landed())
    assert "The whole suite is run next" in model.requests_of("reviewer")[0].text


@pytest.mark.heavy
@pytest.mark.parametrize("workflow", ["tdd", "bugfix"])
def test_a_task_that_breaks_an_old_test_goes_back_to_its_coder_and_the_other_lands(project, model, witness, workflow):
    scripts = any_task()
    breaks = {"shop/bad.py": "def value():\n    return 'bad'\n", "shop/prices.py": "def double(n):\n    return 3 * n\n"}
    mends = breaks | {"shop/prices.py": "def double(n):\n    return n + n\n"}
    coder = by_task({"bad": in_turn(writes(breaks), writes(mends)), "": scripts["coder"]})
    test = "def test_{0}():\n    from shop.{0} import value\n\n    assert value() == '{0}'\n"
    tests = {name: writes({f"tests/test_{name}.py": test.format(name)}) for name in ("bad", "good")}
    model.script(**scripts | {"coder": coder, "reproduce": by_task(tests)})
    witness.run(["bad", "good"], "--workflow", workflow)
    assert all(tree in witness.tested for tree in witness.landed)
    assert ["shop/bad.py" in tree for tree in witness.landed] == [False, True]
    _, second = (request.text for request in model.requests_of("coder") if "bad" in request.task)
    assert "FAILED tests.test_prices::test_double" in second
    assert "assert 63 == 42" in second
    assert model.steps_of("coder") == 3
