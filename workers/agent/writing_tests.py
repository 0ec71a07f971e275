"""The test-maker: the agent that writes a task's tests, and declares the interface that they use."""

import posixpath
from typing import Any

from pydantic import BaseModel, Field, model_validator

from orchestrator.core.endings import Verdict
from orchestrator.core.text import clip, one_line
from orchestrator.core.workflow.actions import TESTER
from workers.agent import briefing, tools
from workers.agent.hidden_source_filter import HIDDEN
from workers.agent.loop import Agent, run_agent
from workers.agent.textfile import TextFile, shown
from workers.agent.toolbox import Toolbox
from workers.ecosystems.manifests import is_manifest
from workers.step.context import StepContext, verdict


class Stub(BaseModel):
    path: str
    content: str = Field(description="A new file's content, or what to append to a file that exists.")
    after: str = Field("", description="To insert rather than append, as for a method: the line to put it after.")


class Tests(tools.Finish):
    """End the step, once your tests are written."""

    summary: str = Field("", description="Needed only to answer a dispute.")
    interface: str = ""
    stubs: list[Stub] | None = None
    cases: dict[str, str] = Field({}, description="Each test's name, and what it checks.")
    removed: list[str] = Field([], description="Existing tests that you deleted or renamed, as path::name.")
    record: bool = Field(False, description="Set this if snapshots must be recorded again once the code exists.")

    @model_validator(mode="before")
    @classmethod
    def _stubs_by_path(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("stubs"), dict):
            return given | {"stubs": [{"path": path, "content": content} for path, content in given["stubs"].items()]}
        return given


def write_tests(step: StepContext) -> Verdict:
    factory, work = step.workspaces, step.work
    dispute = next((each for each in work.disputes if not each.answer), None)

    def run_tests(id: str, patch: bytes, filter: str) -> Verdict:
        data = {"tests": step.put(patch), "recorded": "", "implementation": "", "filter": filter}
        return step.call(id, TESTER, "run-tests", **data)

    def brief() -> str:
        files = step.clone.changed(factory.base, step.tree(work.tests))
        return briefing.brief(
            step, "test-maker", files=files, dispute=dispute, excerpts=briefing.quoted(step, work.for_tests)
        )

    def objection(tests: Tests) -> str | None:
        try:
            _stub_patch(step, tests.stubs or [], toolbox.patch)
        except ValueError as error:
            return str(error)
        return None

    toolbox = Toolbox(step.definition.agent, factory, factory.base, step.get(work.tests), "tests", run_tests=run_tests)
    hidden = any(step.hides_tests(name) for name in step.spec.workflow.where(lambda action: action.writes == "code"))
    values = {"hidden": hidden, "reviewed": bool(step.spec.workflow.reviewers)}
    offered = (*tools.READING, *tools.WRITING, tools.Run, tools.RunTests)
    outcome = run_agent(step, Agent("test-maker", offered, [Tests], brief, values, objection), toolbox)
    kept = work.with_tests(step.put(toolbox.patch))
    kept |= {"base": factory.base, "recorded": "", "guard_blocks": outcome.guard_blocks}
    if (tests := outcome.ending) is None:
        return verdict("error", outcome.failure, rejection=outcome.failure, **kept)
    answer = clip(tests.summary, 4000) or "None was given."
    return verdict(
        "success",
        one_line(tests.summary or tests.interface),
        interface=clip(tests.interface, 20_000) or work.interface,
        stubs=work.stubs if tests.stubs is None else step.put(_stub_patch(step, tests.stubs, toolbox.patch)),
        cases=work.cases | {name: one_line(text, 400) for name, text in list(tests.cases.items())[:500]},
        removed=list(dict.fromkeys([*work.removed, *filter(str.strip, tests.removed)])),
        record=tests.record or work.record,
        disputes=[each if each.answer else each.but(answer=answer) for each in work.disputes],
        rejection="",
        **kept,
    )


def _stub_patch(step: StepContext, stubs: list[Stub], tests: bytes) -> bytes:
    """The coder starts from these, so they are held to its guard and its screen."""
    if not stubs:
        return b""
    factory, clone = step.workspaces, step.clone
    screen = briefing.hidden_test_filter(step, clone.tree(factory.base, tests))
    files: dict[str, bytes] = {}
    for stub in stubs:
        path = posixpath.normpath(stub.path)
        if path.startswith(("/", "..")) or path == "." or "\0" in path:
            raise ValueError(f"The stub {stub.path} is not a path in the repository.")
        old = clone.read(factory.base, [path]).get(path)
        if old is not None and clone.files(factory.base)[path][0] == "120000":
            raise ValueError(f"The stub {path} is a link. Name the file that it points to.")
        if any(other.startswith(f"{path}/") or path.startswith(f"{other}/") for other in clone.files(factory.base)):
            raise ValueError(f"The stub {path} would take the place of a folder, or lie inside a file.")
        file = TextFile(path, files.get(path, old or b""), clone.encoding(factory.base, path))
        files[path] = file.rewritten(_with_stub(shown(file.text).replace("\r\n", "\n"), stub))
        reason = "it is a manifest" if is_manifest(path) else factory.refusal("code", path, old, files[path])
        if reason:
            raise ValueError(f"There can be no stub in {path}: {reason}.")
        if HIDDEN in screen(f"{path}\n{stub.content}", len(stub.content) + 2000):
            raise ValueError(f"The stub in {path} repeats a line of a test. Keep stubs to bare signatures.")
    return clone.diff(factory.base, clone.edit(factory.base, files))


def _with_stub(old: str, stub: Stub) -> str:
    content, anchor = stub.content.replace("\r\n", "\n"), stub.after.replace("\r\n", "\n").strip()
    if not old.strip() or content.startswith(old.rstrip()):
        return content
    content = content.strip("\n") + "\n"
    if not anchor:
        return old.rstrip("\n") + "\n\n\n" + content
    if old.count(anchor) != 1:
        raise ValueError(f"`after` must occur exactly once in {stub.path}.")
    end = (old + "\n").index("\n", old.index(anchor) + len(anchor))
    return old[:end] + "\n\n" + content + old[end + 1 :]
