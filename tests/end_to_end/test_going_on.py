"""A run stops at `--for`, and goes on after an answer without a second command."""

import os
import pty
import subprocess

import pytest

from orchestrator.core.events import Resumed
from orchestrator.runs.request import list_request, with_time_limit
from tests.harness import GREENLOOP, LIST, any_task
from workers.testing import by_task, finish


@pytest.mark.heavy
def test_no_task_starts_after_the_time_limit_and_the_one_under_way_lands(project, model, client):
    scripts, repo = any_task(), str(project.root)
    project.write({LIST: "- [ ] Add a\n- [ ] Add b\n"})

    def time_runs_out(request):
        run = client.session(client.session(request.session).run)
        client.request(run.id, Resumed(orders=run.board.orders.but(until=1.0)))
        return scripts["planner"]

    none = project.run(None, "--for", "0s")
    assert (none.status, model.requests) == (3, [])
    assert "The time given with --for is up" in none.err
    model.script(**scripts | {"planner": by_task({"Add a": time_runs_out, "": scripts["planner"]})})
    report = client.follow(with_time_limit(lambda: list_request(repo, None), "5h")(), 120)
    assert (report.exit_status, project.on_branch()) == (3, "- [x] Add a\n- [ ] Add b\n")
    client.resume(report.run.id)
    assert client.wait(report.run.id, 120).status == "done"


@pytest.mark.heavy
def test_a_rejected_task_is_marked_at_once_and_a_terminal_is_offered_to_go_on(local_project, model):
    project = local_project
    gate = 'name = "asks"\nextends = "tdd"\nstart = "ask"\n[steps.ask]\ngate = "Begin?"\n'
    project.write({".greenloop/workflows/asks.toml": gate + 'on.approved = "planner"\non.rejected = "stuck"\n'})
    model.script(**any_task() | {"planner": by_task({"Add b": finish("Add it.")})})
    first = project.run("- [ ] Add a\n- [ ] Add b\n- [ ] Add c\n", "--workflow", "asks")
    a, b, c = (task["session"] for task in first.tasks)
    for id in (a, c):
        assert project.greenloop("reject", id).status == 0
    assert project.on_branch() == "- [!] Add a (STUCK)\n- [ ] Add b\n- [!] Add c (STUCK)\n"
    assert model.requests == []

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    process = subprocess.Popen([GREENLOOP, "approve", b], cwd=project.root, env=project.env, **streams)
    project.started.append(process)
    os.close(terminal)
    with os.fdopen(keyboard, "rb", 0) as screen, pytest.raises(OSError, match="Input/output"):
        while screen.read(65536):
            pass
    assert process.wait() == 1
    assert project.on_branch() == "- [!] Add a (STUCK)\n- [x] Add b\n- [!] Add c (STUCK)\n"
    assert project.git("rev-list", "--count", "HEAD..greenloop/tasks") == "3\n"
