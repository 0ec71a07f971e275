"""Proposals that wait for a person, such as a coder's request to change a protected file."""

import getpass
import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

from benchmarks.rig import RUNNER
from orchestrator import InputError, OrchestratorConfig, Refused, auto_approve, log_and_approve
from orchestrator.core.decide import decide
from orchestrator.core.events import Answered
from orchestrator.core.proposals import ProposalResponse
from tests.harness import LIST, SLUG_CODE, any_task, honest, until, writes
from workers.testing import by_task, call, finish, together, write

FILES = {"ci/build.sh": "make\n", "ci/deploy.sh": "ship\n"}
ASK = call("ask_to_change", path="./ci/build.sh", reason="It must build slugs.")
CHANGE = together(write("ci/build.sh", "make slugs\n"), write("ci/deploy.sh", "ship slugs\n"))
DONE = writes({"shop/slug.py": SLUG_CODE})


@pytest.fixture
def asking(project, model):
    project.configure(protected=["ci/**"])
    project.commit(FILES)
    model.script(**honest(coder=[ASK, CHANGE, DONE]))
    return project


@pytest.mark.heavy
def test_only_a_person_opens_a_protected_file_and_only_the_one_asked_for(asking, model, client):
    others = any_task()
    coder = others["coder"]
    model.script(**others | {"coder": lambda r: [ASK, CHANGE, coder(r)] if "one" in r.task else coder})
    run = asking.run("- [ ] Add one [parallel]\n- [ ] Add two [parallel]\n", "--autonomy", "autonomous")
    assert run.statuses == ["waiting", "done"]
    id = run.tasks[0]["session"]
    proposal = client.wait(id, 30, on_proposal=auto_approve).proposal
    assert proposal.recommended_action == {"action": "open a protected file", "path": "ci/build.sh"}
    with pytest.raises(InputError, match='"path" cannot be changed'):
        client.approve(id, {"path": "greenloop.toml"})
    assert asking.greenloop("approve", proposal.id).status == 0
    assert client.wait(id, 60).status == "done"
    assert [asking.on_branch(path) for path in FILES] == ["make slugs\n", "ship\n"]
    (answer,) = [each.event for each in client.watch(id) if each.event.kind == "answered"]
    assert (answer.by, answer.at > client.session(id).created) == (getpass.getuser(), True)


def test_waiting_for_a_task_ends_when_its_run_has_no_budget_to_give_it_a_slot(project, model, client):
    project.configure("[budget]\ntokens = 60000")
    dear = call("list_files", pattern="*").but(usage={"input_tokens": 55_000})
    model.script(planner=by_task({"one": finish(kind="person"), "": dear}))
    run = project.run("- [ ] Add one [parallel]\n- [ ] Add two [parallel]\n", "--parallel", "1")
    client.reject(task := run.tasks[0]["session"])
    assert client.wait(task, 20).hold.kind == "slot"


def test_what_governs_the_agents_and_the_tests_cannot_even_be_asked_for(asking, model):
    never = [LIST, "greenloop.toml", ".greenloop/workflows/a.toml", "AGENTS.md", "ci/../greenloop.toml", ".git/config"]
    never += ["tests/test_slug.py", "conftest.py", "../ci/build.sh", "/ci/build.sh"]
    asks = [call("ask_to_change", path=path, reason="Please.") for path in (*never, "shop/prices.py")]
    model.script(coder=[together(*asks), DONE])
    assert asking.run().statuses == ["done"]
    *refusals, needless = model.requests_of("coder")[1].results
    assert ["nobody can open it" in each for each in refusals] == [True] * len(never)
    assert "not protected" in needless


def test_under_manual_the_request_is_reported_and_a_retry_opens_nothing(asking, model, client):
    id = asking.run(None, "--autonomy", "manual").only_task["session"]
    with pytest.raises(Refused, match="manual"):
        client.approve(id)
    client.retry(id, "I will do that myself.")
    assert client.wait(id, 60).status == "done"
    assert model.requests_of("coder")[1].results[0].endswith("without changing it. I will do that myself.")
    assert asking.on_branch("ci/build.sh") == "make\n"


def test_a_time_out_rejects_and_an_answer_after_it_is_refused(asking, model, client):
    asking.write({"greenloop.toml": "proposal_timeout = 0.2\n" + (asking.root / "greenloop.toml").read_text()})
    id = asking.run().only_task["session"]
    assert "stays protected" in model.wait_for("coder", turn=1).results[0]
    assert client.wait(id, 60).status == "done"
    assert asking.on_branch("ci/build.sh") == "make\n"
    session = None
    for session_event in client.watch(id):
        session = decide(session, session_event.event).session
        if proposal := session.proposal:
            break
    late = Answered(proposal=proposal.id, response=ProposalResponse(decision="approved"), by="me", at=proposal.expires)
    with pytest.raises(Refused, match="timed out"):
        decide(session, late)


def test_a_callback_answers_a_gate_in_the_clients_process(project, model, client, caplog):
    caplog.set_level("INFO", "greenloop")
    model.script(planner=finish(kind="person"))
    job = client.submit(workflow="tdd", repo=str(project.root), input={"task": "Ring the bank"})
    client.wait(job, 30, on_proposal=log_and_approve)
    assert client.session(f"{job}-1").data["decided"]["decision"] == "approved"
    assert f"Proposal {job}-1.2" in caplog.text


PROMPT = """
from orchestrator import OrchestratorProposal, cli_prompt
action = {"action": "compress", "first": 1, "last": 4, "summary": "[bold]Read\\x1b[2J"}
more = {"alternatives": [{"action": "skip", "commit": 3}], "context_summary": "9 commits."}
print(cli_prompt(OrchestratorProposal(reasoning="Too long.", recommended_action=action, **more)).model_dump_json())
"""


def test_at_a_terminal_modified_arguments_must_be_json_that_fits_the_action():
    ours, theirs = pty.openpty()
    with subprocess.Popen([sys.executable, "-c", PROMPT], stdin=theirs, stderr=theirs, stdout=subprocess.PIPE) as asker:
        os.close(theirs)
        try:
            os.write(ours, b'modify\n{last: 2\n[2]\n{"last": "two"}\n{"colour": 1}\n{"last": 2}\n')
            answer = json.loads(asker.communicate(timeout=60)[0])
        finally:
            asker.kill()
    screen = b""
    with suppress(OSError):
        while shown := os.read(ours, 4096):
            screen += shown
    os.close(ours)
    assert (answer["decision"], answer["modified_action"]) == ("modified", {"last": 2})
    for said in ("Too long.", "[bold]Read", "not JSON", "a JSON object", "valid integer", '"colour" cannot be changed'):
        assert said in screen.decode()
    assert b"Context: 9 commits." in screen and b"Or: skip, commit: 3" in screen
    assert b"\x1b[2J" not in screen


def test_the_command_that_is_offered_answers_that_proposal_and_no_later_one(asking, model, client):
    model.script(coder=[ASK, call("ask_to_change", path="ci/deploy.sh", reason="This too."), DONE])
    job = client.submit(workflow="tdd", repo=str(asking.root), input={"task": "Add slugify"})
    client.wait(job, 60)
    offered = asking.greenloop("proposals").out.partition("greenloop approve ")[2].split()[0]
    assert asking.greenloop("approve", offered).status == 0
    client.wait(f"{job}-1", 60)
    assert "is not open" in asking.greenloop("approve", offered).err
    assert client.session(f"{job}-1").data["opened"] == ["ci/build.sh"]


def test_a_callback_whose_answer_comes_second_is_told_so(asking, client, caplog):
    def too_slow(proposal):
        client.reject(proposal.id)
        return ProposalResponse(decision="approved")

    job = client.submit(workflow="tdd", repo=str(asking.root), input={"task": "Add slugify"})
    client.wait(job, 60, on_proposal=too_slow)
    assert "was not taken" in caplog.text
    assert "opened" not in client.session(f"{job}-1").data


def test_the_curator_cannot_displace_an_answer_that_the_agent_has_yet_to_read(asking, client):
    job = client.submit(workflow="tdd", repo=str(asking.root), input={"task": "Add slugify"})
    client.wait(job, 60)
    client.pause(f"{job}-1")
    client.reject(f"{job}-1")
    with pytest.raises(Refused, match="yet to read"):
        client.curate(job, timeout=30)


@pytest.fixture
def set_aside(project, model, client):
    """A job whose task waits at a gate."""
    project.configure(command="python -S runner.py {report}")
    project.commit({"runner.py": RUNNER})
    model.script(planner=finish(kind="person"))
    job = client.submit(repo=str(project.root), input={"task": "Ring the bank"})
    assert client.wait(job, 30).status == "waiting"
    return job


@contextmanager
def held_up(fleet):
    """The orchestrator passes nothing on meanwhile."""
    (orchestrator,) = (each for each in fleet.processes if "orchestrator" in each.args)
    orchestrator.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        orchestrator.send_signal(signal.SIGCONT)


def test_a_jobs_new_ceiling_holds_for_its_task_before_any_callback_is_asked(set_aside, client, fleet):
    with held_up(fleet):
        client.wait(set_aside, 5, config=OrchestratorConfig("manual", on_proposal=auto_approve))
    assert client.session(f"{set_aside}-1").proposal.level == "manual"


def test_a_cancel_stands_though_the_run_has_yet_to_hear_of_a_retry(set_aside, client, fleet, project):
    with held_up(fleet):
        client.retry(f"{set_aside}-1")
        cancelled = client.cancel(set_aside)
    until(lambda: client.session(f"{set_aside}-1").end)
    assert client.session(set_aside) == cancelled
    said = project.greenloop("pause", f"{set_aside}-1").out
    assert said == f"{set_aside}-1 has ended (cancelled), so there is nothing to pause.\n"
