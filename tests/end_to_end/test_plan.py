"""`greenloop plan`: a list from a sentence or a specification."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.checkout.checkout import Checkout
from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import read
from orchestrator.core.tasklist.drafts import DraftTask, draft_list
from orchestrator.runs.planning import place_for_list, plan_request
from tests.harness import LIST, Project
from workers.testing import call, finish

TASKS = [
    {"title": "Add alpha", "details": ["alpha.value() gives 'alpha'.", "> 5 is refused"], "parallel": True},
    {"title": "- [ ] Add beta", "parallel": True},
    {"title": "Add gamma", "depends_on": [2, 1]},
]
DRAFTED = """# Plan: Letters

## Assumptions

- Lower case.

## Tasks

- [ ] T001 [P] Add alpha
  - alpha.value() gives 'alpha'.
  - > 5 is refused
- [ ] T002 [P] Add beta
- [ ] T003 Add gamma (depends on T001, T002)
"""
PIECES = ["[ ]", "- ", "[P]", "depends on T001", "blocked by T009", "```", "<!--", "\n", "# ", "☐", "Task 3:", "a", " "]
words = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


def test_a_specification_becomes_a_list_even_where_the_suite_cannot_run(project, model):
    project.configure(setup="exit 1")
    project.commit({LIST: None})
    project.write({"spec.md": "Three modules, named after Greek letters."})
    forwards = [{"title": "Add alpha", "depends_on": [2]}, {"title": "Add beta"}]
    model.script(planner=[finish(tasks=forwards), finish("Letters", assumptions=["Lower case."], tasks=TASKS)])
    planned = project.greenloop("plan", "spec.md")
    assert planned.status == 0, planned.err
    assert (project.root / "tasks.md").read_text() == DRAFTED
    assert planned.out.splitlines()[-2].startswith("No estimate for 3 tasks")
    assert planned.out.endswith("greenloop run --parallel 2\n")
    first, second = model.requests
    assert "Greek letters" in first.task
    assert "ask" not in [tool["name"] for tool in first.body["tools"]]
    assert "Task 1 depends on 2" in second.results[0]
    assert project.git("branch", "--list", "greenloop/*") == ""


@pytest.mark.heavy
def test_questions_are_answered_in_one_conversation_and_a_list_that_appears_meanwhile_stays(project, model, client):
    model.script(planner=[call("ask", questions=["Which case?"]), finish(tasks=TASKS)])

    def answer(questions):
        project.write({"tasks.md": "mine"})
        return f"{questions[0]} Upper."

    plan = client.plan("Add letters", project.root, on_questions=answer, timeout=120)
    assert "Which case? Upper." in model.requests[1].results[0]
    assert (plan.path, plan.command) == ("tasks-2.md", "greenloop run tasks-2.md --parallel 2")
    assert [(project.root / name).read_text() for name in ("tasks.md", plan.path)] == ["mine", plan.text]


def test_bad_input_is_refused_before_anything_is_spent(tmp_path):
    checkout = Checkout(Project(tmp_path / "repo", None).root)
    (checkout.root / "tasks.md").symlink_to("nowhere")
    for output, said in [(None, "never overwrites"), (LIST, "never overwrites"), ("../a.md", "outside")]:
        with pytest.raises(InputError, match=said):
            place_for_list(checkout, output)
    with pytest.raises(InputError, match="There is no file spec"):
        plan_request(str(checkout.root), "spec.md", ask=False)
    assert plan_request(str(checkout.root), "Add it. " * 100, ask=False).title.startswith("Add it.")


@given(words, words, words)
def test_a_draft_reads_as_meant_or_is_sent_back(title, detail, assumption):
    tasks = [DraftTask(title="Add a"), DraftTask(title=title, details=(detail,))]
    try:
        listed = read(draft_list(title, [assumption], tasks))
    except InputError:
        return
    assert [(task.label, task.parallel, task.depends_on) for task in listed.open] == [
        ("T001", False, ()),
        ("T002", False, ()),
    ]
    assert listed.warnings == ()
