"""Probes: the tiny requests that tell an outage, or a refusal of everything, from one conversation's trouble."""

import threading

import pytest

from orchestrator.store import sessions
from tests.failures.test_api_errors import in_order
from tests.harness import any_task, until
from workers.agent.model import REFUSED_WITHIN_SECONDS
from workers.testing import Reply, by_task, error, finish, say, unanswered

TWO_TASKS = "- [ ] Add one\n- [ ] Add two\n"


def held(wait):
    threading.Event().wait(REFUSED_WITHIN_SECONDS + 0.2)
    return unanswered()


def waits(client, id):
    endings = [event.ending for event in sessions.history(client.store, id) if hasattr(event, "ending")]
    return [ending.seconds for ending in endings if ending.kind == "snooze"]


@pytest.mark.parametrize(
    "failure",
    [
        error(400, message="tool_use input is invalid: {'temperature': NaN}"),
        error(403, message="Request blocked by the web application firewall"),
        error(424, message="ModelErrorException: The model produced an invalid sequence"),
        pytest.param(error(400, message="Invalid text: 'your credit balance is low'"), marks=pytest.mark.heavy),
        pytest.param(error(404, message="No such file id"), marks=pytest.mark.heavy),
        pytest.param(error(501, message="Blocked by a rule"), marks=pytest.mark.heavy),
    ],
    ids=["400", "403", "424", "account", "404", "501"],
)
def test_an_error_that_a_probe_does_not_get_holds_up_no_other_task(project, model, failure):
    planner = by_task({"one": failure, "": finish(kind="person")})
    model.script(**any_task() | {"planner": planner, "diagnostician": lambda _: failure})
    run = project.run(TWO_TASKS)
    assert run.statuses[0] == "stuck" and model.requests_of("planner")[-1].task == "Add two"
    assert "ANTHROPIC_API_KEY" not in run.err
    first, probe = model.requests[0], model.probes[0]
    assert probe.body | {"messages": []} == first.body | {"messages": []} and not probe.task


@pytest.mark.parametrize(
    ("status", "named"), [(400, "even a minimal request"), (403, "ANTHROPIC_API_KEY")], ids=["400", "403"]
)
def test_an_error_that_a_probe_gets_too_stops_the_run_at_once_however_it_is_worded(project, model, status, named):
    model.script(planner=error(status, message="Nope"), probe=error(status, message="Nope"))
    run = project.run(TWO_TASKS)
    assert (run.status, len(model.requests), len(model.probes)) == (2, 1, 1)
    assert named in run.err and "Nope" in run.err and "stuck" not in run.statuses


def test_a_probe_that_meets_an_outage_settles_nothing_and_one_that_is_answered_is_paid_for(project, model):
    used = {"input_tokens": 1000, "output_tokens": 100, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    model.script(
        planner=in_order(error(403), error(403), finish(kind="person").but(usage=used)),
        probe=in_order(error(503), say("OK").but(usage=used)),
    )
    run = project.run()
    assert (len(model.requests), len(model.probes)) == (3, 2)
    assert run.json["usage"]["usd"] == pytest.approx(2 * (1000 * 2e-6 + 100 * 10e-6))


@pytest.mark.heavy
def test_after_a_call_that_was_held_only_probes_are_sent_until_one_is_answered(project, model):
    project.configure("[budget]\nusd = 0.5")
    model.script(
        planner=in_order(Reply(later=held), finish(kind="person")),
        probe=in_order(error(404), Reply(later=held), error(504), say("OK")),
    )
    run = project.run()
    assert (len(model.requests), len(model.probes)) == (2, 4)
    assert model.requests[1].at > model.probes[3].at
    assert {probe.body["max_tokens"] for probe in model.probes} == {16}
    # The output of 5 s at $10 for a million tokens, and the input. The reservation was over $0.16.
    assert 0.05 < run.json["usage"]["unconfirmed_usd"] < 0.11


@pytest.mark.heavy
def test_calls_that_are_held_though_probes_are_answered_soon_wait_long(project, model, client):
    model.script(planner=lambda _: Reply(later=held))
    process = project.start("run")
    id = model.wait_for("planner").session
    until(lambda: len(waits(client, id)) == 2)
    assert waits(client, id)[1] >= 30
    client.resume(id)
    until(lambda: len(waits(client, id)) == 3)
    assert waits(client, id)[2] >= 900
    client.cancel(client.session(id).run)
    project.finish(process)
