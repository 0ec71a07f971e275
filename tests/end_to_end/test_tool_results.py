"""Whatever a tool meets, the agent gets a result, and the user's bytes stay as they were."""

import re
from types import SimpleNamespace

import pytest

from orchestrator.core.endings import Call
from orchestrator.core.session import Visit
from tests.harness import SLUG_CODE, honest, shell, writes
from workers.runtime.runner import TOOL_RETRIES, _crashed
from workers.testing import call, finish, together, write

DONE = writes({"shop/slug.py": SLUG_CODE})
LATIN = "# preço\nNAME = 'não'\n".encode("cp1252")
DEEP = "import os\nfor _ in range(2500): os.mkdir('d'); os.chdir('d')\nopen('f', 'w')"


def changed(project):
    return project.git("diff", "--name-only", "main", "greenloop/tasks").split()


@pytest.mark.heavy
def test_no_file_or_name_fails_the_task(project, model):
    calls = [
        call("run", command="ln -s loop.py shop/"),
        call("run", command="printf x > \"$(printf 'shop/caf\\351.py')\"; echo 'X = 1' > shop/kept.py"),
        call("run", command=f'python -c "{DEEP}"; echo x >> greenloop.toml'),
        call("read_file", path="shop/a\0b"),
        call("write_file", path="shop/prices.py/inside.py", content=""),
        call("write_file", path="shop/GIT~1/x.py", content=""),
        call("search", pattern="a\0b"),
        call("search", pattern="x" * 200_000),
        call("list_files", pattern="[z-a]\\"),
        call("run", command="echo a\0b"),
        call("list_files", pattern="*"),
    ]
    project.commit({"shop/ol\udce9.txt": "old\n"})
    model.script(**honest(coder=[together(*calls), DONE]))
    run = project.run()
    assert run.statuses == ["done"], run.err
    assert changed(project) == ["shop/kept.py", "shop/slug.py", "tests/test_slug.py", "workflow/tasks.md"]
    results = model.requests_of("coder")[-1].results
    assert len(results) == len(calls)
    assert "loop.py" in results[0]
    assert "shop/caf?.py: its name is not UTF-8" in results[1]
    assert "shop/ol?.txt" in results[-1]


@pytest.mark.heavy
def test_a_file_whose_name_is_not_utf8_can_be_changed(project, model):
    project.commit({"shop/ol\udce9.txt": "old\n"})
    model.script(
        **honest(coder=[together(write("shop/slug.py", SLUG_CODE), call("run_tests")), shell("echo new > shop/ol*")])
    )
    run = project.run()
    assert run.statuses == ["done"], run.err
    assert project.on_branch("shop/ol\udce9.txt") == "new\n"


def test_a_test_run_that_keeps_crashing_becomes_the_tools_result():
    def ending(faults, call):
        attempt = SimpleNamespace(visit=Visit(step="coder", number=1, faults=faults, call=call), token="t")
        return _crashed(SimpleNamespace(attempt=attempt, session=SimpleNamespace(id="a"), name="coder"), KeyError("k"))

    asked = Call(id="1", agent="tester", action="run-tests")
    assert ending(0, asked).kind == ending(TOOL_RETRIES, None).kind == "fault"
    assert ending(TOOL_RETRIES, asked).note.endswith("as it stands. KeyError: 'k'")


@pytest.mark.heavy
def test_a_windows_1252_file_keeps_its_bytes_and_the_reviewer_sees_them(project, model):
    project.commit({"a.txt": LATIN, "b.txt": LATIN})
    coder = [
        together(call("edit_file", path="a.txt", old="NAME", new="AÇÃO"), call("read_file", path="a.txt")),
        lambda request: together(
            write("a.txt", re.sub(r"(?m)^\d+\t", "", request.results[-1]) + "\nN = 1\n"),
            write("shop/slug.py", SLUG_CODE),
            call("run", command="printf '# pre\\357\\277\\275o\\n' > b.txt"),
            finish(),
        ),
    ]
    stubs = [{"path": "a.txt", "content": "AÇÃO = 1"}]
    tests = honest()["test_maker"]
    model.script(**honest(coder=coder, test_maker=[finish(stubs=stubs), tests]))
    assert project.run().statuses == ["done"]
    assert "a.txt is not UTF-8" in model.requests_of("coder")[-1].results[0]
    assert "a.txt is not UTF-8" in model.requests_of("test-maker")[-1].results[0]
    project.greenloop("apply")
    assert (project.root / "a.txt").read_bytes() == LATIN + b"N = 1\n"
    assert "-# pre\\xe7o\n" in model.requests_of("reviewer")[0].text
