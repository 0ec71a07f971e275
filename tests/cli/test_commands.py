"""The commands' output, exit statuses and errors for bad input."""

import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.harness import LIST, SLUG_CODE, honest, writes
from workers.testing import call, fail, in_turn, passed

BAD_INPUT = {
    "no list": (lambda p: p.write({LIST: None}), "There is no task list at tasks.md"),
    "no tasks": (lambda p: p.write({LIST: "# Later\n"}), "workflow/tasks.md: "),
    "not UTF-8": (lambda p: p.write({LIST: "- [ ] Café\n".encode("utf-16")}), "not UTF-8"),
    "a cycle": (lambda p: p.write({LIST: "- [ ] T1 a, depends on T2\n- [ ] T2 b, depends on T1\n"}), "cycle: T1"),
    "no repository": (lambda p: shutil.rmtree(p.root / ".git"), "not in a git repository"),
    "no commit": (lambda p: p.git("update-ref", "-d", "HEAD"), "no commit yet"),
    "not TOML": (lambda p: p.write({"greenloop.toml": "[tests\n"}), "not valid TOML"),
    "misspelt": (lambda p: p.configure(comand="x"), '[tests] has no setting "comand". Did you mean "command"?'),
    "misspelt agent": (lambda p: p.configure("[agents.codr]"), 'Did you mean "coder"?'),
    "misspelt limit": (lambda p: p.configure("[limits]\nretires = 1"), 'Did you mean "retries"?'),
    "wrong type": (lambda p: p.configure('[budget]\nusd = "5"'), "[budget] usd: "),
    "no placeholder": (lambda p: p.configure(command="pytest"), "must write JUnit XML to {report}"),
    "no report": (lambda p: p.configure(command="echo {report}"), "ended without a report"),
    "failing set-up": (lambda p: p.configure(setup="echo no luck; exit 1"), "no luck"),
    "a branch in the way": (lambda p: p.git("branch", "greenloop"), "Rename it"),
}


@pytest.mark.parametrize("case", BAD_INPUT)
def test_bad_input_gets_one_line_and_exit_2_before_any_model_call(project, model, case):
    spoil, said = BAD_INPUT[case]
    spoil(project)
    run = project.greenloop("run")
    assert (run.status, run.out, run.err.count("\n"), model.requests) == (2, "", 1, [])
    assert said in run.err


@pytest.mark.heavy
def test_progress_status_show_and_logs_tell_the_story(project, model):
    coder = [call("read_file", path="tests/test_slug.py"), writes({"shop/slug.py": SLUG_CODE})]
    model.script(**honest(coder=coder, reviewer=in_turn(fail("No \x1b[31mdocstring."), passed())))
    run = project.greenloop("run")
    steps = [line.split()[2] for line in run.err.splitlines() if "$" in line]
    assert steps == ["planner", "test-maker", "red", *["coder", "green", "reviewer"] * 2, "land"]
    assert "coder #2" in run.err
    assert "greenloop apply\n" in run.out
    # Other tests share this fleet, and a session with no repository is listed everywhere.
    sessions = [each for each in project.greenloop("status", "--json").json["sessions"] if each["repo"]]
    assert [(each["workflow"], each["status"]) for each in sessions] == [("run", "done"), ("tdd", "done")]
    id = sessions[1]["id"]
    assert id in project.greenloop("status").out
    assert not any(each["unproven"] for each in sessions)
    shown = project.greenloop("show", id).out
    for part in (
        "Add shop.slug.slugify.",
        "reviewer: FAIL",
        "coder: read tests/test_slug.py",
        "+def slugify",
        "Green: 2 passed",
    ):
        assert part in shown
    assert "→ read_file(path='tests/test_slug.py')" in project.greenloop("logs", id).out
    assert "\x1b" not in shown + run.err
    unknown = project.greenloop("show", "nothing", "--json")
    assert (unknown.status, list(unknown.json)) == (2, ["error"])


def test_tasks_needs_no_redis_and_no_git(local_project):
    shutil.rmtree(local_project.root / ".git")
    local_project.write({LIST: "- [x] T1 a\n- [ ] T2 [P] é\n- [ ] T3 c (depends on T2)\n- [~] d\n"})
    listed = local_project.greenloop("tasks", "--json", PATH="", GREENLOOP_REDIS_URL="unix:///nowhere").json
    assert [(task["line"], task["parallel"], task["depends_on"]) for task in listed["tasks"]] == [
        (2, True, []),
        (3, False, [2]),
    ]
    assert len(listed["warnings"]) == 1
    assert local_project.greenloop("--version").out == f"greenloop {version('greenloop')}\n"
    assert local_project.greenloop("tasks", PYTHONIOENCODING="ascii").status == 0


@pytest.mark.heavy
def test_a_users_own_workers_package_does_not_shadow_ours(local_project, model):
    local_project.commit({f"{name}/__init__.py": "raise SystemExit(9)\n" for name in ("workers", "orchestrator")})
    model.script(**honest())
    assert local_project.run(None, PYTHONPATH="").status == 0


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("cli.main", {"pydantic", "redis", "celery", "anthropic", "rich"}),
        ("client", {"celery", "anthropic", "structlog", "orchestrator.service.engine", "orchestrator.service.intake"}),
    ],
)
def test_help_and_the_client_load_nothing_heavy(module, heavy):
    code = f"import sys, orchestrator.{module}; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
