"""`greenloop takeover`: a person finishes a stuck task, and only a proven fix lands."""

from pathlib import Path

import pytest

from tests.harness import LIST, SLUG_CODE, SLUG_TEST, WRONG_CODE, honest, writes
from workers.testing import by_task, finish


@pytest.mark.heavy
def test_an_owner_takes_over_a_stuck_task_and_only_a_proven_fix_lands(project, model):
    project.configure("[limits]\nretries = 0\nescalations = 0")
    model.script(**honest(coder=writes({"shop/slug.py": WRONG_CODE})))
    task = project.run().only_task
    assert task["status"] == "stuck"
    assert project.greenloop("apply").status == 0
    id, asked = task["session"], len(model.requests)
    worktree = Path(project.greenloop("takeover", id, "--json").json["worktree"])
    assert [(worktree / path).read_text() for path in ("tests/test_slug.py", "shop/slug.py")] == [SLUG_TEST, WRONG_CODE]
    unproven = project.greenloop("takeover", id, "--land", "--json")
    assert (unproven.status, project.landed()) == (1, [])
    assert "test_slugify" in unproven.json["reason"]
    (worktree / "shop/slug.py").write_text(SLUG_CODE)
    (worktree / "shop/__pycache__").mkdir()
    (worktree / "shop/__pycache__/slug.pyc").touch()
    (worktree / "tests/test_prices.py").write_text("def test_renamed():\n    assert 1\n")
    project.greenloop("takeover", id)
    proven = project.greenloop("takeover", id, "--land")
    assert proven.status == 0, proven.out + proven.err
    assert (project.on_branch(), project.on_branch("shop/slug.py")) == ("- [x] Add slugify\n", SLUG_CODE)
    assert (len(project.landed()), len(model.requests), worktree.exists()) == (1, asked, False)
    shown = project.show(id)
    assert (shown["status"], shown["commit"]) == ("done", project.git("rev-parse", "greenloop/tasks").strip())


@pytest.mark.heavy
def test_a_takeover_loses_nothing_that_did_not_land_and_ticks_only_what_was_done(project, model):
    project.configure("[limits]\nretries = 0\nescalations = 0")
    project.commit({".gitignore": ".env\n", LIST: "- [ ] Write tests for slugify\n- [ ] Slugify\n"})
    planner = by_task({"Write tests": finish(join=[2]), "": finish(kind="person")})
    model.script(**honest(planner=planner, coder=writes({"shop/slug.py": WRONG_CODE})))
    id = project.run().tasks[0]["session"]
    assert "also ticks: Slugify" in project.greenloop("takeover", id).out
    worktree = Path(project.greenloop("takeover", id, "--json").json["worktree"])
    project.git("-C", worktree, "reset", "--hard")
    (worktree / "NOTES.md").write_text("Staged.")
    project.git("-C", worktree, "add", "NOTES.md")
    mine = {"NOTES.md": "Edited.", ".env": "Mine.", LIST: "- [ ] One more\n"}
    for path, text in mine.items():
        (worktree / path).write_text(text)
    landed = project.greenloop("takeover", id, "--land", "--kind", "docs")
    assert landed.status == 0 and ".env" in landed.out and LIST in landed.out, landed.out + landed.err
    assert {path: (worktree / path).read_text() for path in mine} == mine
    assert (project.git("-C", worktree, "show", ":NOTES.md"), project.on_branch("NOTES.md")) == ("Staged.", "Edited.")
    assert project.on_branch().startswith("- [x] Write tests for slugify\n- [ ] Slugify")


@pytest.mark.heavy
def test_a_task_that_was_set_aside_says_why_and_can_be_taken_over(project, model):
    model.script(planner=finish("Legal must word it.", kind="person"))
    run = project.greenloop("run")
    assert run.status == 3 and "Legal must word it." in run.out
    id = project.greenloop("proposals", "--json").json["proposals"][0]["session"]
    project.greenloop("approve", id)
    assert "Legal must word it." in project.greenloop("run").out
    worktree = Path(project.greenloop("takeover", id, "--json").json["worktree"])
    (worktree / "TERMS.md").write_text("Terms.\n")
    assert project.greenloop("takeover", id, "--land", "--kind", "docs").status == 0
    assert project.on_branch("TERMS.md") == "Terms.\n"
    assert project.greenloop("run", "--apply").status == 0
    assert (project.root / LIST).read_text() == "- [x] Add slugify\n"
