"""What a person edits and types between commands, and what greenloop tells them to type."""

import pytest

from orchestrator import steps
from tests.end_to_end.test_component import build, building
from tests.harness import SLUG_CODE, WRONG_CODE, honest, processes_in, until, writes
from workers.testing import hang, in_turn

NO_LANDING = 'name = "look"\nstart = "a"\n[steps.a]\ncommand = "true"\non.success = "done"\n'


@pytest.mark.heavy
def test_a_design_that_is_edited_while_its_task_waits_is_the_one_that_is_built(project, model):
    project.configure("[limits]\nfixes = 0")
    model.script(**building(coder=in_turn(*(writes({"shop/slug.py": code}) for code in (WRONG_CODE, SLUG_CODE)))))
    id = build(project, design="Old words.").only_task["session"]
    project.greenloop("pause", id.partition("-")[0])
    assert "`greenloop component docs/slug.md`" in project.greenloop("approve", id).out
    again = build(project, design="New words.")
    assert (again.statuses, model.requests[-1].task) == (["done"], "Build docs/slug.md\nNew words.")
    assert "old text" not in again.err


def test_a_task_that_goes_on_with_details_that_were_since_edited_says_so(project, model):
    project.configure("[budget]\nusd = 0.001")
    first = project.run("- [ ] Add slugify\n  Old words.\n")
    assert (first.status, "old text" in first.err) == (3, False)
    again = project.run("- [ ] Add slugify\n  New words.\n")
    assert f"the old text. To start it again: greenloop cancel {first.only_task['session']}" in again.err


def test_a_job_goes_on_when_its_budget_is_raised_and_it_is_resumed(project, model, client):
    model.script(**honest())
    project.configure("[budget]\nusd = 0.001")
    id = client.submit(repo=str(project.root), input={"task": "Add slugify"})
    assert client.wait(id, timeout=120).status == "waiting"
    assert f"greenloop resume {id}" in project.greenloop("show", id).out
    project.configure()
    client.resume(id)
    assert client.wait(id, timeout=120).status == "done"


@pytest.mark.parametrize(
    ("files", "arguments", "said"),
    [
        ({}, ["component", ""], "Name a design"),
        ({"d.md": "Slugs.", "w.toml": NO_LANDING}, ["component", "d.md", "--workflow", "w.toml"], "lands nothing"),
        ({".greenloop/workflows/tdd.toml": NO_LANDING}, ["run"], "name of a built-in workflow"),
        ({"broken.py": "def f(:"}, ["run", "--import", "broken"], "SyntaxError"),
        ({}, ["run", "--import", "absent"], "PYTHONPATH"),
        ({}, ["run", "--parallel", "0"], "--parallel"),
    ],
    ids=["no design", "no landing", "shadowed workflow", "broken module", "missing module", "bad option"],
)
def test_what_could_not_do_as_asked_is_refused_at_once(local_project, model, files, arguments, said):
    local_project.write(files)
    refused = local_project.greenloop(*arguments, "--json", PYTHONPATH=str(local_project.root))
    assert (refused.status, model.requests) == (2, [])
    assert said in refused.json["error"]


def test_the_options_of_workflows_may_stand_before_its_command(local_project, tmp_path):
    (own := tmp_path / "other/.greenloop/workflows").mkdir(parents=True)
    (own / "look.toml").write_text(NO_LANDING)
    checked = local_project.greenloop("workflows", "--repo", str(tmp_path / "other"), "--json", "check")
    assert checked.json == {"checked": ["tdd", "component", "bugfix", "plan", "look"]}


@pytest.mark.heavy
def test_a_run_that_was_killed_is_seen_as_paused_with_the_whole_command_that_goes_on(local_project, model, tmp_path):
    model.script(planner=hang())
    local_project.write({"w.toml": 'name = "w"\nextends = "tdd"\n'})
    options = ["--workflow", "w.toml", "--only", "1"]
    run = local_project.start("run", *options)
    task = model.wait_for("planner", timeout=120).session
    run.kill()
    until(lambda: not processes_in(tmp_path / "home"))
    assert [each["status"] for each in local_project.greenloop("status", "--json").json["sessions"]] == ["paused"] * 2
    assert local_project.greenloop("logs", task, "--follow").status == 0
    assert f"greenloop run {' '.join(options)}\n" in local_project.greenloop("show", task.partition("-")[0]).out


def test_the_router_finds_a_repositorys_own_workflow_by_name(tmp_path, monkeypatch):
    (own := tmp_path / ".greenloop/workflows").mkdir(parents=True)
    (own / "look.toml").write_text(NO_LANDING)
    monkeypatch.chdir(tmp_path)
    assert steps("look") == ["a"]
