"""What local commands share of money and rate limits, and what each has to itself."""

from contextlib import closing

import pytest

from tests.harness import Project, honest, until
from workers.testing import ScriptedModel, error

pytestmark = pytest.mark.heavy
DEAR = '[prices."claude-sonnet-5-6"]\ninput = 100.0\noutput = 100.0\n[budget]\nusd = 1000.0'


def test_what_a_command_with_no_daily_cap_spent_counts_against_the_cap_of_another(local_project, model, tmp_path):
    model.script(**honest())
    local_project.configure(DEAR)
    spent = local_project.run().json["usage"]["usd"]
    asked = len(model.requests)
    with closing(Project(tmp_path / "other", local_project.env)) as other:
        assert (other.run(GREENLOOP_DAILY_USD=str(spent)).status, len(model.requests)) == (3, asked)
        assert other.run(GREENLOOP_DAILY_USD=str(2 * spent)).statuses == ["done"]


def test_a_rate_limit_holds_up_only_its_own_account(local_project, model, tmp_path):
    model.script(planner=error(429, retry_after=900))
    local_project.start("run")
    task = model.wait_for("planner", timeout=90).session
    until(lambda: any(each["reason"] for each in local_project.greenloop("status", task, "--json").json["sessions"]))
    with ScriptedModel() as free, closing(Project(tmp_path / "other", free.environment(local_project.env))) as other:
        free.script(**honest())
        assert other.run().statuses == ["done"]


def test_a_task_that_is_retried_is_held_to_the_cap_of_the_command_that_retries(local_project, model):
    def status():
        return local_project.show(id)["status"]

    model.script(**honest())
    id = local_project.greenloop("submit", "--input", "task=Add slugify", ANTHROPIC_API_KEY="wrong").out.strip()
    until(lambda: status() == "failed", 90)
    asked = len(model.requests)
    local_project.greenloop("retry", f"{id}-1", GREENLOOP_MAX_USD="0")
    until(lambda: status() in ("waiting", "done"), 90)
    assert (status(), len(model.requests)) == ("waiting", asked)
