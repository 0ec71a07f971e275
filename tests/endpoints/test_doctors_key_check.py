"""`doctor` judges an endpoint as a run would find it."""

import json

import httpx2
import pytest

from tests.failures.test_api_errors import answering

AGENTS = ("planner", "test-maker", "coder", "reviewer", "diagnostician")


def key_check(project, **variables):
    checks = project.greenloop("doctor", "--json", **variables).json["checks"]
    return next((check["ok"], check["detail"]) for check in checks if check["name"] == "key")


@pytest.mark.heavy
def test_doctor_passes_what_a_run_can_use_and_nothing_else(local_project, model):
    project = local_project
    more = "".join(f'[agents.{name}]\nmodel = "claude-opus-5-6"\n' for name in AGENTS)
    # A set-up that fails spares each check the run of the tests.
    project.configure(more + '[agents.router]\nmodel = "claude-no-such"', setup="exit 1")
    ok, detail = key_check(project, ANTHROPIC_BASE_URL=f"{model.url}/v1")
    assert (ok, detail.splitlines()[0]) == (True, "accepted for claude-opus-5-6")
    assert "claude-no-such is not used by a plain run" in detail

    def without_counting(path, body):
        if "count_tokens" in path:
            return 403, "application/json", json.dumps({"error": "This route is not allowed."})
        headers = {"x-api-key": model.key, "x-greenloop-probe": "1"}
        answer = httpx2.post(model.url + path, json=body, headers=headers, trust_env=False)
        return answer.status_code, answer.headers["content-type"], answer.text

    with answering(without_counting) as address:
        ok, detail = key_check(project, ANTHROPIC_BASE_URL=f"http://{address}")
    assert ok and "a reply of 16 tokens" in detail
    with answering(lambda *_: (200, "text/html", "<html>Log in</html>")) as address:
        ok, detail = key_check(project, ANTHROPIC_BASE_URL=f"http://{address}")
    assert not ok and "a web page" in detail
    assert model.requests == []
