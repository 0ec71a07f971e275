"""Chat says how a model with no listed price is counted."""

from tests.cli.chat.chat_user import piped, router


def test_the_notice_comes_once_before_any_work_is_started(project, model):
    project.configure('[agents.coder]\nmodel = "team-default"')
    model.script(router=router("tdd"))
    told = piped(project, "Add a greeting", "no", "Add a farewell", "no")
    assert len(model.requests) == 2
    assert told.out.count('"team-default" has no known price') == 1
