"""`init --agent`, on a project in a language that greenloop does not detect: the shell, with a runner of its own."""

import json
import os
import pty
import subprocess
import tomllib
from contextlib import suppress

import pytest

from orchestrator.core.errors import InputError
from orchestrator.core.proposed_settings import with_proposal, with_tables
from orchestrator.core.settings import read_settings
from tests.harness import FILES, GREENLOOP, LIST, honest, writes
from tests.sandbox.servers import serving
from workers.testing import finish, in_turn

RUNNER = """report=$1; shift; status=0
echo '<testsuite>' > "$report"
for file in "$@"; do
  . "./$file"
  for name in $(grep -o '^test_[a-z_]*' "$file"); do
    failure=; "$name" || { failure='<failure/>'; status=1; }
    echo "<testcase classname='${file%.sh}' name='$name'>$failure</testcase>" >> "$report"
  done
done
echo '</testsuite>' >> "$report"; exit $status
"""


def spec(name):
    return f'# it("greets")\ntest_{name}() {{ [ "$(sh {name}.sh)" = {name} ]; }}\n'


def proposal(**changes):
    given = {
        "setup": "",
        "command": "bash spec/runner {report} $(find spec -name '*_spec.sh')",
        "paths": ["spec/"],
        "canary": "test_{name}() { false; }",
    }
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in (given | changes).items() if value is not None)
    return finish("# CI also runs a browser.\n[tests]\n" + "".join(lines), outcome="success")


@pytest.fixture
def undetected(project):
    files = {"hi.sh": "echo hi\n", "ho.sh": "echo ho\n", "spec/runner": RUNNER}
    files |= {"spec/hi_spec.sh": spec("hi"), "spec/deep/ho_spec.sh": spec("ho"), LIST: "- [ ] Add bye\n"}
    project.commit(dict.fromkeys([*FILES, "greenloop.toml"]) | files)
    return project


@pytest.mark.heavy
def test_only_settings_that_prove_something_are_shown_and_then_written(undetected, model):
    copy = 'mkdir -p "$TMPDIR/c" && cp -r spec "$TMPDIR/c" && cd "$TMPDIR/c" && echo "echo hi" > hi.sh && echo "echo ho" > ho.sh'  # noqa: E501
    with serving() as stranger:
        fetch = f"curl -fsS {stranger.url}"
        refused = {
            "does not hide them: spec/deep/ho_spec.sh": proposal(paths=["/spec/hi_spec.sh"]),
            "does not run: spec/deep/ho_spec.sh": proposal(command="bash spec/runner {report} spec/*_spec.sh"),
            "No canary was seen to fail": proposal(canary=""),
            "not an installed copy": proposal(command=f"{copy}; bash spec/runner {{report}} $(find -name '*_spec.sh')"),
            "The set-up command failed": proposal(setup=fetch, **{"env.PIP_INDEX_URL": stranger.url}),
        }
        model.script(planner=in_turn(*refused.values(), proposal()))
        undetected.write({"greenloop.toml": "# Mine.\n[budget]\nusd = 7.0\n"})
        command = [GREENLOOP, "init", "--agent"]
        done = subprocess.run(command, cwd=undetected.root, env=undetected.env, input=b"y\n", capture_output=True)
    assert done.returncode == 0, done.stderr
    assert stranger.connections == 0
    for words, request in zip(refused, model.requests_of("planner")[1:], strict=True):
        assert words in request.text.rpartition("## Feedback")[2]
    assert (
        done.stderr.index(b"\n# CI also runs a browser.\n")
        < done.stderr.index(b"find spec")
        < done.stderr.index(b"Write them")
    )
    written = (undetected.root / "greenloop.toml").read_text()
    assert written.startswith("# Mine.\n[budget]\nusd = 7.0\n")
    assert tomllib.loads(written)["tests"]["paths"] == ["spec/"]


@pytest.mark.heavy
def test_an_autonomous_run_goes_on_under_the_agents_settings_and_writes_none(undetected, model):
    stopped = undetected.run()
    assert (stopped.status, model.requests_of("planner")) == (2, [])
    assert "greenloop init --agent" in stopped.err
    tests = writes({"spec/bye_spec.sh": spec("bye")}, interface="bye.sh")
    planner = in_turn(proposal(), finish("Add bye.sh."))
    model.script(**honest(planner=planner, test_maker=tests, coder=writes({"bye.sh": "echo bye\n"})))
    run = undetected.run(None, "--autonomy", "autonomous")
    assert run.statuses == ["done"], run.err
    assert 'paths = ["spec/"]' in run.json["proposed_settings"]
    assert not (undetected.root / "greenloop.toml").exists()
    assert "greenloop.toml" not in undetected.git("ls-tree", "--name-only", "greenloop/tasks")


def test_a_proposal_takes_none_of_the_users_gates_away_and_sets_nothing_else():
    own = read_settings('[tests]\nchecks = ["lint"]\npaths = ["e2e/"]\nsetup = "old"')
    tests = with_proposal(own, '[tests]\nchecks = []\npaths = ["spec/"]').tests
    assert (tests.checks, tests.paths, tests.setup) == (("lint",), ("e2e/", "spec/"), None)
    with pytest.raises(InputError, match="and not sandbox"):
        with_proposal(own, '[sandbox]\nbackend = "none"')


def test_new_tables_replace_the_old_and_leave_the_rest_of_the_file():
    old = '[tests]\nsetup = "old"\n[tests.env]\nA = "1"\n\n[git]  # Mine.\nsign = false\n[suites.web]\nroot = "web"\n'
    assert with_tables(old, '[tests]\nsetup = "new"\n') == '[git]  # Mine.\nsign = false\n\n[tests]\nsetup = "new"\n'


@pytest.mark.heavy
def test_a_run_at_a_terminal_offers_the_agent_and_asks_before_it_writes(undetected, model):
    model.script(planner=in_turn(proposal(), finish(kind="person")))
    ours, theirs = pty.openpty()
    os.write(ours, b"y\ny\nlater\n")
    with subprocess.Popen([GREENLOOP, "run"], cwd=undetected.root, env=undetected.env, stdin=theirs, stderr=theirs):
        os.close(theirs)
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as screen:
            screen.read()
    assert tomllib.loads((undetected.root / "greenloop.toml").read_text())["tests"]["paths"] == ["spec/"]
    assert "Add bye" in model.requests_of("planner")[-1].task


@pytest.mark.heavy
def test_when_the_agent_gives_up_its_last_proposal_can_be_copied(undetected, model):
    model.script(planner=in_turn(proposal(canary=""), finish("Install bats.", outcome="error")))
    done = undetected.greenloop("init", "--agent", "--yes")
    assert done.status == 2 and '\n[tests]\nsetup = ""\n' in done.err and "The agent says: Install bats." in done.err


@pytest.mark.heavy
def test_the_agent_stops_at_a_dollar(undetected, model):
    undetected.write({"greenloop.toml": 'model = "dear"\n[prices.dear]\ninput = 1000.0\noutput = 1000.0\n'})
    done = undetected.greenloop("init", "--agent", "--yes")
    assert (done.status, model.requests_of("planner")) == (2, [])
    assert "The budget for that is used up." in done.err
