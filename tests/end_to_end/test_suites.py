"""Repositories with several projects, and with none so far."""

import json

import pytest

from orchestrator.views.fleet import ORCHESTRATOR, absent_roles
from tests.harness import FILES, SANDBOX, honest, until, writes
from workers.testing import by_task, finish, hang, in_turn

EMPTY = dict.fromkeys(FILES) | {"greenloop.toml": f'autonomy = "autonomous"\nsandbox.backend = "{SANDBOX}"\n'}
SAME_TEST = "from app import NAME\n\n\ndef test_name():\n    assert NAME == {!r}\n"
GIVEN = "".join(
    f'[suites.{name}]\nroot = "{root}"\nsetup = ""\nchecks = ["test -e app.py"]\n'
    for name, root in (("api", "backend"), ("jobs", "services/jobs"))
)


def passing(doctor):
    return {check["name"]: check["passing"] for check in doctor.json["checks"] if check["name"].startswith("tests")}


def two_projects(project, more=""):
    files = {
        "greenloop.toml": f"{EMPTY['greenloop.toml']}tests.env.PYTEST_DISABLE_PLUGIN_AUTOLOAD = '1'\n{GIVEN}{more}"
    }
    for root in ("backend", "services/jobs"):
        files |= {f"{root}/app.py": f"NAME = {root!r}\n", f"{root}/tests/test_app.py": SAME_TEST.format(root)}
    project.commit(EMPTY | files | {".gitignore": "__pycache__/\n"})


def test_a_task_is_green_only_if_every_suite_is(project, model):
    two_projects(project)
    test = "def test_version():\n    from app import VERSION\n\n    assert VERSION == 2\n"
    right = {"backend/app.py": "NAME = 'backend'\nVERSION = 2\n", "services/jobs/app.py": "NAME = 'services/jobs'\n"}
    model.script(
        **honest(
            test_maker=writes({"backend/tests/test_version.py": test}, interface="app.VERSION"),
            coder=in_turn(
                writes(right | {"services/jobs/app.py": "NAME = ''\n"}),
                [writes(right), finish()],
            ),
        )
    )
    assert project.run().statuses == ["done"]
    told = model.requests_of("coder")[-1].text
    assert "services.jobs.tests.test_app::test_name" in told
    assert "assert VERSION == 2" not in "".join(request.text for request in model.requests_of("coder"))
    assert project.on_branch("services/jobs/app.py") == right["services/jobs/app.py"]
    assert "3 passed" in project.landed()[0]


@pytest.mark.heavy
def test_doctor_counts_each_suite_and_tries_the_canary_in_each(project, client):
    until(lambda: not absent_roles(client.store, ("tester", "git", "planner", ORCHESTRATOR)), timeout=120)
    two_projects(project)
    online = (
        "import socket\n\n\ndef test_online():\n    raise socket.gaierror(-3, 'Temporary failure in name resolution')\n"
    )
    project.commit({"backend/tests/test_app.py": online})
    assert passing(project.greenloop("doctor", "--json")) == {"tests api": 0, "tests jobs": 1}
    forged = (
        'echo \'<testsuite><testcase classname=\\"tests.test_app\\" name=\\"test_name\\"/></testsuite>\' > {report}'
    )
    project.commit({"greenloop.toml": (project.root / "greenloop.toml").read_text() + f'command = "{forged}"\n'})
    doctor = project.greenloop("doctor")
    assert doctor.status == 2
    assert "services/jobs/tests/test_app.py was not reported as failing" in doctor.out


@pytest.mark.heavy
def test_a_detected_suite_that_cannot_be_set_up_is_left_out_unless_no_other_has_tests(project, model):
    two_projects(project)
    web = {"web/package.json": json.dumps({"scripts": {"prepare": "exit 3"}}), "web/page.js": "1;\n"}
    project.commit(web)
    model.script(
        **honest(
            planner=finish("Rearrange it.", kind="refactor"), coder=in_turn(writes({"web/page.js": "2;\n"}), hang())
        )
    )
    project.start("run")
    assert "It changes the JavaScript project in web/" in model.wait_for("coder", count=2, timeout=120).text
    project.commit({"backend/tests/test_app.py": None, "services/jobs/tests/test_app.py": None})
    doctor = project.greenloop("doctor", "--json")
    assert (doctor.status, passing(doctor)) == (2, {"tests": 0})
    assert "[suites.web] setup" in doctor.out


@pytest.mark.heavy
def test_a_remedy_is_for_one_suite_and_tests_may_commit(project, client):
    until(lambda: not absent_roles(client.store, ("tester", "git", "planner", ORCHESTRATOR)), timeout=120)
    commits = "subprocess.run('git init && git commit --allow-empty -m a', shell=True, cwd=tmp_path, check=True)"
    bodies = {"api": f"assert 'JOBS_KEY' not in os.environ; {commits}", "jobs": "assert os.environ['JOBS_KEY']"}
    files = {f"{name}/requirements.txt": "" for name in bodies}
    for name, body in bodies.items():
        files[f"{name}/tests/test_app.py"] = f"import os, subprocess\n\n\ndef test_app(tmp_path):\n    {body}\n"
    project.commit(EMPTY | files)
    doctor = project.greenloop("doctor", "--json")
    assert passing(doctor) == {"tests api": 1, "tests jobs": 1}
    assert "a made-up JOBS_KEY" in doctor.out


@pytest.mark.heavy
def test_a_first_suite_appears_in_a_task_whose_coder_never_sees_its_tests(project, model):
    project.commit(EMPTY)
    doctor = project.greenloop("doctor", "--json")
    assert (doctor.status, passing(doctor)) == (0, {"tests": 0})
    test = 'require("node:test").test("slug", () => require("node:assert").equal(require("./slug")("A b"), "a-b"));\n'
    code = {"web/slug.js": 'module.exports = (text) => text.toLowerCase().replace(" ", "-");\n'}
    manifest = {"web/package.json": json.dumps({"scripts": {"test": "node --test"}})}
    twice = "from twice import twice\n\n\ndef test_twice():\n    assert twice(2) == 4\n"
    api = {
        "api/twice.py": "def twice(n):\n    return 2 * n\n",
        "api/requirements.txt": "",
        ".gitignore": ".venv\nnode_modules\n",
    }
    scripts = honest(
        planner=by_task({"slugify": finish("Add it.", configures=["web/package.json"]), "twice": finish("Add it.")}),
        test_maker=by_task(
            {
                "slugify": writes({"web/slug.test.js": test}, interface="web/slug.js"),
                "twice": writes({"api/tests/test_twice.py": twice}, interface="twice(n)"),
            }
        ),
        coder=by_task(
            {
                "slugify": in_turn(writes(code), [writes(manifest), finish()]),
                "twice": [writes(api), finish()],
            }
        ),
    )
    model.script(**scripts)
    run = project.run("- [ ] Add slugify\n- [ ] Add twice\n")
    assert run.statuses == ["done", "done"], run.err
    told = "".join(request.text for request in model.requests_of("coder"))
    assert "No project runs this file" in told
    assert '"a-b"' not in told and "twice(2)" not in told
    assert ["1 passed" in project.landed()[0], "2 passed" in project.landed()[1]] == [True, True]
    project.git("merge", "-q", "--autostash", "greenloop/tasks")
    assert passing(project.greenloop("doctor", "--json")) == {"tests api": 1, "tests web": 1}
