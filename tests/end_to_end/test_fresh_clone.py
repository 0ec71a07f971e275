"""A ticked commit, cloned afresh, sets up and passes the project's own test command."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import FILES, SANDBOX, SLUG_CODE, SLUG_TEST, WRONG_CODE, honest, shell, writes
from workers.sandbox import choose
from workers.testing import call, finish, hang, in_turn, together, write

pytestmark = pytest.mark.heavy

PYTEST = "python -m pytest -q --junitxml={report}"
OLD_FAILURE = {"tests/test_old.py": "def test_old():\n    assert False\n\n\ndef test_old_two(): ...\n"}
BROKEN_PRICES = {"shop/prices.py": "def double(n):\n    return n\n"}


def told_on_second_attempt(project, model, agent="coder", **agents):
    scripts = honest(**agents)
    name = agent.replace("-", "_")
    model.script(**scripts | {name: in_turn(scripts[name], hang())})
    project.start("run")
    told = model.wait_for(agent, count=2, timeout=90).text
    assert project.landed() == []
    return told


def refusal(project, model, **env):
    run = project.run(**env)
    assert (run.status, model.requests) == (2, [])
    return run.json["error"]


@pytest.mark.parametrize("base", [{}, OLD_FAILURE | {"tests/test_gone.py": "import gone\n"}], ids=["", "excused"])
def test_a_command_that_fails_beside_its_tests_is_not_green(project, model, base):
    project.configure(command=f"{PYTEST} && if grep -rq spare shop; then echo Below the floor; exit 7; fi")
    project.commit(base)
    told = told_on_second_attempt(project, model, coder=writes({"shop/slug.py": f"spare = 1\n{SLUG_CODE}"}))
    assert "exits with status 7, though no test fails" in told
    assert "Below the floor" in told


def test_the_status_of_a_runner_behind_tee_counts(project, model):
    project.configure(command=f"{{ {PYTEST}; echo Unhappy; exit 3; }} | tee log")
    assert "exits with status 3 before any change, though no test fails" in refusal(project, model)


def test_an_excused_test_hides_no_other_failure_of_the_base(project, model):
    project.configure(command=f"{PYTEST} && echo Below the floor && false")
    project.commit(OLD_FAILURE)
    said = refusal(project, model)
    assert "even without tests.test_old::test_old," in said
    assert "Below the floor" in said


def test_where_excused_tests_cannot_be_deselected_the_commit_says_so(project, model):
    project.configure(command=f"PYTEST_ADDOPTS=--continue-on-collection-errors {PYTEST}")
    project.commit(OLD_FAILURE)
    model.script(**honest())
    assert project.run().statuses == ["done"]
    assert "exit status was not checked, as these failing tests could not be deselected: tests." in project.landed()[0]


BUILDS = {
    "into an ignored file": ("cp src.txt shop/prices.py", {".gitignore": "shop/prices.py\n"}),
    "over a tracked file": ("cp src.txt shop/prices.py", {}),
    "into the environment": ("mkdir -p vendor && cp src.txt vendor/made.py", {"shop/prices.py": "from made import *"}),
    "among the tools": (
        'cp -n src.txt "$GREENLOOP_TOOLS/made.py"',
        {"shop/prices.py": "import os\nexec(open(os.environ['GREENLOOP_TOOLS'] + '/made.py').read())\n"},
    ),
}


@pytest.mark.parametrize("how", BUILDS)
def test_what_set_up_builds_is_built_from_the_change(project, model, how):
    script, files = BUILDS[how]
    project.configure(setup="sh make.sh", env={"PYTHONPATH": "vendor"})
    project.commit({"make.sh": script, "src.txt": FILES["shop/prices.py"], "shop/prices.py": None})
    project.commit({"shop/prices.py": ""} | files)
    coder = writes({"shop/slug.py": SLUG_CODE, "src.txt": BROKEN_PRICES["shop/prices.py"]})
    assert "Failing: tests.test_prices::test_double" in told_on_second_attempt(project, model, coder=coder)


def test_a_change_that_breaks_the_set_up_is_told_so_whatever_file_it_changed(project, model):
    project.configure(setup="if [ -d more ]; then echo Two packages; false; fi")
    coder = writes({"shop/slug.py": SLUG_CODE, "more/a.py": ""})
    assert "set-up fails with this change.\n\nTwo packages" in told_on_second_attempt(project, model, coder=coder)


@pytest.mark.parametrize("command", ["run", "doctor"])
def test_the_baseline_holds_the_list_that_is_not_yet_committed(project, model, command):
    project.configure(setup="""if [ -d workflow ]; then echo "Two packages: ['shop', 'workflow']"; false; fi""")
    project.commit({"workflow/tasks.md": None})
    project.write({"workflow/tasks.md": "- [ ] Add slugify\n"})
    result = project.greenloop(command)
    assert (result.status != 0, model.requests) == (True, [])
    assert "Move the list to tasks.md" in " ".join((result.out + result.err).split())


def test_tests_see_the_tick_and_the_new_files_as_a_fresh_clone_would(project, model):
    test = (
        "import subprocess\n\ndef test_committed():\n    import shop.slug\n"
        "    assert b'slug' in subprocess.check_output(['git', 'ls-files', 'shop'])\n"
        "    assert '[x]' in open('workflow/tasks.md').read()\n"
        "    assert b'By the user' in subprocess.check_output(['git', 'log'])\n"
    )
    model.script(**honest(test_maker=writes({"tests/test_slug.py": test})))
    assert project.run().statuses == ["done"]


def test_an_agents_command_does_not_run_when_set_up_has_failed(project, model):
    project.configure(setup="! grep nonesuch requirements.txt")
    project.commit({"requirements.txt": ""})
    model.script(
        **honest(coder=[together(write("requirements.txt", "nonesuch\n"), call("run", command="echo ran$?")), hang()])
    )
    project.start("run")
    result = model.wait_for("coder", 1, timeout=90).results[-1]
    assert ("was not run" in result, "nonesuch" in result, "ran0" in result) == (True, True, False)


def test_an_agent_can_remove_a_new_file_that_breaks_the_set_up(project, model):
    project.configure(setup="test ! -e more/a.py")
    model.script(
        **honest(coder=together(write("more/a.py", ""), write("shop/slug.py", SLUG_CODE), shell("rm -r more")))
    )
    assert project.run().statuses == ["done"]


@pytest.mark.parametrize("install", ["copy", "editable"])
def test_with_no_set_up_the_workspaces_code_is_tested_and_not_an_installed_one(project, model, tmp_path, install):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "tools.pth").write_text(f"{Path(pytest.__file__).parent.parent}\n")
    project.git("mv", "shop", "tmp")
    (project.root / "python/lib").mkdir(parents=True)
    project.git("mv", "tmp", "python/lib/shop")
    if install == "copy":
        shutil.copytree(project.root / "python/lib/shop", site / "shop")
    else:
        (site / "shop.pth").write_text(f"{project.root}/python/lib\n")
    sandbox = f'[sandbox]\nbackend = "{SANDBOX}"\nread = ["{tmp_path / "env"}"]'
    project.configure(sandbox, command=f"{tmp_path}/env/bin/{PYTEST}")
    project.commit({})
    files = {"shop/slug.py": SLUG_CODE} | BROKEN_PRICES
    coder = writes({f"python/lib/{path}": text for path, text in files.items()})
    assert "Failing: tests.test_prices::test_double." in told_on_second_attempt(project, model, coder=coder)


@pytest.mark.parametrize(
    ("command", "files", "words"),
    [
        ("echo '<testsuites/>' > {report}; echo The workers could not start", {}, "The workers could not start"),
        (PYTEST, {"shop/prices.py": "import gone\n"}, "No module named 'gone'"),
        (f"{PYTEST} -k nothing", {}, "1 deselected"),
        (PYTEST, {"tests/conftest.py": "def pytest_runtest_setup():\n    __import__('pytest').skip()"}, "1 skipped"),
    ],
)
def test_a_base_on_which_no_test_passes_is_refused_in_the_runners_words(project, model, command, files, words):
    project.configure(command=command)
    project.commit(files)
    said = refusal(project, model)
    assert "No test passes before any change, though tests/test_prices.py has some" in said
    assert words in said


def test_a_change_to_a_project_that_is_not_tested_is_not_green(project, model):
    project.configure(checks=["ls web tests"])
    project.commit({"web/package.json": "{}", "web/page.js": "1;\n", "web/page.test.js": 'test("double", () => {});\n'})
    told = told_on_second_attempt(project, model, coder=writes({"shop/slug.py": SLUG_CODE, "web/page.js": "2;\n"}))
    assert "It changes the JavaScript project in web/, which the test command does not test." in told


USES = {
    "socket": "import socket\n\ndef test_uses():\n    socket.socket(socket.AF_UNIX).close()\n",
    "/tmp": "import tempfile\n\ndef test_uses():\n    tempfile.NamedTemporaryFile(dir='/tmp').close()\n",
    "terminal": "import pty\n\ndef test_uses():\n    pty.openpty()\n",
    "socket, even": (
        "import pytest, socket\n\ndef test_uses():\n    try:\n        socket.socket(socket.AF_UNIX)\n"
        "    except OSError as error:\n        pytest.skip(f'No socket: {error}')\n"
    ),
}
ON_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="Landlock is Linux's")


@ON_LINUX
@pytest.mark.parametrize("what", USES)
def test_a_test_that_landlock_breaks_is_never_excused(project, model, what):
    project.configure('[sandbox]\nbackend = "landlock"')
    project.commit({"tests/test_uses.py": USES[what]})
    said = refusal(project, model)
    assert said.startswith("The sandbox (landlock) keeps these from passing")
    assert (what in said, "tests.test_uses::test_uses" in said, "bubblewrap" in said) == (True, True, True)


def test_a_test_that_needs_a_hidden_file_or_server_is_never_excused(project, model, tmp_path):
    (tmp_path / "data").write_text("")
    project.commit({"tests/test_uses.py": f"def test_uses():\n    open('{tmp_path}/data').close()\n"})
    if choose(SANDBOX).name != "bubblewrap":
        pytest.skip("Landlock refuses these in its own way.")
    assert f"It hides {tmp_path}/data. Add that to [sandbox] read" in refusal(project, model)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        test = f"import socket\n\ndef test_uses():\n    socket.create_connection(('127.0.0.1', {port}))\n"
        project.commit({"tests/test_uses.py": test})
        assert f"It hides the server on port {port}." in refusal(project, model)


@pytest.mark.parametrize("test", ["assert 'CI' not in os.environ", "'CI' in os.environ and pytest.skip()"])
def test_a_test_that_passes_only_without_ci_is_run_without_it(project, model, test):
    project.commit({"tests/test_ci.py": f"import os, pytest\n\ndef test_ci():\n    {test}\n"})
    model.script(planner=finish(kind="person"))
    said = " ".join(project.run().err.split())
    assert ("2 tests passing on the base" in said, "Tests run without CI" in said) == (True, True)


def test_with_no_tests_yet_the_rest_of_the_command_must_still_pass(project, model):
    project.configure(command=f"{PYTEST} && python -m compileall -q shop")
    project.commit({"tests/test_prices.py": None})
    coder = writes({"shop/settings.py": "A = (\n"})
    told = told_on_second_attempt(project, model, planner=finish(kind="config"), coder=coder)
    assert "SyntaxError" in told


def test_a_whole_run_in_the_projects_environment_gets_no_help_with_imports(project, model):
    project.configure(setup="mkdir .venv && touch .venv/pyvenv.cfg")
    tests = writes({"tests/test_slug.py": SLUG_TEST.replace("shop.slug", "slugs.slug")})
    told = told_on_second_attempt(project, model, test_maker=tests, coder=writes({"src/slugs/slug.py": SLUG_CODE}))
    assert "No module named 'slugs'" in told


def test_a_file_that_was_committed_before_its_attribute_is_left_alone(project, model):
    project.commit({"old.txt": b"Old.\r\n"})
    project.write({".gitattributes": "* text eol=lf\n"})
    project.git("add", ".gitattributes")
    project.git("commit", "-qm", "Attributes")
    model.script(**honest(coder=together(write("shop/slug.py", SLUG_CODE), shell("touch old.txt"))))
    assert project.run().statuses == ["done"]
    assert project.on_branch("old.txt") == "Old.\r\n"


def test_new_tests_that_do_not_run_and_may_be_meant_not_to_are_named(project, model):
    files = {"tests/test_slug.py": f"{SLUG_TEST}\nclass Edges:\n    def test_edge(self):\n        assert False\n"}
    project.commit({"pytest.ini": "[pytest]\nnorecursedirs = fixtures\n"})
    model.script(**honest(test_maker=writes(files | {"tests/fixtures/test_sample.py": SLUG_TEST})))
    assert project.run().statuses == ["done"]
    assert "command: tests/fixtures/test_sample.py, tests/test_slug.py::Edges.test_edge" in project.landed()[0]


def test_a_test_that_needs_the_internet_is_named_and_colour_is_left_on(project, model):
    test = (
        "import os, socket\n\ndef test_remote():\n    raise socket.gaierror(-3, 'Temporary failure in name resolution')"
        "\n\ndef test_colour():\n    assert 'NO_COLOR' not in os.environ and os.environ['TERM'] != 'dumb'\n"
    )
    project.commit({"tests/test_world.py": test})
    model.script(**honest())
    assert "Not runnable here, as they need the internet" in " ".join(project.run().err.split())
    assert "Green: 3 passed, 1 excused" in project.landed()[0]
    assert "not runnable here: tests.test_world::test_remote" in project.landed()[0]


def test_code_under_the_kind_docs_is_taken_back_or_gets_a_failing_test(project, model):
    coder = in_turn(writes({"shop/slug.py": WRONG_CODE}), finish(), writes({"shop/slug.py": SLUG_CODE}))
    model.script(**honest(planner=finish(kind="docs"), coder=coder))
    assert project.run().statuses == ["done"]
    assert (
        "`docs`, which needs no failing test, and that does not cover: shop/slug.py"
        in model.requests_of("coder")[1].text
    )
    assert "Red: weak" in project.landed()[0]
    assert project.on_branch("shop/slug.py") == SLUG_CODE


def test_the_closing_report_names_a_commit_with_no_failing_test_and_a_shell_made_file_lands(project, model):
    coder = [
        call("run", command="mkdir -p build/lib; echo 'FROM a' > build/Dockerfile; touch build/lib/a.py"),
        finish(),
    ]
    project.configure(setup="mkdir -p build && touch build/stamp")
    model.script(**honest(planner=finish(kind="config"), coder=coder))
    run = project.run()
    assert "No failing test first: the task is of the kind `config`." in run.err
    assert run.only_task["no_red"] == "config"
    assert project.git("diff", "--name-only", "main", "greenloop/tasks", "--", "build") == "build/Dockerfile\n"
    assert "build/lib/a.py: it is build output" in model.requests_of("coder")[1].results[-1]


@pytest.mark.parametrize("path", ["tests/slug_checks.py", "tests/build/test_slug.py"])
def test_a_new_test_file_that_is_never_collected_goes_back(project, model, path):
    tests = writes({"tests/test_slug.py": SLUG_TEST, path: SLUG_TEST})
    told = told_on_second_attempt(project, model, "test-maker", test_maker=tests)
    assert f"The runner never collects these new test files: {path}." in told
