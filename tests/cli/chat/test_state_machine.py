"""Chat's state machine, and how it reads a person's answers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.cli.chat.answers import read_answer, says_stop
from orchestrator.cli.chat.state_machine import (
    AskRouter,
    Cancel,
    ChatPhase,
    ChatRequest,
    ChatState,
    Earlier,
    Heard,
    Launched,
    Routed,
    StartWork,
    Summarize,
    Told,
    WorkEnded,
    converse,
)

REQUEST, EARLIER = ChatRequest("Add logout", "claude"), Earlier("a1", "Fixed JWT validation.", 6300)
RUNNING = ChatState(ChatPhase.EXECUTOR_RUNNING, "b2")
ANSWERS = {
    "yes": ["Yes.", "y", "Yeah, go ahead!", "OK, do it", "yes please", "Correct."],
    "continue": ["Continue where we left off", "Yes, continue.", "Let\u2019s pick up where we left off.", "resume"],
    "new": ["New.", "start a new one", "Start fresh", "No, don't continue, start a new session.", "start over"],
    "no": ["No.", "no, don't continue", "No don't continue.", "don't", "Do not do it", "never mind", "No, thanks."],
    None: [
        *("maybe", "yes no", "Yes?", "continue or new", "continue, new", "not sure yet", "no problem", "don't stop"),
        *("yes but use tdd", "yes, don't continue", "No, continue", "yesterday", "Thank you.", "...", "I know"),
        *("Don't continue, no new session", "don't continue, start a new one, never mind", "Not sure.", "Okay..."),
        *("I want to correct it", "Yes, and", "OK, just a", "start again with the last session", "the last one"),
    ],
}


def asked(earlier):
    return converse(ChatState(ChatPhase.ROUTING), Routed("launch", REQUEST, earlier))


@pytest.mark.parametrize(("text", "meant"), [(text, meant) for meant, texts in ANSWERS.items() for text in texts])
def test_an_answer_means_what_it_says(text, meant):
    assert read_answer(text) == meant


def test_stop_is_known_without_a_model_but_not_inside_a_request():
    assert all(map(says_stop, ["Stop", "Stop.", "please cancel it", "Stop, stop!"]))
    assert not any(map(says_stop, ["Stop the server from crashing", "don't stop", "stop?"]))
    assert converse(RUNNING, Heard("Stop.")) == (RUNNING, [Cancel("b2")])


def test_a_first_request_is_repeated_and_starts_on_yes():
    assert converse(ChatState(), Heard("Add logout")) == (ChatState(ChatPhase.ROUTING), [AskRouter("Add logout")])
    now, (question,) = asked(None)
    assert question.text == 'Run "Add logout" with claude (Claude Code; not proven by tests)? Yes or no?'
    assert converse(now, Heard("continue"))[0] == now
    assert converse(now, Heard("no"))[0] == ChatState()
    now, moves = converse(now, Heard("Yes."))
    assert moves == [StartWork(REQUEST, None)]
    assert converse(now, Launched("b2"))[0] == RUNNING
    assert converse(now, Told("It could not start."))[0] == ChatState()


def test_after_an_earlier_session_a_bare_yes_gets_the_three_choices():
    now, (question,) = asked(EARLIER)
    assert question.text.endswith("Fixed JWT validation, 1h 45m ago. Continue, new or no?")
    same, (again,) = converse(now, Heard("yes"))
    assert same == now and all(f'"{choice}"' in again.text for choice in ("continue", "new", "no"))
    assert converse(now, Heard("continue"))[1] == [StartWork(REQUEST, "a1")]
    assert converse(now, Heard("new"))[1] == [StartWork(REQUEST, None)]


@pytest.mark.parametrize(("before", "about"), [(RUNNING, "b2"), (ChatState(), "a1")])
def test_a_summary_leads_back_to_where_it_was_asked(before, about):
    now, moves = converse(converse(before, Heard("How is it going?"))[0], Routed("status", earlier=EARLIER))
    assert (now.state, moves) == (ChatPhase.SUMMARIZING, [Summarize(about)])
    assert converse(now, Told("It reads."))[0] == before


def test_a_request_made_while_work_runs_is_put_when_that_has_ended():
    now, _ = converse(converse(RUNNING, Heard("Add logout"))[0], Routed("launch", REQUEST))
    assert converse(now, Heard("yes"))[1] == [AskRouter("yes")]
    assert converse(now, WorkEnded("It is done.", EARLIER))[0] == asked(EARLIER)[0]


WORDS = ["yes", "no", "continue", "new", "don't", "not", "please", "sure", "go ahead", ",", "."]


@given(st.lists(st.sampled_from(WORDS), max_size=5), st.sampled_from(["maybe", "wait", "but", "?"]), st.integers(0, 5))
def test_nothing_starts_on_an_answer_with_a_word_of_doubt(words, doubt, place):
    for earlier in (None, EARLIER):
        now = asked(earlier)[0]
        assert converse(now, Heard(" ".join([*words[:place], doubt, *words[place:]])))[0] == now
