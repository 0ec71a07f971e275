"""Expiry spares what a task that has moved to a later run still needs."""

import pytest

from orchestrator.store import expiry, keys, sessions
from tests.harness import WRONG_CODE, honest, until, writes
from workers.testing import say


@pytest.mark.heavy
def test_a_task_keeps_the_patches_that_an_expired_run_rebased(project, model, client):
    def retry_in_a_new_run():
        """The planner declines, so the task waits with the patches that it came with."""
        run = project.run().json["session"]
        client.retry(task)
        until(lambda: client.session(task).proposal, 120)
        return run

    project.configure("[limits]\nfixes = 0")
    model.script(**honest(coder=writes({"shop/slug.py": WRONG_CODE})))
    task = project.run().only_task["session"]
    project.greenloop("reject", task)
    assert project.run().status == 1
    project.commit({"shop/other.py": "X = 1\n"})
    model.script(planner=say("No.").but(stop_reason="refusal"))
    rebasing = retry_in_a_new_run()
    project.greenloop("reject", task)
    until(lambda: client.session(rebasing).end, 120)
    last = retry_in_a_new_run()

    expiry.expire(client.store, 0)
    patch = client.session(task).data["implementation"]
    assert patch.startswith(f"{rebasing}/")
    assert rebasing not in {each["id"] for each in client.sessions()}
    assert b"+    return text" in sessions.blob(client.store, patch)

    client.cancel(last)
    until(lambda: client.session(last).end)
    expiry.expire(client.store, 0)
    assert not client.store.redis.exists(*keys.all_of(rebasing))
    assert client.store.redis.zscore(keys.EXPIRY, rebasing) is None
