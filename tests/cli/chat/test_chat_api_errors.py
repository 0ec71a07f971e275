"""Failed calls of chat's router and of Claude Code, which have no workflow to try them again."""

import pytest

from tests.cli.chat.chat_user import needs_claude, piped, router
from workers.testing import call, cut, error, error_midstream, say


@pytest.mark.heavy
def test_the_person_hears_why_the_router_was_rejected(project, model):
    model.script(router=error(400, message="Not this one."))
    told = piped(project, "Add a greeting")
    assert "Not this one." in told.out + told.err
    assert len(model.requests) == 1


@pytest.mark.heavy
@needs_claude
@pytest.mark.parametrize(
    ("reply", "tries", "said"),
    [(error_midstream(say("Some words."), 400), 1, "rejected"), (cut(say("Some words.")), 4, "4 times")],
)
def test_claude_code_ends_where_its_conversation_gets_no_reply(project, model, reply, tries, said):
    model.script(router=router("claude"), claude=lambda r: reply if r.turn else call("Bash", command="true"))
    told = piped(project, "Add a greeting", "yes")
    assert "Claude Code did not finish" in told.out and said in told.out
    assert len(model.requests_of("claude")) == 1 + tries
