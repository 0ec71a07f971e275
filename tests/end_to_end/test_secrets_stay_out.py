"""No secret reaches a commit, a report or a webhook. Every key here is drawn from a seeded generator."""

import json
import random
import string
from pathlib import Path

import pytest

from tests.cli.chat.chat_user import needs_claude, piped, router, started
from tests.harness import LIST, SLUG_CODE, SLUG_TEST, WRONG_CODE, honest, writes
from tests.web.server import Server, receiver
from workers.testing import by_task, call, finish, say, write

VALUE = "plum-orchard-7731"
KEY = "ghp_" + "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))
BRANCH = "greenloop/tasks"


@pytest.fixture
def lending(project):
    project.commit({".gitignore": ".env\n__pycache__/\n", ".env": f"DEBUG=true\nHOST=localhost\nPAY_TOKEN={VALUE}\n"})
    project.configure('[sandbox]\nignored = [".env"]\n[limits]\nretries = 0\nescalations = 0')
    return project


def assert_clean(*texts):
    for text in texts:
        assert VALUE not in text
        assert KEY[:20] not in text


def committed(project):
    return project.git("log", "--all", "-p")


@pytest.mark.heavy
def test_an_agent_is_told_of_a_secret_that_it_wrote_and_lands_what_it_mends(lending, model):
    example = "DEBUG=true\nHOST=localhost\nPAY_TOKEN=\n"
    said = f"Tried with {VALUE}. {'Words. ' * 22}{KEY}"
    model.script(
        **honest(
            test_maker=[write("tests/test_slug.py", f"{SLUG_TEST}KEY = '{KEY}'\n"), honest()["test_maker"]],
            coder=[
                call("run", command="cp .env .env.example; base64 -w0 .env > packed.txt"),
                writes({"shop/slug.py": SLUG_CODE, ".env.example": example}, summary=said, subject=f"Use {VALUE}"),
            ],
        )
    )
    run = lending.run()
    assert run.statuses == ["done"], run.err
    of_tests, of_code = (model.requests_of(agent)[1].results[0] for agent in ("test-maker", "coder"))
    assert "tests/test_slug.py: it holds what looks like a key of the kind github-pat" in of_tests
    assert ".env.example: it holds the value of PAY_TOKEN in .env" in of_code
    assert "packed.txt: it holds" in of_code
    assert lending.on_branch(".env.example") == example
    assert lending.landed()[0].startswith("Use [redacted]\n\nTried with [redacted].")
    shown = json.dumps(lending.show(run.only_task["session"]))
    assert_clean(of_tests, of_code, committed(lending), run.err, shown, lending.greenloop("report").out)


def test_a_lent_secret_reaches_neither_the_model_nor_the_transcript_nor_other_users(lending, model):
    looks = [call("run", command="cat .env"), call("read_file", path=".env")]
    model.script(**honest(coder=[*looks, honest()["coder"]]))
    task = lending.run().only_task
    for turn in (1, 2):
        assert "PAY_TOKEN=[redacted]" in model.requests_of("coder")[turn].results[0]
    assert_clean(*(request.text for request in model.requests), lending.greenloop("logs", task["session"]).out)
    assert Path(lending.env["GREENLOOP_HOME"], "cache").stat().st_mode & 0o777 == 0o700


def test_fake_keys_and_those_that_the_base_has_still_land(lending, model):
    lending.commit({"docs/keys.md": f"{KEY}\n{VALUE}\n"})
    code = f"{SLUG_CODE}KEYS = ['{KEY}', '{VALUE}', 'ghp_{'x' * 36}', 'AKIAIOSFODNN7EXAMPLE']\n"
    model.script(**honest(coder=writes({"shop/slug.py": code})))
    assert lending.run().statuses == ["done"]
    assert lending.on_branch("shop/slug.py") == code


def test_a_split_is_redacted_and_a_secret_in_the_users_own_list_is_refused_before_spending(lending, model):
    run = lending.run(f"- [ ] Add slugify\n  - Use {VALUE}\n")
    assert (run.status, model.requests) == (2, [])
    assert f"{LIST}, at line 2, holds the value of PAY_TOKEN in .env" in run.err
    split = finish(subtasks=[f"Call with {VALUE}", f"Call with {KEY} too"])
    model.script(planner=by_task({"Call with": finish(kind="person"), "": split}))
    lending.run("- [ ] Add slugify\n")
    assert lending.on_branch() == "- [ ] Add slugify\n  - [ ] Call with [redacted]\n  - [ ] Call with [redacted] too\n"
    assert_clean(committed(lending), run.out, run.err)


@pytest.mark.heavy
def test_the_last_gate_stops_a_takeover_and_a_merge_that_would_commit_a_secret(lending, model):
    model.script(**honest(coder=writes({"shop/slug.py": WRONG_CODE})))
    id = lending.run().only_task["session"]
    worktree = Path(lending.greenloop("takeover", id, "--json").json["worktree"])
    (worktree / "shop/slug.py").write_text(f"{SLUG_CODE}# {VALUE}\n")
    refused = lending.greenloop("takeover", id, "--land", "--json")
    assert (refused.status, lending.landed()) == (1, [])
    assert "holds the value of PAY_TOKEN in .env" in refused.json["reason"]
    (worktree / "shop/slug.py").write_text(SLUG_CODE)
    assert lending.greenloop("takeover", id, "--land").status == 0
    # Taking in the user's new commit also writes their list.
    lending.commit({"README.md": "New.\n"})
    merging = lending.run(f"- [ ] Add slugify\n\nLog in with {KEY}\n")
    assert merging.status == 2
    assert f"{LIST} holds what looks like a key" in merging.err
    assert_clean(lending.git("log", "-p", BRANCH), refused.out, merging.err)


def test_webhooks_hold_no_secret(fleet, lending, model, tmp_path):
    with receiver() as (url, posts), Server(fleet.env, tmp_path, GREENLOOP_WEBHOOKS=url) as server:
        id = server.post(
            "/v1/sessions", json={"repo": str(lending.root), "input": {"task": f"Log in with {KEY}"}}
        ).json()["id"]
        while (told := json.loads(posts.get(timeout=120)[1]))["session"] != id:
            pass
    assert told["title"] == "Log in with [redacted]"
    assert "first line holds what looks like a key" in told["reason"]
    assert_clean(json.dumps(told), lending.greenloop("report", id).out)


@pytest.mark.heavy
@needs_claude
def test_chats_unproven_work_holds_no_secret(lending, model):
    turns = [call("Bash", command="cp .env .env.example; echo new > new.txt"), say(f"Copied {VALUE}.")]
    model.script(router=router("claude"), claude=turns)
    told = piped(lending, f"Add a login with {KEY}", "yes")
    (id,) = started(told.out)
    assert "Left out: .env.example (it holds the value of PAY_TOKEN in .env" in told.out
    assert lending.git("diff", "--name-only", "main", f"greenloop/{id}") == "new.txt\n"
    assert_clean(committed(lending))
