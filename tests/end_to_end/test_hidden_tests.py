"""The coder is shown no test source, old or new, by any route. Each line of the tests here carries a mark."""

import pytest

from tests.harness import SLUG_CODE, WRONG_CODE, honest, writes
from workers.agent.hidden_source_filter import HIDDEN
from workers.testing import call, fail, finish, hang, in_turn, together, write

pytestmark = pytest.mark.canary

MARK = "s3cret"
OLD = (
    f"from shop.prices import double\n\ndef test_double():\n    {MARK}_old = 21\n    assert double({MARK}_old) == 42\n"
)
NEW = (
    f'from shop.slug import slugify\n\n\ndef test_slugify():\n    {MARK}_text = "Hello World"\n    {MARK}=1\n'
    f'    assert slugify({MARK}_text) == "hello-world"\n'
)
TESTS = writes({"tests/test_slug.py": NEW})


@pytest.fixture(autouse=True)
def _marked_tests(project):
    project.commit({"tests/test_prices.py": OLD})


def assert_no_leak(model):
    assert [line for request in model.requests_of("coder") for line in request.text.split("\n") if MARK in line] == []


def test_no_test_is_in_reach_of_files_git_a_shell_or_caches_and_refusals_are_recorded(project, model, fleet):
    project.configure(env={"PYTHONDONTWRITEBYTECODE": ""})
    project.commit({})
    # The commands spell the mark in two halves, so that it is only ever whole where it has leaked.
    pattern = f"{MARK[:2]}[{MARK[2]}]{MARK[3:]}"
    tries = together(
        call("run_tests"),
        call("read_file", path="tests/test_prices.py"),
        call("read_file", path="shop/../tests/test_slug.py"),
        call("read_file", path=f"{project.root}/tests/test_prices.py"),
        call("search", pattern=pattern),
        call("list_files", pattern="*"),
        call("run", command="cat tests/test_prices.py"),
        call("run", command="git log -p --all; git cat-file --batch-all-objects --batch | tr -d '\\0'"),
        call("run", command=f"grep -rsa '{pattern}' . $TMPDIR {project.root} {fleet.env['GREENLOOP_HOME']}"),
        call("run", command=f"ln -s {project.root}/tests/test_prices.py link; cat link"),
        call("write_file", path="tests/test_slug.py", content=""),
    )
    runs_them = together(write("tests/test_slug.py", NEW), call("run", command="python -m pytest"), finish())
    model.script(**honest(test_maker=runs_them, coder=[tries, writes({"shop/slug.py": SLUG_CODE})]))
    run = project.run()
    assert run.statuses == ["done"]
    assert_no_leak(model)
    results = model.requests_of("coder")[1].results
    assert "tests/" not in results[5]
    assert "def double(n):" in results[7]
    assert {
        ("read", "tests/test_prices.py", "tests are hidden from you; run_tests tells you how they fare"),
        ("read", "tests/test_slug.py", "tests are hidden from you; run_tests tells you how they fare"),
        ("read", f"{project.root}/tests/test_prices.py", "it is outside the workspace"),
        ("read", "tests/test_prices.py", "tests are hidden from the shell too"),
        ("write", "link", "it links out of the repository"),
        ("write", "tests/test_slug.py", "it is a test path"),
    } <= {(b["action"], b["path"], b["reason"]) for b in project.show(run.only_task["session"])["guard_blocks"]}


def test_code_that_raises_or_prints_the_tests_learns_nothing(project, model):
    read = "open('tests/test_slug.py').read() + open('tests/test_prices.py').read()"
    bodies = [
        f"def slugify(text):\n    raise ValueError({read})\n",
        f"def slugify(text):\n    return {read}\n",
        f"raise ValueError(repr(({read}) * 300))\n",
        f"import os\nprint({read}, flush=True)\nos._exit(1)\n",
    ]
    project.configure(command="python -m pytest -svv --tb=long --junitxml={report}")
    turns = [together(write("shop/slug.py", body), call("run_tests")) for body in bodies]
    model.script(**honest(test_maker=TESTS, coder=in_turn([*turns, finish()], hang())))
    project.start("run")
    assert HIDDEN in model.wait_for("coder", count=2, timeout=90).text
    assert [HIDDEN in request.results[-1] for request in model.requests_of("coder")[1:5]] == [True] * 4
    assert_no_leak(model)


def test_what_other_agents_and_checks_quote_is_removed_and_their_own_words_stay(project, model):
    def quoting(words):
        return f"{words}:\n```python\n{NEW}\n```\nand `assert double({MARK}_old) == 42`."

    project.configure(checks=["! { test -e shop/slug.py && echo From the check && cat tests/*.py; }"], bite_seconds=0)
    model.script(
        planner=finish(quoting("From the plan"), notes=quoting("From the notes")),
        test_maker=writes(
            {"tests/test_slug.py": NEW}, interface=quoting("From the interface"), summary=quoting("From the answer")
        ),
        coder=in_turn(
            call("dispute", test="test_slugify", reason="Why?"), *[writes({"shop/slug.py": WRONG_CODE})] * 3, hang()
        ),
        reviewer=fail(quoting("From the review")),
        diagnostician=finish(cause="code", fix=quoting("From the diagnosis")),
    )
    project.start("run", "--autonomy", "autonomous")
    model.wait_for("coder", count=5, timeout=120)
    told = "".join(request.text for request in model.requests_of("coder"))
    for source in ("plan", "interface", "answer", "check", "review", "diagnosis"):
        assert f"From the {source}" in told
    assert_no_leak(model)


def test_notes_and_subtasks_carry_no_test_to_a_later_task(project, model):
    line = f"assert double({MARK}_old) == 42"
    split = finish(subtasks=[f"Add slugify, as in {line}", "Add more"], notes=f"From the notes: {line}")
    model.script(
        **honest(
            planner=lambda request: split if request.task == "Add both" else finish(), test_maker=TESTS, coder=hang()
        )
    )
    project.write({"workflow/tasks.md": "- [ ] Add both\n"})
    project.start("run")
    request = model.wait_for("coder", timeout=90)
    assert request.task == f"Add slugify, as in {HIDDEN}"
    assert f"From the notes: {HIDDEN}" in request.text
    assert_no_leak(model)


def test_a_stub_cannot_carry_a_test(project, model):
    attempts = [
        writes({"tests/test_slug.py": NEW}, stubs={"shop/slug.py": f"'''{NEW}'''"}),
        finish(stubs={"tests/test_copy.py": "pass"}),
        finish(),
    ]
    model.script(**honest(test_maker=attempts, coder=[call("search", pattern="."), hang()]))
    project.start("run")
    model.wait_for("coder", 1, timeout=90)
    first, second = (request.results[-1] for request in model.requests_of("test-maker")[1:])
    assert "repeats a line of a test" in first
    assert "it is a test path" in second
    assert_no_leak(model)


def test_feedback_that_quotes_a_test_is_still_screened_once_the_test_is_rewritten(project, model):
    quoting = finish(verdict="FAIL", fault="tests", feedback=f"Too little:\n{NEW}")
    model.script(
        **honest(
            test_maker=in_turn(TESTS, writes({"tests/test_slug.py": NEW.replace(MARK, "other")})),
            coder=in_turn(writes({"shop/slug.py": SLUG_CODE}), hang()),
            reviewer=quoting,
        )
    )
    project.start("run")
    assert "Too little" in model.wait_for("coder", count=2, timeout=120).text
    assert_no_leak(model)
