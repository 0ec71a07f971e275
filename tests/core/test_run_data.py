"""A run's protocol is typed, and its stored JSON is what released versions wrote."""

import pytest

from orchestrator.core.endings import Verdict
from orchestrator.core.run_data import BuiltCommit, Picked, RunData, Verified
from orchestrator.core.session import Session, Spec
from orchestrator.core.tasklist.model import Mark, TaskKey
from orchestrator.workflows import built_in, read_workflow

BUILT = BuiltCommit(commit="c", expected_head=None, after="a", pack="r/pack")
STORED_BUILT = {"commit": "c", "from": None, "after": "a", "pack": "r/pack"}
STORED_VERDICT = {"kind": "verdict", "outcome": "conflict", "output": {}, "note": ""}


@pytest.mark.parametrize(
    ("data", "stored"),
    [
        (RunData(built=BUILT), {"built": STORED_BUILT}),
        (
            RunData(built=BUILT.but(landed="c", expected_head="h")),
            {"built": STORED_BUILT | {"landed": "c", "from": "h"}},
        ),
        (RunData(tip="t", landed=None), {"tip": "t", "landed": None}),
        (RunData().but(answer=Verdict(outcome="conflict")), {"answer": STORED_VERDICT}),
        (RunData(verified=Verified(tip="t", work={"base": "t"})), {"verified": {"tip": "t", "work": {"base": "t"}}}),
        (
            RunData(verified=Verified(tip="t", refusal=Verdict(outcome="conflict"))),
            {"verified": {"tip": "t", "refusal": STORED_VERDICT}},
        ),
        (
            RunData(picked=Picked(tasks=(), gone=("r-1",), open=1, stuck=0), only_marks=False),
            {"picked": {"tasks": [], "gone": ["r-1"], "open": 1, "stuck": 0}, "only_marks": False},
        ),
        (
            RunData(marks=(Mark(kind="stuck", key=TaskKey(text="Add")),)),
            {"marks": [{"kind": "stuck", "key": {"text": "Add", "place": 0}, "subtasks": [], "also": []}]},
        ),
    ],
)
def test_a_step_stores_just_the_fields_that_it_gives(data, stored):
    assert data.verdict("success").output == stored
    assert RunData.model_validate(stored) == data


def test_only_a_session_that_manages_a_branch_has_run_data():
    functions = read_workflow("own", 'name = "own"\nstart = "a"\n[steps.a]\nfunction = "m:f"\non.success = "done"')
    job = Session(spec=Spec(id="a", workflow=functions), user_data={"landed": 1}).for_client()
    chat = Session(spec=Spec(id="b", workflow=built_in("claude")), data={"landed": "c"})
    assert (job.run_data.landed, chat.run_data.landed) == (None, "c")
