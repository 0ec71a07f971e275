"""Each parser gives a value that can be stored and read back, or one InputError. FUZZ=100000 tries that many inputs."""

import json
import os
import tomllib
from contextlib import suppress
from importlib.resources import files

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.core import tasklist
from orchestrator.core.decide import decide
from orchestrator.core.errors import InputError
from orchestrator.core.jobs import read_job, start_job
from orchestrator.core.session import RunOptions
from orchestrator.core.settings import read_settings
from orchestrator.service.intake import workflow_of
from orchestrator.store import records
from orchestrator.store.intake import Arrival
from orchestrator.workflows import built_in, read_workflow

fuzzed = settings(max_examples=int(os.environ.get("FUZZ", 150)), derandomize="FUZZ" not in os.environ)

LIST = "# Phase 1\n- [ ] T001 [P] a\n  c\n  - [x] 1.1 b (depends on T2)\n\n```\n- [ ] no\n```\n1. [!] T2 c (STUCK)\n"
SETTINGS = {
    "autonomy": "manual",
    "tests": {"command": "t {report}", "paths": ["tests/**"], "env": {"A": "b"}, "timeout": 1, "canary": "{name}"},
    "sandbox": {"read": ["/opt"]},
    "budget": {"usd": 1.5, "tokens": 10},
    "limits": {"retries": 1},
    "agents": {"coder": {"model": "m", "max_turns": 3, "prompt": "p"}},
}
JOB = {"workflow": "tdd", "repo": "/srv/a", "base": "main", "input": {"task": "Add a"}, "key": "k", "reply_to": "r"}
WORKFLOWS = [
    {"name": "a", "extends": "tdd", "steps": {"coder": {"prompt": "p", "on": {"success": "green"}}, "split": {}}},
    *(
        tomllib.loads(files("orchestrator.workflows").joinpath(f"{name}.toml").read_text())
        for name in ("tdd", "component")
    ),
]
WORDS = [
    "",
    " ",
    "done",
    "idle",
    "escalate",
    "run",
    "person",
    "git",
    "land",
    "ask",
    "restart",
    "otherwise",
    "coder",
    "to",
]
PIECES = [
    "\0",
    "\r",
    "\n",
    "\t",
    "\ufeff",
    "\u2028",
    "\x85",
    "- [ ] ",
    "[",
    "]",
    "{{",
    "{",
    "<!--",
    "> ",
    "9" * 900,
    "²",
]

pieces = st.sampled_from(PIECES) | st.text(max_size=4)
words = st.sampled_from(WORDS) | st.lists(pieces, max_size=3).map("".join)
values = st.recursive(
    words | st.booleans() | st.floats() | st.integers() | st.just(10**400),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=4,
)


@st.composite
def altered(draw, document):
    """A sound document with one value, at any depth, replaced, added or left out."""
    if not isinstance(document, dict) or not document:
        return draw(values)
    key, how = draw(st.sampled_from(list(document))), draw(st.integers(0, 9))
    if how == 0:
        return {name: value for name, value in document.items() if name != key}
    if how == 1:
        return document | {draw(words): draw(values | st.just(document[key]))}
    return document | {key: draw(values if how == 2 else altered(document[key]))}


@st.composite
def garbled(draw, texts):
    text = draw(texts)
    for _ in range(draw(st.integers(0, 4))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(pieces) + text[at + draw(st.integers(0, 3)) :]
    return text


def toml(value, top=True):
    if isinstance(value, dict):
        pairs = [f"{toml(key)} = {toml(each, False)}" for key, each in value.items()]
        return "\n".join(pairs) if top else f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(toml(each, False) for each in value)}]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def documents(sound, write):
    return st.sampled_from(sound).flatmap(altered).map(write) | garbled(st.sampled_from(sound).map(write))


def survives_storage(model):
    assert type(model).model_validate_json(model.model_dump_json()) == model


@fuzzed
@given(garbled(st.just(LIST)))
def test_task_lists(text):
    with suppress(InputError):
        tasks = tasklist.read(text)
        tasks.ready([], [], 2, None)
        for task in tasks.open:
            survives_storage(task)
            ticked = tasklist.apply_marks(text, [tasklist.Mark(kind="done", key=task.key)])
            assert tasklist.read(ticked).state_of(task.key) == "done"


@fuzzed
@given(documents([SETTINGS], toml))
def test_settings(text):
    with suppress(InputError):
        survives_storage(read_settings(text))


@fuzzed
@given(documents(WORKFLOWS, toml))
def test_workflows(text):
    with suppress(InputError):
        workflow = read_workflow("mine", text)
        survives_storage(workflow)
        targets = {each for step in workflow.steps.values() for r in step.on.values() for each in (r.to, r.exhausted)}
        assert targets | {workflow.start} <= {*workflow.steps, "done", "stuck", "escalate", "idle"}


@fuzzed
@given(documents([JOB], json.dumps))
def test_jobs(text):
    with suppress(InputError):
        job = read_job(Arrival("1-0", {b"job": text.encode()}).document())
        started, listed = start_job("id", job, built_in("run"), RunOptions(workflow=workflow_of(job)), outside=True)
        session = decide(None, started).session
        stored = records.dump_spec(session.spec).encode(), records.dump_state(session).encode()
        assert records.load_session(*stored) == session
        assert len(tasklist.read(listed).open) == 1


def test_a_number_too_long_for_python_is_bad_input():
    with pytest.raises(InputError):
        read_settings(f"budget.tokens = {'9' * 5000}")
