"""Which workflows are refused, and in what words."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator import (
    InputError,
    Interaction,
    InvalidInteraction,
    InvalidState,
    ProposalDecision,
    ProposalResponse,
    Result,
    SessionComplete,
    get_next_interaction,
    steps,
)
from orchestrator.core.decide import decide
from orchestrator.core.endings import Verdict
from orchestrator.core.events import Answered, Started, StepCompleted
from orchestrator.core.session import Spec
from orchestrator.core.workflow.mermaid import mermaid
from orchestrator.core.workflow.validate import mistakes
from orchestrator.runs.request import find_workflow
from orchestrator.workflows import BUILT_IN, RESERVED, built_in, escalation_steps, read_workflow
from tests.harness import ROOT

ORDER = [
    *("initialize", "read-component-design", "analyze-and-generate-fixtures", "generate-tests"),
    *("generate-implementation", "run-tests", "fix-test-failures", "finalize"),
]
EXAMPLES = [str(file) for file in sorted((ROOT / "examples/workflows").glob("*.toml"))]


def after(step, status, **more):
    return get_next_interaction(Interaction(step=step, result=status and Result(status=status)), **more)


def test_the_component_workflow_routes_as_its_table_says():
    assert steps() == ORDER
    assert get_next_interaction(None) == "initialize"
    assert [after(step, "ok") for step in ORDER[:-1]] == [*ORDER[1:6], "finalize", "run-tests"]
    assert [after(step, None) for step in ORDER[:-1]] == ORDER[:-1]
    assert [after(step, "error") for step in ORDER[:-1]] == [*ORDER[:5], "fix-test-failures", "fix-test-failures"]


@pytest.mark.parametrize(
    ("step", "status", "error"),
    [
        ("nowhere", "ok", InvalidInteraction),
        ("finalize", "ok", SessionComplete),
        ("finalize", "error", InvalidState),
        ("finalize", None, InvalidState),
    ],
)
def test_what_has_no_next_step_raises(step, status, error):
    with pytest.raises(error):
        after(step, status)


def test_routing_takes_any_workflow():
    assert get_next_interaction(None, workflow="tdd") == "planner"
    assert [after("reviewer", "ok", workflow=name) for name in ("tdd", EXAMPLES[1])] == ["land", "security"]


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_built_in_workflows_pass_the_check_that_users_get(name):
    workflow = built_in(name)
    own = {name: step for name, step in workflow.steps.items() if name not in escalation_steps()}
    assert list(mistakes(workflow.but(steps=own), built_in("escalation"))) == []


F = 'function = "m:f"'


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (f'[steps.a]\n{F}\non.success = "dne"', '[steps.a] on.success: there is no step "dne". Did you mean "done"?'),
        (f'[steps.a]\n{F}\non.success = "done"\n[steps.b]\n{F}\non.success = "a"', "[steps.b] cannot be reached"),
        (f'[steps.a]\n{F}\non.x = "b"\n[steps.b]\n{F}\non.y = "a"', "the cycle a -> b -> a has no limit"),
        (f'[steps.a]\n{F}\non.x = {{ to = "done", count = "n", limit = 1, exhausted = "a" }}', "the cycle a -> a"),
        (f'[steps.a]\n{F}\non.x = {{ to = "a", count = "n" }}', "count and limit go together"),
        (f'[steps.a]\n{F}\non.x = "restart"', 'there is no step "restart"'),
        ('[steps.a]\ncomand = "ls"\non.success = "done"', '[steps.a] has no setting "comand". Did you mean "command"?'),
        ('[steps.a]\ncommand = "ls"\non.ok = "done"', "on.ok: command ends in success, error"),
        ('[steps.a]\non.success = "done"', "[steps.a] needs one of prompt"),
        ('[steps.a]\nprompt = "p"\nagent = "git"\non.success = "done"', '"git" asks no model'),
        ('[steps.a]\nprompt = "p"\ntools = ["red_file"]\non.success = "done"', 'Did you mean "read_file"?'),
        ('[steps.a]\naction = "move"\non.success = "done"', 'there is no action "move"'),
        ('[steps.a]\naction = "review"\non.pass = "done"', '[steps.a] needs a step with action = "green" before it'),
        (
            'extends = "tdd"\n[steps.a]\ncommand = "ls"\non.success = "planner"\n'
            'on.error = { to = "a", count = "n", limit = 1, exhausted = "reviewer" }',
            "The path a -> reviewer has none.",
        ),
        ('[steps.a]\naction = "split"\non.success = "done"', 'needs a step with action = "plan" before it'),
        ('[steps.a]\naction = "land"\non.success = "done"', 'needs a step with action = "green"'),
        (
            'extends = "tdd"\n[steps.a]\ncommand = "ls"\non.success = "planner"\non.error = "done"',
            "only when it has landed",
        ),
    ],
)
def test_a_mistake_is_refused_with_its_place(body, said):
    with pytest.raises(InputError, match=re.escape(said)):
        read_workflow("flow.toml", f'name = "flow"\nstart = "a"\n{body}')


@st.composite
def documents(draw):
    names = [f"s{n}" for n in range(draw(st.integers(1, 4)))]
    lands = draw(st.booleans())
    target = st.sampled_from([*names, "stuck", "escalate", "prove" if lands else "done"])
    counted = st.builds(
        '{{ to = "{}", count = "{}", limit = {}, exhausted = "{}" }}'.format,
        target,
        st.sampled_from("mn"),
        st.integers(0, 3),
        target | st.just("escalate"),
    )
    route = counted | counted | target.map('"{}"'.format)
    text = 'name = "w"\nstart = "s0"\n'
    for name, following in zip(names, [*names[1:], "prove" if lands else "done"], strict=True):
        text += f'[steps.{name}]\n{F}\non.next = "{following}"\non.a = {draw(route)}\non.otherwise = {draw(route)}\n'
    if lands:
        text += f'[steps.prove]\naction = "green"\non.success = "land"\non.otherwise = {draw(counted)}\n'
        text += f'[steps.land]\naction = "land"\non.success = "done"\non.otherwise = {draw(counted)}\n'
    return text


@settings(max_examples=400)
@given(documents(), st.lists(st.sampled_from(["next", "a", "error", "success"]), min_size=1, max_size=6))
def test_every_checked_workflow_ends_whatever_its_steps_return(text, outcomes):
    try:
        workflow = read_workflow("w", text)
    except InputError as error:
        assert "has no limit" in str(error)
        return
    session = decide(None, Started(spec=Spec(id="s", workflow=workflow))).session
    # Between two counted routes no step comes twice; there are two counters of at most 3, and one restart.
    for turn in range(2 * 7 * len(workflow.steps)):
        if session.over:
            break
        if session.proposal:
            event = Answered(
                proposal=session.proposal.id, response=ProposalResponse(decision=ProposalDecision.APPROVED), by="test"
            )
        else:
            outcome = "success" if session.visit.step in escalation_steps() else outcomes[turn % len(outcomes)]
            event = StepCompleted(token=session.token, step=session.visit.step, ending=Verdict(outcome=outcome))
        session = decide(session, event).session
    assert session.status in ("done", "stuck")


@pytest.mark.parametrize("name", RESERVED)
def test_the_diagrams_in_the_docs_are_drawn_from_the_definitions(name):
    drawing = mermaid(find_workflow(name, None)[0])
    assert f"```mermaid\n{drawing}\n```" in (ROOT / f"docs/{name}.md").read_text(), f"greenloop workflows draw {name}"
