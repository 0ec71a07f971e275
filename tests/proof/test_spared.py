"""Which old tests a run of a task's own tests leaves out, and how each runner is told."""

import shutil
import subprocess

import pytest

from workers.ecosystems.languages import RUNNERS
from workers.ecosystems.languages.python.pytest_options import deselected
from workers.ecosystems.reports import read_report
from workers.ecosystems.runners import Choice, runner_of
from workers.proof.spared import spared_tests

PYTHON = """import a
ROWS = [
    1,
]
def helper():
    return 1
def test_plain(): ...
def test_rows(n): ...
"""
NEW = "def test_new(): ...\n"
PLAIN, ROW = "t::test_plain", "t::test_rows[1]"
SCRIPT = 'import { a } from "a";\nconst n = 1;\nit("old", () => {});\n'


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ({"t.py": PYTHON + NEW}, (PLAIN, ROW)),
        ({"t.py": PYTHON.replace("import a", "import a, b") + "MORE = 2\ndef other(): ...\n" + NEW}, (PLAIN, ROW)),
        ({"t.py": PYTHON + "def test_plain_too(): ...\n"}, (ROW,)),
        ({"t.py": PYTHON + NEW, "rows/2.json": "2"}, (PLAIN,)),
        ({"t.py": PYTHON.replace("    1,\n", "    1,\n    2,\n")}, ()),
        ({"t.py": PYTHON + "ROWS += [2]\n"}, ()),
        ({"t.py": PYTHON + "ROWS = [1, 2]\n"}, ()),
        ({"t.py": PYTHON.replace("return 1", "return 2")}, ()),
        ({"t.py": PYTHON + "@fixture(autouse=True, params=[1, 2])\ndef each(): ...\n"}, ()),
        ({"t.py": PYTHON + "def test_new(:\n"}, ()),
    ],
)
def test_a_python_test_is_spared_unless_the_patch_may_reach_it(new, expected):
    baseline = dict.fromkeys((PLAIN, ROW), ("passed",))
    assert spared_tests({"t.py": PYTHON}, new, {"t.py": [*baseline]}, [], baseline) == expected


@pytest.mark.parametrize(
    ("new", "edited", "is_spared"),
    [
        (SCRIPT.replace("{ a }", "{ a, b }") + 'it("new", () => {});\n', [], True),
        (SCRIPT + 'it("old", () => b());\n', [], False),
        (SCRIPT + 'it("new", () => {});\n', ["u.js::old"], False),
        (SCRIPT.replace("n = 1", "n = 2"), [], False),
    ],
)
def test_another_languages_test_is_spared_if_its_file_only_grew(new, edited, is_spared):
    baseline = {"t.js::old": ("passed",)}
    assert bool(spared_tests({"t.js": SCRIPT}, {"t.js": new}, {"t.js": [*baseline]}, edited, baseline)) == is_spared


def test_pytest_is_given_node_ids():
    choice = Choice(["tests/test_a.py"], spared=["tests.test_a.TestB::test_c[1]", "tests.test_a.TestB::test_c[2]"])
    assert deselected(choice) == ["--deselect=tests/test_a.py::TestB::test_c"]


def spelled(root, link, tree, spared):
    for path, text in tree.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    runner, call = runner_of(link, RUNNERS, root)
    return runner.spelled(call, runner.choose(call, Choice([*tree][:1], spared=[spared])))


@pytest.mark.parametrize(
    ("link", "spared", "option"),
    [
        ("jest", "a.js::x > old", r"--testNamePattern='^(?!\s*(?:x(?: > | )old)$)'"),
        ("mocha", "x::old", r"--grep='^(?!\s*(?:x(?: > | )old)$)(?:x)'"),
    ],
)
def test_a_javascript_runner_is_given_a_pattern(tmp_path, link, spared, option):
    assert spelled(tmp_path, link, {"a.js": 'describe("x", () => {\n  it("old")\n});\n'}, spared).endswith(option)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("link", "tree", "spared"),
    [
        (
            "go test -json ./... > report",
            {
                "a_test.go": 'package m\nimport "testing"\nfunc Test_old(t *testing.T) {}\n'
                "func Test_new(t *testing.T) {}\n",
                "go.mod": "module m\n",
            },
            "m::Test_old",
        ),
        (
            "cargo test > report 2>&1",
            {
                "tests/a.rs": "#[test]\nfn is_old() {}\n#[test]\nfn is_new() {}\n",
                "src/lib.rs": "",
                "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n',
            },
            "a::is_old",
        ),
    ],
    ids=["go", "cargo"],
)
def test_the_real_runner_runs_one_test_of_two(tmp_path, link, tree, spared):
    if not shutil.which(link.split()[0]):
        pytest.skip(f"{link.split()[0]} is not installed")
    subprocess.run(spelled(tmp_path, link, tree, spared), shell=True, cwd=tmp_path, check=True)
    assert [id[-4:] for id in read_report(tmp_path / "report", tmp_path).outcomes] == ["_new"]
