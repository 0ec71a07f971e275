"""No run, task or day spends more than its budget, and work goes on when a cap is raised."""

import threading

import pytest

from orchestrator.store import keys
from tests.harness import Project, any_task, until
from workers.testing import by_task, call, error, finish, hang, once

DEAR = {"input_tokens": 1000, "output_tokens": 4000, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
PRICE = 1000 * 2e-6 + 4000 * 10e-6
"""Of one such reply from claude-sonnet-5-6."""


def spending(turns):
    return lambda r: (call("search", pattern=f"x{r.turn}") if r.turn < turns else finish(kind="person")).but(usage=DEAR)


@pytest.mark.parametrize(("low", "calls"), [("usd = 0.2", 4), ("tokens = 21_000", 3), ("usd = 0", 0)])
def test_at_the_cap_the_work_waits_and_goes_on_when_it_is_raised(project, model, low, calls):
    project.configure(f"[budget]\n{low}")
    model.script(planner=spending(6))
    run = project.run("- [ ] Add one\n- [ ] Add two\n")
    assert (run.status, run.statuses, len(model.requests)) == (3, ["waiting"], calls)
    assert run.json["usage"]["usd"] == pytest.approx(calls * PRICE)
    assert f"Raise [budget] {low.split()[0]}" in run.err
    assert (project.run().status, len(model.requests)) == (3, calls)
    project.configure()
    assert project.run().json["usage"]["usd"] == pytest.approx(14 * PRICE)
    assert len(model.requests) == 14


def test_parallel_calls_never_pass_the_cap_together_nor_stall_while_one_is_affordable(project, model):
    project.configure("[budget]\nusd = 0.5")
    model.script(planner=spending(50))
    model.delay = 0.05
    run = project.run("".join(f"- [ ] Add n{n}\n" for n in range(8)), "--parallel", "8")
    assert run.status == 3
    assert 0.5 - 0.07 < len(model.requests) * PRICE <= 0.5


def test_a_task_that_has_spent_its_own_budget_holds_up_no_other(project, model):
    project.configure("[budget]\ntask_usd = 0.15")
    model.script(**any_task() | {"planner": by_task({"one": spending(50), "": finish()})})
    run = project.run("- [ ] Add one\n- [ ] Add two\n")
    assert (run.status, run.statuses) == (3, ["waiting", "done"])
    assert "task_usd" in run.err


@pytest.mark.heavy
def test_the_fleets_daily_budget_holds_across_runs(own_fleet, model, tmp_path):
    own_fleet.start("orchestrator")
    own_fleet.start("worker", GREENLOOP_DAILY_USD="0.2")
    model.script(planner=spending(2))
    runs = [Project(tmp_path / name, own_fleet.env).run() for name in ("first", "second")]
    assert len(model.requests) == 4
    assert "midnight UTC" in runs[1].err


@pytest.mark.heavy
def test_a_rate_limit_makes_every_task_back_off_costs_no_attempt_and_shows_in_status(project, model, client):
    limited = threading.Event()
    planner = {"one": once(error(429, retry_after=600), finish()), "two": [hang(limited, call("list_files")), finish()]}
    model.script(**any_task() | {"planner": by_task(planner)})
    project.write({"workflow/tasks.md": "- [ ] Add one\n- [ ] Add two\n"})
    process = project.start("run", "--json", "--parallel", "2")
    model.wait_for("planner", count=2)
    until(lambda: "rate_limit" in project.greenloop("status").out)
    limited.set()
    until(lambda: "is rate limited" in project.greenloop("status").out)
    assert len(model.requests) == 2
    # The ten minutes are cut short.
    client.store.redis.delete(keys.backoff("claude-sonnet-5-6"))
    client.resume(client.session(model.requests[0].session).run)
    run = project.finish(process)
    assert run.statuses == ["done", "done"]
    assert project.show(run.tasks[0]["session"])["counters"] == {}
