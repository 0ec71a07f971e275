"""The sessions and runs with which `doctor` checks a project. They call no model and land nothing."""

from contextlib import suppress
from typing import Any

from orchestrator.checkout.checkout import Checkout, read_list
from orchestrator.core.errors import InputError
from orchestrator.core.session import Spec
from orchestrator.core.settings import Settings
from orchestrator.core.tasklist import one_line_list
from orchestrator.core.workflow.model import DONE, Workflow
from orchestrator.runs.request import RunRequest, read_run_options
from orchestrator.store.sessions import new_id
from orchestrator.workflows import built_in

CHECK_TESTS = "Check the set-up and the tests"


def checkup_spec(settings: Settings) -> Spec:
    """A session whose steps each check one thing on a worker, such as git or the sandbox."""
    input = settings.model_dump(mode="json", exclude_defaults=True)
    return Spec(id=new_id(), workflow=built_in("checkup"), title="Check the workers", input=input, aside=True)


def baseline_request(checkout: Checkout) -> RunRequest:
    """A run with no steps for its task, so that only the set-up and the baseline are run."""
    options = read_run_options(checkout, "tdd").but(workflow=Workflow(name="baseline", start=DONE, steps={}))
    text, input = one_line_list(CHECK_TESTS), dict[str, Any](afresh=True)
    # A run would commit the user's list, which may change what their set-up does.
    with suppress(InputError):
        path = checkout.locate(None)
        input["task_list"] = [path, read_list(checkout.root / path, path)]
    return RunRequest(
        str(checkout.root), None, CHECK_TESTS, options, checkout, None, text, input=input, beside=new_id(), aside=True
    )
