"""What a run says of its cost, before and after, and `doctor --replay --live`."""

import pytest

from orchestrator.store import keys
from orchestrator.store.expiry import expire
from orchestrator.views.fleet import ORCHESTRATOR, absent_roles
from tests.harness import SLUG_CODE, SLUG_TEST, any_task, honest, until, writes
from workers.testing import call

USED = {"input_tokens": 1000, "output_tokens": 100, "cache_read_input_tokens": 3000, "cache_creation_input_tokens": 0}
SMALL, LARGE = "claude-haiku-5-5", "claude-opus-5-6"
PRICES = "".join(
    f'[prices."{name}"]\ninput = {10.0 * n}\noutput = {100.0 * n}\ncache_read = {1.0 * n}\n'
    for n, name in enumerate([SMALL, LARGE], 1)
)


@pytest.mark.heavy
def test_costs_are_broken_down_and_outlast_the_sessions_as_an_estimate(project, model, client):
    agents = "".join(f'[agents.{name}]\nmodel = "{SMALL}"\n' for name in ("planner", "test-maker", "reviewer"))
    project.configure(f'{PRICES}{agents}[agents.coder]\nmodel = "{LARGE}"')
    model.script(**{agent: reply.but(usage=USED) for agent, reply in honest().items()})
    first = project.run()
    assert "No estimate for 1 task: this repository has no history" in first.err
    assert first.json["estimate"]["suite_seconds"] > 0
    costs, id = first.json["costs"], first.json["session"]
    figures = {part: {row["name"]: row["usd"] for row in costs[part]} for part in ("by_task", "by_agent", "by_model")}
    assert figures == {
        "by_task": {"Add slugify": 0.115},
        "by_agent": {"coder": 0.046, "planner": 0.023, "test-maker": 0.023, "reviewer": 0.023},
        "by_model": {SMALL: 0.069, LARGE: 0.046},
    }
    assert costs["cache_share"] == 0.75
    assert "$0.05  75% cached  coder" in first.err
    assert f"| `{LARGE}` | $0.05 | 4,100 | 75% |" in project.greenloop("report", id).out
    assert project.greenloop("status", id).out.count("$0.12  ") == 2

    client.store.redis.zadd(keys.EXPIRY, {id: 0})
    assert expire(client.store, 86_400) == 1
    second = project.run("- [ ] Add slugify\n- [ ] Add a\n- [ ] Add b\n", "--budget", "0")
    estimate = second.json["estimate"]
    assert (estimate["tasks"], estimate["earlier_tasks"]) == (2, 1)
    assert estimate["usd"][0] < 0.23 < estimate["usd"][1]
    assert "The budget is unlikely to reach the end" in second.err


@pytest.mark.heavy
def test_a_live_replay_compares_models_on_a_commit_that_they_cannot_see(project, model, client):
    until(lambda: not absent_roles(client.store, ["git", ORCHESTRATOR]))
    project.configure(PRICES)
    project.commit({})
    project.write({"shop/slug.py": SLUG_CODE, "tests/test_slug.py": SLUG_TEST})
    project.git("add", "-A")
    project.git("commit", "-qm", "Add slug\n\nIt joins words.")
    project.git("tag", "future")
    project.commit({"AGENTS.md": "Of the future."})
    commit, before = project.git("rev-parse", "future").strip(), project.git("for-each-ref")
    # The whole suite is run with the repository's history, where a test could read what the agents cannot.
    test = (
        "import subprocess\n\n\ndef test_slug():\n    from shop.slug import slugify\n\n    assert slugify('a') == 'a'\n"
        f"    assert subprocess.run(['git', 'cat-file', '-e', '{commit}']).returncode\n"
    )
    code = {SMALL: "def slugify(text):\n    return text\n", LARGE: SLUG_CODE}
    model.script(
        **any_task()
        | {
            "test_maker": writes({"tests/test_own.py": test}, interface="shop.slug.slugify(text) -> str"),
            "coder": lambda r: [call("run", command="git log --all"), writes({"shop/slug.py": code[r.body["model"]]})],
        }
    )
    options = ("doctor", "--replay", "1", "--live", "--model", SMALL, "--model", LARGE, "--json")
    done = project.greenloop(*options, "--budget", "15")
    assert "may spend up to $15.00" in done.err
    trials = done.json["live"]["trials"]
    assert [(each["commit"], each["model"], each["landed"], each["passes_own_tests"]) for each in trials] == [
        (commit, SMALL, True, False),
        (commit, LARGE, True, True),
    ], done.err
    assert all(each["usd"] > 0 and each["seconds"] > 0 for each in trials)
    assert [each["usd"] for each in done.json["live"]["models"]] == [each["usd"] for each in trials]
    assert "It joins words." in model.requests_of("planner")[0].task
    assert not any("Of the future" in str(each.body) or "Hello World" in each.text for each in model.requests)

    asked = len(model.requests)
    poor = project.greenloop(*options, "--budget", "0.01")
    assert poor.err.count("from 1 earlier task.") == 2
    assert "budget" in poor.json["live"]["stopped"]
    assert len(model.requests) == asked
    assert project.git("for-each-ref") == before
    assert not list(project.root.glob(".git/greenloop-*"))
