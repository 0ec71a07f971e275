"""Workflows that users write, with each kind of step."""

import threading

import pytest

from tests.harness import ROOT, SLUG_CODE, SLUG_TEST, honest, writes
from workers.agent.reading import page
from workers.testing import call, finish, hang, in_turn, together, write

BUGFIX = str(ROOT / "examples/workflows/bugfix.toml")
OWN = ".greenloop/workflows/own.toml"


def test_the_bugfix_example_fixes_nothing_until_the_bug_is_reproduced(project, model):
    project.commit({"shop/prices.py": "def double(n):\n    return 2 * abs(n)\n"})
    test = "from shop.prices import double\n\n\ndef test_sign():\n    assert double({}) == {}\n"
    model.script(
        **honest(coder=writes({"shop/prices.py": "def double(n):\n    return 2 * n\n"})),
        reproduce=in_turn(
            writes({"tests/test_sign.py": test.format(1, 2)}),
            writes({"tests/test_sign.py": test.format(-1, -2)}, summary="abs drops the sign."),
        ),
    )
    run = project.run("- [ ] Refunds are doubled wrongly\n", "--workflow", BUGFIX)
    assert run.statuses == ["done"], run.err
    assert [request.agent for request in model.requests] == ["reproduce", "reproduce", "coder", "reviewer"]
    assert "The tests pass already" in model.requests[1].text
    assert "abs drops the sign." in model.requests[2].text
    assert "double(-1) == -2" not in model.requests[2].text


@pytest.mark.heavy
def test_all_four_kinds_of_step_work_together_each_agent_on_its_own_queue(project, model, fleet):
    workflow = """
        name = "own"
        extends = "tdd"
        steps.coder.on.success = "format"
        steps.reviewer.on.pass = "audit"
        [steps.format]
        command = 'echo "# $GREENLOOP_TASK" >> shop/slug.py; echo x > greenloop.toml'
        writes = "code"
        on.success = "green"
        [steps.audit]
        prompt = "Audit it."
        model = "claude-haiku-5-5"
        tools = ["read_file"]
        tests = "hidden"
        on.clean = "record"
        on.dirty = "stuck"
        [steps.record]
        function = "tests.functions:note"
        on.success = "sign"
        [steps.sign]
        gate = "Ship it?"
        on.approved = "land"
        on.rejected = "stuck"
    """
    project.write({OWN: workflow})
    model.script(**honest(), audit=[call("read_file", path="tests/test_slug.py"), finish(), finish(outcome="clean")])
    first = project.run("- [ ] Add slugify $(id)\n", "--workflow", "own", "--autonomy", "autonomous")
    assert (first.status, project.landed()) == (3, [])
    (proposal,) = project.greenloop("proposals", "--json").json["proposals"]
    assert proposal["reasoning"] == "Ship it?"
    audit = model.requests_of("audit")
    assert (audit[0].body["model"], [tool["name"] for tool in audit[0].body["tools"]]) == (
        "claude-haiku-5-5",
        ["read_file", "finish"],
    )
    assert "hello-world" not in audit[-1].text
    assert "outcome: Field required" in audit[-1].results[0]
    assert fleet.redis.hexists("greenloop:published", "audit")

    # The session keeps the definition that it began with.
    project.write(
        {
            OWN: workflow.replace('on.approved = "land"', 'on.approved = "stuck"').replace(
                'on.rejected = "stuck"', 'on.rejected = "land"'
            )
        }
    )
    project.greenloop("approve", proposal["id"])
    assert project.run(None, "--workflow", "own").status == 0
    assert project.on_branch("shop/slug.py") == f"{SLUG_CODE}# Add slugify $(id)\n"


def test_an_agent_cannot_change_what_governs_it(project, model):
    project.commit({"flow.toml": 'name = "flow"\nextends = "tdd"\n'})
    governing = ["flow.toml", OWN, "greenloop.toml", "AGENTS.md", "workflow/tasks.md"]
    model.script(**honest(coder=writes(dict.fromkeys(governing, "mine") | {"shop/slug.py": SLUG_CODE})))
    run = project.run(None, "--workflow", "flow.toml")
    assert [block["path"] for block in project.show(run.only_task["session"])["guard_blocks"]] == governing
    assert project.git("diff", "--name-only", "main", "greenloop/tasks").split() == [
        "shop/slug.py",
        "tests/test_slug.py",
        "workflow/tasks.md",
    ]


def test_prompts_and_visibility_are_settings(project, model):
    project.configure(
        '[agents.planner]\nprompt = "Plan {{ it }}."\n[agents.coder]\nadd_to_prompt = "Use tabs."\ntests = "read-only"'
    )
    model.script(**honest(coder=[call("read_file", path="tests/test_slug.py"), writes({"shop/slug.py": SLUG_CODE})]))
    assert project.run().statuses == ["done"]
    planner, coder = (model.requests_of(agent)[-1] for agent in ("planner", "coder"))
    assert planner.body["system"][0]["text"].startswith("Plan {{ it }}.")
    assert "You are the planner" not in planner.text
    assert "You are the coder" in coder.text
    assert "Use tabs." in coder.text
    assert coder.results == [page(SLUG_TEST)]


def test_a_change_made_after_the_suite_ran_cannot_land(project, model):
    after = '[steps.polish]\nprompt = "Polish."\nwrites = "code"\non.success = "land"\n'
    project.write({OWN: f'name = "own"\nextends = "tdd"\nsteps.reviewer.on.pass = "polish"\n{after}'})
    model.script(**honest(), polish=together(write("shop/slug.py", "broken"), finish()))
    run = project.run(None, "--workflow", "own")
    assert (run.statuses, project.landed()) == (["waiting"], [])
    assert "another tree" in model.requests_of("diagnostician")[0].text


def test_an_outcome_with_no_route_fails_the_session_keeps_its_work_and_can_be_retried(project, model):
    project.write({OWN: 'name = "own"\nextends = "tdd"\nsteps.coder.on.dispute = false\n'})
    model.script(
        **honest(
            coder=in_turn(together(write("shop/slug.py", SLUG_CODE), call("dispute", test="t", reason="r")), finish())
        )
    )
    run = project.run(None, "--workflow", "own")
    shown = project.show(run.only_task["session"])
    assert (run.status, shown["status"]) == (1, "failed")
    assert 'no route for "dispute"' in shown["reason"]
    assert "+def slugify" in shown["diff"]
    assert project.greenloop("retry", shown["id"]).status == 0
    assert project.run(None, "--workflow", "own").status == 0
    assert (len(project.landed()), model.steps_of("test-maker")) == (1, 1)


def test_a_workflow_of_functions_needs_no_repository_and_runs_only_what_the_worker_imported(client, tmp_path):
    def submit(function):
        steps = '[steps.a]\nfunction = "tests.functions:note"\non.success = "b"\n'
        steps += f'[steps.b]\nfunction = "{function}"\non.success = "done"\n'
        (tmp_path / "flow.toml").write_text(f'name = "flow"\nstart = "a"\n{steps}')
        return client.wait(client.submit(workflow=str(tmp_path / "flow.toml")), timeout=120)

    done = submit("tests.functions:note")
    assert (done.status, done.data) == ("done", {"seen": ["a", "b"]})
    assert "--import os" in submit("os:system").hold.reason
    assert submit("tests.functions:later").data["awaited"] is True
    assert "called sys.exit" in submit("tests.functions:leave").hold.reason
    assert "not JSON" in submit("tests.functions:unstorable").hold.reason


def test_a_job_whose_workflow_lands_nothing_ends_as_done(project, model, client):
    project.write({OWN: 'name = "own"\nstart = "look"\n[steps.look]\nprompt = "Look."\non.success = "done"\n'})
    model.script(look=finish("All is well."))
    id = project.greenloop("submit", "--workflow", "own", "--input", "task=Look around").out.strip()
    assert client.wait(id, timeout=120).status == "done"
    assert project.git("branch", "--list", "greenloop/*") == ""


@pytest.mark.heavy
def test_a_job_in_local_mode_goes_on_after_submit_has_returned(local_project, model):
    release = threading.Event()
    model.script(**honest(planner=hang(release)))
    id = local_project.greenloop("submit", "--input", "task=Add slugify").out.strip()
    model.wait_for("planner")
    release.set()
    assert local_project.greenloop("logs", id, "--follow").status == 0
    assert local_project.on_branch("shop/slug.py", f"greenloop/{id}") == SLUG_CODE
