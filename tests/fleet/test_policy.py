"""A worker's policy: which repositories, steps and budgets a job may use."""

import pytest

from orchestrator import Client, InputError
from orchestrator.core.session import Spec
from orchestrator.core.settings import read_settings
from orchestrator.store.environment import Environment
from orchestrator.workflows import built_in
from tests.fleet.producer import outcome, slugify
from tests.harness import Project, honest
from workers.step.policy import FleetPolicy, is_allowed

KINDS = {"list": {"list_path": "tasks.md"}, "submitted": {}, "outside": {"outside": True}}
NO_SANDBOX = read_settings('sandbox.backend = "none"')


def spec(kind):
    return Spec(id="s", workflow=built_in("run"), repo="/srv/shop", **KINDS[kind])


def passes(check, *arguments):
    try:
        check(*arguments)
    except InputError:
        return False
    return True


@pytest.mark.parametrize(
    ("pattern", "repo", "allowed"),
    [
        ("https://git.test/team/*", "https://git.test/team/shop.git", True),
        ("https://git.test/team/shop", "https://me@GIT.test:443//team/./shop.git/", True),
        ("git@git.test:team/*", "ssh://git@git.test:22/team/shop", True),
        ("https://*.git.test/*", "https://eu.git.test/shop", True),
        ("/srv/*", "file:///srv/shop/.git", True),
        ("https://git.test/team/shop", "https://git.test/team/shop2", False),
        ("https://git.test/team/*", "https://git.test/team/../other/shop", False),
        ("https://git.test/team/*", "https://git.test/team/%2e%2e/other/shop", False),
        ("https://git.test/*", "https://git.test@other.test/shop", False),
        ("https://git.test/*", "https://git.test.other.test/shop", False),
        ("https://*.git.test/*", "https://other.test/.git.test/shop", False),
        ("https://git.test/*", "http://git.test/shop", False),
        ("https://git.test/*", "https://git.test:8443/shop", False),
        ("git@git.test:team/*", "root@git.test:team/shop", False),
        ("/srv/*", "/srv/../home/shop", False),
        ("/srv/*", "file:///srv/%2e%2e/home/shop", False),
        ("/srv/*", "https://git.test/srv/shop", False),
    ],
)
def test_repositories_are_compared_by_what_they_name(pattern, repo, allowed):
    assert is_allowed(repo, [pattern]) == allowed


def test_a_link_counts_as_the_place_it_leads_to(tmp_path):
    (tmp_path / "open").mkdir()
    (tmp_path / "open/out").symlink_to(tmp_path / "closed")
    (tmp_path / "in").symlink_to(tmp_path / "open")
    assert not is_allowed(f"{tmp_path}/open/out", [f"{tmp_path}/open/*"])
    assert is_allowed(f"{tmp_path}/open/shop", [f"{tmp_path}/in/*"])
    policy = FleetPolicy(Environment(allowed_reads=f"{tmp_path}/open"))
    reads = {"open/data": True, "open/out": False, "open/..": False, "opener": False}
    for path, allowed in reads.items():
        assert (
            passes(policy.constrain, spec("outside"), read_settings(f'sandbox.read = ["{tmp_path}/{path}"]')) == allowed
        )


@pytest.mark.parametrize(
    ("embedded", "repos", "admitted", "unconfined"),
    [
        (True, "", "list submitted outside", "list submitted"),
        (True, "/other", "list submitted", "list submitted"),
        (False, "", "list submitted", "list"),
        (False, "/other, /srv/*", "list submitted outside", ""),
        (False, "/other", "", ""),
    ],
)
def test_who_may_do_what_on_each_sort_of_worker(tmp_path, embedded, repos, admitted, unconfined):
    environment = Environment(home=tmp_path, redis_url="unix:///local" if embedded else "redis://", allowed_repos=repos)
    environment.data.mkdir()
    (environment.data / "redis.url").write_text("unix:///local")
    policy = FleetPolicy(environment)
    assert [kind for kind in KINDS if passes(policy.admit, spec(kind))] == admitted.split()
    assert [kind for kind in KINDS if passes(policy.constrain, spec(kind), NO_SANDBOX)] == unconfined.split()


@pytest.mark.parametrize(
    ("kind", "caps", "asked", "given"),
    [("outside", {}, 500, 20), ("list", {}, 500, 500), ("outside", {"max_usd": 50}, 500, 50),
     ("list", {"max_usd": 0}, 500, 0), ("outside", {"max_usd": 50}, 2, 2)],
)  # fmt: skip
def test_a_budget_can_go_below_the_fleets_cap_and_never_above(kind, caps, asked, given):
    held = FleetPolicy(Environment(**caps)).constrain(spec(kind), read_settings(f"budget.usd = {asked}"))
    assert held.budget.usd == given


@pytest.mark.parametrize(
    ("allowed", "asked", "given"),
    [("", ["NPM_TOKEN"], False), ("NPM_TOKEN, ~/.netrc", ["~/.netrc", "NPM_TOKEN"], True),
     ("NPM_TOKEN", ["NPM_TOKEN", "~/.netrc"], False), ("NPM_TOKEN", ["NPM"], False), ("*", ["NPM_TOKEN"], False)],
)  # fmt: skip
@pytest.mark.parametrize("kind", KINDS)
def test_a_shared_worker_gives_set_up_only_the_credentials_that_it_names(kind, allowed, asked, given):
    policy = FleetPolicy(Environment(allowed_repos="/srv/*", allowed_credentials=allowed))
    assert passes(policy.constrain, spec(kind), read_settings(f"sandbox.credentials = {asked}")) == given


@pytest.mark.heavy
def test_a_shared_worker_holds_jobs_to_its_policy_before_anything_is_spent(own_fleet, model, tmp_path):
    own_fleet.env["GREENLOOP_LEASE_SECONDS"] = "30"
    own_fleet.start("orchestrator")
    policy = {
        "GREENLOOP_ALLOWED_REPOS": f"{tmp_path}/open/*",
        "GREENLOOP_MAX_USD": "3",
        "GREENLOOP_MAX_TOKENS": "900000",
    }
    own_fleet.start("worker", **policy)
    model.script(**honest())
    shop, closed = Project(tmp_path / "open/shop", own_fleet.env), Project(tmp_path / "closed", own_fleet.env)

    def configured(more):
        shop.configure(more)
        shop.commit({})
        return outcome(own_fleet.redis, slugify(shop.root))

    for found, reason in [
        (outcome(own_fleet.redis, slugify(f"{tmp_path}/open/../closed")), "GREENLOOP_ALLOWED_REPOS"),
        (configured('[sandbox]\nbackend = "none"'), "GREENLOOP_ALLOW_NO_SANDBOX"),
        (configured(f'[sandbox]\nread = ["{closed.root}"]'), "GREENLOOP_ALLOWED_READS"),
    ]:
        assert found["status"] == "failed"
        assert reason in found["reason"]
    refused = closed.run()
    assert (refused.status, model.requests) == (2, [])
    assert "GREENLOOP_ALLOWED_REPOS" in refused.json["error"]

    found = configured("[budget]\nusd = 1000.0")
    assert found["status"] == "done"
    with Client(own_fleet.url) as client:
        budget = client.session(f"{found['session']}-1").context.settings.budget
    assert (budget.usd, budget.tokens) == (3, 900_000)


@pytest.mark.heavy
def test_each_worker_knows_a_task_of_another_services_job_for_what_it_is(own_fleet, model, tmp_path):
    own_fleet.env["GREENLOOP_LEASE_SECONDS"] = "30"
    own_fleet.start("orchestrator")
    own_fleet.start("worker", "--agents", "git,tester", GREENLOOP_ALLOWED_REPOS="*", GREENLOOP_ALLOW_NO_SANDBOX="1")
    own_fleet.start("worker", "--agents", "planner")
    found = outcome(own_fleet.redis, slugify(Project(tmp_path / "shop", own_fleet.env).root))
    assert (found["status"], model.requests) == ("failed", [])
    assert "takes no job from another service" in found["reason"]
