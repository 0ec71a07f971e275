"""`greenloop chat` with typed input: starting, continuing and stopping work."""

import signal
from contextlib import closing
from datetime import UTC, datetime

import pytest

from orchestrator.core.errors import InputError
from orchestrator.store import results
from orchestrator.workflows import read_workflow
from tests.cli.chat.chat_user import Chat, piped, router, started
from tests.harness import Project, any_task, honest, until
from workers.claude.request import confined, most_input_tokens
from workers.testing import call, finish, hang


@pytest.mark.heavy
def test_piped_requests_run_as_tasks_and_continue_builds_on_the_earlier_branch_and_notes(project, model):
    model.script(router=router("tdd"), **any_task() | {"planner": finish(notes="Modules live in shop.")})
    chat = piped(project, "Mumble", "Add one", "Yes.", "Add two", "yes", "Continue where we left off")
    assert chat.status == 0, chat.err
    first, second = started(chat.out)
    assert "could not understand" in chat.out and "Which one?" in chat.out
    assert 'Run "Add one" with tdd (tests first, then the code)? Yes or no?' in chat.out
    assert project.git("rev-parse", f"greenloop/{second}~") == project.git("rev-parse", f"greenloop/{first}")
    assert len(project.landed()) == 2
    assert "Modules live in shop." in model.requests_of("planner")[1].text
    shown = project.show(second)
    assert (shown["session_id"], shown["status"], shown["summary"]) == (second, "done", "Done.")
    assert (shown["is_resumed"], shown["resumed_from"]) == (True, first)
    assert 0 <= (datetime.now(UTC) - datetime.fromisoformat(shown["completed_at"])).total_seconds() < 600
    assert shown["duration_secs"] > 0
    listed = project.greenloop("status", "--json").json["sessions"]
    assert "router" not in {each["workflow"] for each in listed}


@pytest.mark.heavy
def test_only_the_work_has_a_result_and_unproven_work_beneath_it_is_named(project, model, client):
    model.script(router=router("tdd"), summary=finish("It is over."), **any_task())
    position = results.last_position(store := client.store)
    (first,) = started(piped(project, "Add one", "yes").out)
    project.git("switch", "-q", f"greenloop/{first}")
    project.git("commit", "--allow-empty", "-m", "Unproven: Tidy", "-m", "Greenloop-Unproven: a1")
    unproven = project.git("rev-parse", "HEAD").strip()
    project.git("switch", "-q", "main")
    told = piped(project, "What's happening?", "Add two", "continue").out
    (second,) = started(told)
    assert "proven by tests, on top of earlier work that is not." in told
    assert results.read_after(store, position, 1)[1] == {first: "done", second: "done"}
    applied = project.greenloop("apply", second, "--json")
    assert applied.json["unproven"] == [unproven] and f"not proven by tests: {unproven[:10]}" in applied.err
    assert project.greenloop("apply", second, "--json").json["unproven"] == []


@pytest.mark.heavy
def test_chat_names_the_queue_that_no_worker_serves_and_offers_tdd_for_claude(own_fleet, model, tmp_path):
    own_fleet.start("orchestrator")
    own_fleet.start("worker", "--agents", "router")
    model.script(router=router("claude"))
    with closing(Project(tmp_path / "project", own_fleet.env)) as project:
        until(lambda: all(project.greenloop("health", role).status == 0 for role in ("orchestrator", "router")), 90)
        chat = Chat(project)
        assert "No worker serves claude" in chat.say("Add slugify", 'Run "Add slugify" with tdd')
        chat.say("yes", "No worker serves git")


@pytest.mark.heavy
def test_status_is_of_the_latest_activity_and_stop_and_interruption_cancel(project, model, client):
    reads = [call("read_file", path=f"file-{n}.txt") for n in range(10)]
    model.script(router=router("tdd"), summary=finish("It is reading."), **honest(planner=[*reads, hang()]))
    chat = Chat(project)
    chat.say("What's happening?", "Nothing is running")
    chat.say("Add slugify", "Yes or no")
    (id,) = started(chat.say("yes", "Started"))
    model.wait_for("planner", turn=10)
    assert f"Session {id} has been running for " in chat.say("What's happening?", "It is reading.")
    (asked,) = model.requests_of("summary")
    assert "file-9.txt" in asked.text and "file-0.txt" not in asked.text
    chat.say("Stop", f"Session {id} is cancelled")
    chat.say("Add slugify", r"Add slugify \(cancelled\), .*Continue, new or no")
    (again,) = started(chat.say("new", "Started"))
    chat.process.send_signal(signal.SIGINT)
    assert chat.leave() == 130
    assert client.wait(again).status == "cancelled"


@pytest.mark.heavy
def test_an_unanswered_question_is_no_success_and_stop_cancels_work_that_waits(project, model):
    project.configure("[budget]\nusd = 2.0")
    dear = call("read_file", path="shop/prices.py").but(usage={"output_tokens": 500_000})
    model.script(router=router("tdd"), **honest(planner=dear))
    assert piped(project, "Add slugify", "maybe").status == 3
    (id,) = started(piped(project, "Add slugify", "yes").out)
    told = piped(project, "Stop", "Stop").out
    assert f"Session {id} was waiting, and is cancelled.\n> Stop\nNothing is running." in told
    assert project.show(id)["status"] == "cancelled"


def test_the_router_is_under_the_budget(project, model):
    project.configure("[budget]\nusd = 0.0")
    chat = piped(project, "Add slugify", "yes")
    assert (chat.status, model.requests, started(chat.out)) == (1, [], [])
    assert "The budget is spent" in chat.out


def test_where_claude_code_cannot_run_chat_says_why_and_offers_tdd(project, model):
    project.configure('[sandbox]\nbackend = "none"')
    model.script(router=router("claude"))
    chat = piped(project, "Add slugify", "no, don't continue")
    assert "pip install '.[claude]'" in chat.out or 'needs the bubblewrap sandbox, as "none"' in chat.out
    assert 'Run "Add slugify" with tdd' in chat.out and not started(chat.out)


@pytest.mark.parametrize("action", ["claude", "keep-unproven", "move"])
def test_no_workflow_or_job_can_reach_the_steps_that_land_unproven_work(action, client):
    with pytest.raises(InputError, match="there is no action"):
        read_workflow("w", f'name = "w"\nstart = "a"\n[steps.a]\nagent = "x"\naction = "{action}"\non.success = "done"')
    with pytest.raises(InputError, match="There is no workflow"):
        client.submit(workflow="claude", input={"task": "Add slugify"})


@pytest.mark.parametrize(
    "more",
    [
        {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        {"messages": [{"content": [{"content": [{"type": "image", "source": {"type": "url", "url": "unused"}}]}]}]},
    ],
)
def test_claude_code_cannot_have_the_api_reach_the_network_for_it(more):
    with pytest.raises(ValueError, match=r"not available|in the request itself"):
        confined({"messages": []} | more)


def test_claude_code_cannot_ask_for_what_costs_more_than_is_reserved():
    asked = {"messages": [], "speed": "fast", "mcp_servers": [], "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    assert confined(asked) == {"messages": [], "cache_control": {"type": "ephemeral"}}
    image, pdf = ({"type": kind, "source": {"type": "base64", "data": "AA=="}} for kind in ("image", "document"))
    assert most_input_tokens({"messages": [{"content": [image]}]}) > 8000
    with pytest.raises(ValueError, match="PDF"):
        confined({"messages": [{"content": [pdf]}]})
