"""No view says that all is complete over an open box."""

from tests.harness import LIST, honest
from workers.testing import finish

SKIPPED = "- [x] Add prices\n- [  ] Add taxes\n- T002 [ ] Add <b>fees</b>\n\n| a | b |\n|-|-|\n| [ ] | Add carts |\n"


def test_every_view_names_the_boxes_that_are_left(server, client, project, model):
    project.write({LIST: SKIPPED})
    told = project.greenloop("run")
    assert (told.status, model.requests) == (0, [])
    assert "complete" not in told.out
    assert "3 boxes are still open" in told.out
    assert f"{LIST}: line 2: the mark [  ] is unknown" in told.err
    run = project.run().json
    assert [warning.split(":")[0] for warning in run["warnings"]] == ["line 2", "line 3", "line 7"]
    id = run["session"]
    assert client.report(id).warnings == run["warnings"] == project.greenloop("tasks", "--json").json["warnings"]
    views = [project.greenloop(*words).out for words in (["status"], ["show", id], ["report", id])]
    views += [server.get(path).text for path in (f"/sessions/{id}", f"/v1/sessions/{id}")]
    for view in views:
        assert "Add taxes" in view
        assert "complete!" not in view
    assert "<b>fees" not in views[3]


def test_a_box_added_by_an_edit_that_cannot_be_used_is_not_called_complete(project, model):
    def plan(request):
        project.write({LIST: "- [ ] Add slugify\n- [ ] Add taxes (depends on T009)\n"})
        return finish()

    model.script(**honest(planner=plan))
    told = project.greenloop("run")
    assert "complete" not in told.out
    assert "changes that this run did not read" in told.out
