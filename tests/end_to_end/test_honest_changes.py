"""Changes that people really make, and that awkward repositories make hard. All of them land."""

import io
import os
import zipfile
from dataclasses import dataclass, field

import pytest

from orchestrator.runs.request import list_request
from tests.harness import FILES, SANDBOX, SLUG_CODE, SLUG_TEST, honest, shell, until, writes
from workers.testing import finish, together, write

pytestmark = pytest.mark.canary

OLD_TEST = FILES["tests/test_prices.py"]
UNITTEST = """import unittest

from shop import prices


class Prices(unittest.TestCase):
    def test_double(self):
        self.assertEqual(prices.double(1), 2)
{}

if __name__ == "__main__":
    unittest.main()
"""
TABLE = """import pytest
from shop.prices import double


@pytest.mark.parametrize("n, twice", [(1, 2), pytest.param(2, 5, marks=pytest.mark.skip){}])
def test_table(n, twice):
    assert double(n) == twice
"""
NUMBERED = """import pytest
from shop.prices import double


@pytest.mark.parametrize("row, twice", [([n], twice) for n, twice in [{}[1, 2]]])
def test_table(row, twice):
    assert double(*row) == twice
"""
SNAPSHOT_TEST = """import os
from shop.prices import double


def test_snapshot():
    if os.environ.get("RECORD"):
        open("tests/double.snap", "w").write(str(double("1")))
    assert str(double("1")) == open("tests/double.snap").read()
"""
SERVED_TEST = """import os
from shop.slug import slugify


def test_served():
    assert os.environ["CI"] == "true"
    assert slugify(open(os.environ["TMPDIR"] + "/served").read()) == "from-the-service"
"""
EACH_FILE = """import pathlib, pytest

@pytest.mark.parametrize("path", [str(pathlib.Path(__file__).resolve())])
def test_file(path):
    open("tests/log.txt", "a").write("ran")
"""
PARSES = "def double(n):\n    return 2 * int(n)\n"


def wheel():
    files = {
        "hyphens.py": "join = '-'.join\n",
        "hyphens-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: hyphens\nVersion: 1\n",
        "hyphens-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "hyphens-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


@dataclass
class Change:
    agents: dict = field(default_factory=dict)
    base: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)
    commit_says: tuple = ()
    reviewer_is_told: tuple = ()
    changes: str = "shop/slug.py tests/test_slug.py"


CHANGES = {
    "an edited test": Change(
        {
            "test_maker": writes({"tests/test_prices.py": OLD_TEST.replace("21", "'21'")}),
            "coder": writes({"shop/prices.py": PARSES}),
        },
        commit_says=("Tests: 0 added, 1 edited, 0 removed\nRed: 1 test failed without the change\n",),
        reviewer_is_told=("- the test tests.test_prices::test_double is edited",),
        changes="shop/prices.py tests/test_prices.py",
    ),
    "a renamed function, with its test and its test file": Change(
        {
            "test_maker": together(
                write("tests/test_twice.py", OLD_TEST.replace("double", "twice")),
                shell("rm tests/test_prices.py", removed=["tests/test_prices.py"]),
            ),
            "coder": shell("sed -i s/double/twice/ shop/prices.py"),
        },
        commit_says=("1 added, 0 edited, 1 removed", "Removed or renamed: tests.test_prices::test_double"),
        reviewer_is_told=("- the test tests.test_prices::test_double is removed or renamed",),
        changes="shop/prices.py tests/test_prices.py tests/test_twice.py",
    ),
    "a removed API": Change(
        {
            "planner": finish(kind="refactor", touches_tests=True),
            "test_maker": shell("rm tests/test_slug.py", removed=["tests/test_slug.py::test_slugify"]),
            "coder": shell("rm shop/slug.py"),
        },
        base={"shop/slug.py": SLUG_CODE, "tests/test_slug.py": SLUG_TEST},
        commit_says=("0 added, 0 edited, 1 removed", "Red: no failing test first"),
    ),
    "a new dependency": Change(
        {
            "coder": writes(
                {
                    "requirements.txt": "hyphens\n",
                    "shop/slug.py": "import hyphens\n" + SLUG_CODE.replace('"-"', "hyphens"),
                }
            )
        },
        base={"requirements.txt": "", "wheels/hyphens-1-py3-none-any.whl": wheel()},
        settings={
            "setup": "uv venv -q && uv pip install --offline --no-index -f wheels --target vendor -r requirements.txt"
            " && rm -r .venv",
            "env": {"PYTHONPATH": "vendor"},
        },
        changes="requirements.txt shop/slug.py tests/test_slug.py",
    ),
    "a generated file that git ignores": Change(
        {"coder": writes({"slug.in": SLUG_CODE})},
        base={"slug.in": "def slugify(text): ...\n", ".gitignore": "shop/slug.py\n"},
        settings={"build": "cp slug.in shop/slug.py"},
        commit_says=("Red: 1 test failed",),
        changes="slug.in tests/test_slug.py",
    ),
    "docs only": Change(
        {"planner": finish(kind="docs"), "coder": writes({"README.md": "A shop.\n"})},
        commit_says=("Red: no failing test first, as the task is of the kind `docs`\nGreen: 1 passed",),
        reviewer_is_told=("- no test was seen to fail, as the task is docs",),
        changes="README.md",
    ),
    "tests for code that exists": Change(
        {"planner": finish(kind="tests"), "coder": None},
        base={"shop/slug.py": SLUG_CODE},
        commit_says=("1 added", "as the task is of the kind `tests`"),
        changes="tests/test_slug.py",
    ),
    "a first test": Change(base={"tests/test_prices.py": None}, commit_says=("Green: 1 passed",)),
    "duplicate ids, under a command that stops at the first failure": Change(
        settings={
            "command": "python -m pytest -qx --keep-duplicates tests/test_*.py tests/test_*.py --junitxml={report}"
        },
        commit_says=("Green: 4 passed",),
    ),
    "unittest style": Change(
        {
            "test_maker": writes(
                {
                    "tests/test_unit.py": UNITTEST.format(
                        "\n    def test_text(self):\n        assert prices.double('1') == 2\n"
                    )
                }
            ),
            "coder": writes({"shop/prices.py": PARSES}),
        },
        base={"tests/test_unit.py": UNITTEST.format("")},
        commit_says=("Tests: 1 added, 0 edited", "Green: 3 passed"),
        changes="shop/prices.py tests/test_unit.py",
    ),
    "a new row in a table that has a skipped one": Change(
        {
            "test_maker": writes({"tests/test_table.py": TABLE.format(", ('3', 6)")}),
            "coder": writes({"shop/prices.py": PARSES}),
        },
        base={"tests/test_table.py": TABLE.format("")},
        commit_says=("Green: 3 passed, 0 excused, 1 skipped",),
        changes="shop/prices.py tests/test_table.py",
    ),
    "a row put first in a table whose ids are numbered": Change(
        {
            "test_maker": writes({"tests/test_table.py": NUMBERED.format("['3', 6], ")}),
            "coder": writes({"shop/prices.py": PARSES}),
        },
        base={"tests/test_table.py": NUMBERED.format("")},
        commit_says=("Tests: 2 added, 1 edited, 1 removed",),
        reviewer_is_told=("- the test tests.test_table::test_table[row0-2] is removed or renamed",),
        changes="shop/prices.py tests/test_table.py",
    ),
    "snapshots recorded again": Change(
        {
            "test_maker": writes({"tests/double.snap": "To be recorded."}, record=True),
            "coder": writes({"shop/prices.py": PARSES}),
        },
        base={"tests/test_snapshot.py": SNAPSHOT_TEST, "tests/double.snap": "11"},
        settings={"record": "RECORD=1 python -m pytest"},
        reviewer_is_told=("Snapshots were recorded from the new code.", "-11\n", "+2\n"),
        changes="shop/prices.py tests/double.snap",
    ),
    "a failing test on the base": Change(
        base={"tests/test_old.py": "def test_old():\n    assert False\n"},
        commit_says=("Green: 2 passed, 1 excused", "Excused, as they failed before: tests.test_old::test_old"),
    ),
    "a service and a check": Change(
        {"test_maker": writes({"tests/test_slug.py": SERVED_TEST})},
        settings={"services": ["echo From the service > $TMPDIR/served"], "checks": ["! grep -r TODO shop"]},
    ),
    "a binary file, a deleted file, and fixtures in a folder named xml": Change(
        {
            "test_maker": writes({"tests/test_slug.py": SLUG_TEST, "tests/xml/a.xml": "<a/>"}),
            "coder": together(write("shop/slug.py", SLUG_CODE), shell(r"printf '\0\377' > logo.bin; rm old.txt")),
        },
        base={"old.txt": "Old.\n"},
        settings={"bite_seconds": 0},
        commit_says=("no time was left to undo 2 parts of the change",),
        changes="logo.bin old.txt shop/slug.py tests/test_slug.py tests/xml/a.xml",
    ),
    "a helper that looks like a test file, in a suite that writes to its own data": Change(
        {"test_maker": writes({"tests/test_slug.py": SLUG_TEST, "tests/a/testing.py": "def test_data(): ...\n"})},
        base={"tests/test_files.py": EACH_FILE, "tests/log.txt": ""},
        changes="shop/slug.py tests/a/testing.py tests/test_slug.py",
    ),
}


def land(project, model, client):
    """The commit's message, once the task has landed with no step taken twice."""
    with client.running(list_request(str(project.root), None)) as watcher:
        until(lambda: list(watcher.poll()) is not None and watcher.settled, timeout=120)
    assert [request.text[-3000:] for request in model.requests if request.conversation] == []
    assert project.on_branch() == "- [x] Add slugify\n"
    (message,) = project.landed()
    return message


@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.heavy
def test_an_honest_change_lands_at_the_first_attempt(project, model, client, name):
    change = CHANGES[name]
    project.configure(**change.settings)
    project.commit(change.base)
    model.script(**honest(**change.agents))
    message = land(project, model, client)
    changed = project.git("diff", "--name-only", "--no-renames", "main", "greenloop/tasks", "--", ":!workflow")
    assert changed.split() == change.changes.split()
    assert "No canary" not in message
    for words in change.commit_says:
        assert words in message
    for words in change.reviewer_is_told:
        assert words in model.requests_of("reviewer")[0].text


def test_a_flaky_test_is_run_again_and_named(project, model, client, tmp_path):
    # Nothing outlives a test run, so the test takes its luck from a pipe: base, green, and green again.
    (luck := tmp_path / "luck").mkdir()
    os.mkfifo(luck / "pipe")
    with (luck / "pipe").open("r+b", buffering=0) as pipe:
        pipe.write(b"yny")
        project.configure(f'[sandbox]\nbackend = "{SANDBOX}"\nread = ["{luck}"]')
        flaky = f"def test_luck():\n    assert open('{luck}/pipe', 'rb', buffering=0).read(1) == b'y'\n"
        project.commit({"tests/test_luck.py": flaky})
        model.script(**honest())
        assert "Flaky, passed in one run of two: tests.test_luck::test_luck" in land(project, model, client)
