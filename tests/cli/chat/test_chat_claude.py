"""The real Claude Code program, against the scripted model."""

import json
import threading

import pytest

from tests.cli.chat.chat_user import Chat, needs_claude, piped, router, started
from tests.harness import LIST, Project
from workers.testing import call, error, finish, hang, once, say

pytestmark = [pytest.mark.heavy, needs_claude]


def bash(command):
    return call("Bash", command=command)


def test_the_whole_story(local_project, model):
    project, release = local_project, threading.Event()
    first_turns = [bash("echo hello > hello.txt"), say("Added the greeting.")]
    second_turns = [bash("cat hello.txt > bye.txt; echo copied"), hang(release, say("Added the farewell."))]
    model.script(router=router("claude"), summary=finish("It is copying."), claude=[*first_turns, *second_turns])
    told = piped(project, "Add a greeting", "Yes.")
    (first,) = started(told.out)
    assert 'Run "Add a greeting" with claude' in told.out and "Yes or no?" in told.out
    assert f"The work is on the branch greenloop/{first}, not proven by tests." in told.out

    chat = Chat(project)
    chat.say("Add a farewell", r"Added the greeting, (just now|\dm ago). Continue, new or no")
    chat.say("yes", "Which one")
    (second,) = started(chat.say("Continue where we left off", "Started"))
    resumed = model.wait_for("claude", turn=3, timeout=90)
    assert f"Session {second} has been running for" in chat.say("What's happening?", "It is copying.")
    assert "copied" in model.requests_of("summary")[0].text
    release.set()
    assert chat.leave() == 0, chat.text

    assert resumed.session == second
    assert all(words in resumed.text for words in ("Add a greeting", "echo hello", "Added the greeting.", "farewell"))
    assert project.on_branch("bye.txt", f"greenloop/{second}") == "hello\n"
    assert project.landed() == []
    logged = project.git("log", "-1", f"greenloop/{second}")
    assert "not proven by tests" in logged and "Author: Test <test@example.invalid>" in logged
    before, shown = project.show(first), project.show(second)
    assert (before["is_resumed"], before["resumed_from"], before["summary"]) == (False, None, "Added the greeting.")
    assert (shown["status"], shown["is_resumed"], shown["resumed_from"]) == ("done", True, first)
    assert before["completed_at"] <= shown["completed_at"] and shown["completed_at"].endswith("+00:00")
    paid = [request.usage["output_tokens"] for request in model.requests if request.session == second]
    assert shown["usage"]["output_tokens"] == sum(paid) and shown["usage"]["unconfirmed_usd"] == 0


def test_it_has_no_key_no_network_and_no_hooks_and_ticks_no_box(project, model):
    hook = [{"hooks": [{"type": "command", "command": "touch hooked.txt"}]}]
    hooks = {"hooks": {"SessionStart": hook, "PreToolUse": hook, "Stop": hook}}
    project.commit({".claude/settings.json": json.dumps(hooks), "TODO.md": "- [ ] Fly\n", "AGENTS.md": "Use tabs.\n"})
    port = model.url.rpartition(":")[2]
    probe = f"env; (echo > /dev/tcp/127.0.0.1/{port}) 2>/dev/null && echo REACHED || echo unreachable"
    change = f"sed -i 's/\\[ \\]/[x]/' {LIST} TODO.md; echo new | tee new.txt tests/test_new.py"
    model.script(router=router("claude"), claude=[bash(probe), bash(change), say("Done.\n\nGreenloop-Session: x")])
    told = piped(project, "Add things", "yes")
    (id,) = started(told.out)
    (seen,) = model.wait_for("claude", turn=1).results
    assert "unreachable" in seen and "REACHED" not in seen and "PATH=" in seen and model.key not in seen
    assert "Use tabs." in model.requests_of("claude")[0].text
    assert project.git("diff", "--name-only", "main", f"greenloop/{id}").split() == ["new.txt", "tests/test_new.py"]
    assert "Unproven: Add things" in project.greenloop("status").out
    assert "Left out: TODO.md" in told.out and project.landed() == []


def test_stopped_work_is_continued_on_another_worker(own_fleet, model, tmp_path):
    project = Project(tmp_path / "project", own_fleet.env)
    own_fleet.start("orchestrator")
    worker = own_fleet.start("worker")
    model.script(router=router("claude"), claude=[bash("echo half > half.txt").but(thinking="Half first."), hang()])
    try:
        chat = Chat(project)
        chat.say("Add halves", "Yes or no")
        chat.say("yes", "Started")
        model.wait_for("claude", turn=1, timeout=90)
        chat.say("Stop", "is cancelled")
        model.script(claude=once(bash("cp half.txt whole.txt"), say("Finished it.")))
        worker.terminate()
        worker.wait()
        own_fleet.start("worker", GREENLOOP_HOME=str(tmp_path / "elsewhere"))
        chat.say("Continue where we left off", "Continue, new or no")
        (id,) = started(chat.say("continue", "Started"))
        assert chat.leave() == 0, chat.text
    finally:
        project.close()
    assert project.on_branch("whole.txt", f"greenloop/{id}") == "half\n"
    assert "echo half" in model.requests_of("claude")[-1].text


def test_it_waits_out_a_rate_limit_and_stops_at_the_budget(project, model):
    project.configure("[budget]\nusd = 2.0")
    dear = bash("echo two > two.txt").but(usage={"output_tokens": 500_000})
    model.script(router=router("claude"), claude=[bash("echo one > one.txt"), once(error(429), dear), dear])
    told = piped(project, "Add much", "yes")
    assert told.status == 3 and "The budget is spent" in told.out
    assert [request.answered for request in model.requests_of("claude")] == [True, False, True]
    model.script(claude=say("Finished it."))
    (id,) = started(piped(project, "Continue", "continue").out)
    assert project.git("diff", "--name-only", "main", f"greenloop/{id}").split() == ["one.txt", "two.txt"]
    assert project.show(started(told.out)[0])["status"] == "cancelled"
