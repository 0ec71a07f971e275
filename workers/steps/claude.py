"""The step `claude`: Claude Code works on a request, in a workspace and inside the sandbox."""

import json
import re
import shlex
import shutil
import sys
import tempfile
import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator.core.endings import Verdict
from orchestrator.core.errors import InputError
from orchestrator.core.jobs import DEFAULT_LISTS
from orchestrator.core.settings import AgentSettings
from orchestrator.core.suites import overall
from orchestrator.core.text import clip, one_line
from orchestrator.core.work import GuardBlock
from workers.agent import prompt
from workers.agent.abilities import effort_for
from workers.agent.conversation import Conversation
from workers.agent.model_call import GaveUp
from workers.agent.model_choice import settings_of
from workers.agent.one_shot import admit
from workers.agent.reply_room import MODEST
from workers.claude import in_sandbox
from workers.claude.gateway import Checkpoint, Gateway
from workers.claude.program import find_program
from workers.ecosystems.detect import detect_suites, project_at
from workers.step.context import StepContext, verdict
from workers.step.instructions import read_instructions
from workers.workspace.guard import Guard, Writes
from workers.workspace.workspace import SetupFailed, WorkspaceFactory

LONGEST_SECONDS = 6 * 3600
TOOLS = "Bash,Read,Edit,Write,Glob,Grep,NotebookEdit"
OPTIONS = (
    *("--print", "--output-format", "json", "--permission-mode", "bypassPermissions", "--tools", TOOLS),
    # Neither the repository's hooks nor its MCP servers nor its commands.
    *("--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"),
)
VARIABLES = {
    "ANTHROPIC_API_KEY": "added-outside-the-sandbox",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_EAGER_FLUSH": "1",
    # A reply arrives whole, and a second request for it would be paid for again.
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "API_TIMEOUT_MS": str(LONGEST_SECONDS * 1000),
}
_TICKED = re.compile(rb"^[\s>]*(?:[-*+]|\d+[.)])\s+\[[xX]\].*?(?=\r?$)", re.MULTILINE)


class UnprovenGuard(Guard):
    """The guard for work that no tests prove: tests and code may both change, but no box may be ticked."""

    def refusal(self, writes: Writes, path: str, old: bytes | None, new: bytes | None) -> str | None:
        ticks = [len(_TICKED.findall(text or b"")) for text in (old, new)]
        unticked = [(text or b"").count(b"[ ]") for text in (old, new)]
        fresh = {*_TICKED.findall(new or b"")} - {*_TICKED.findall(old or b"")}
        if path.lower().endswith((".md", ".markdown")) and (ticks[1] > ticks[0] or (fresh and unticked[0])):
            return "only work that is proven by tests ticks a box"
        return super().refusal("tests" if self.is_test(path) else "code", path, old, new)


def perform(step: StepContext) -> Verdict:
    admit(step)
    program, conversation = find_program(step.context.settings), Conversation(step.attempt)
    settings = settings_of(step, "claude")
    checkpoint, task, python = _checkpoint(step, conversation), prompt.task_part(step), Path(sys.executable).resolve()
    gateway = Gateway(step, settings, conversation, task)
    with tempfile.TemporaryDirectory(prefix="greenloop-claude-") as name:
        folder = Path(name).resolve()
        factory = _factory(step, folder, program, python, Path(sys.base_prefix, "lib"))
        with factory.workspace() as workspace:
            workspace.check_out(factory.base)
            notes = list(step.spec.input["notes"])
            try:
                workspace.set_up()
            except SetupFailed as failure:
                return verdict("error", f"Claude Code was not started. {failure}")
            brief = prompt.render(
                "claude.brief.md",
                interrupted=conversation.turns > 0,
                resumed=bool(checkpoint.transcript),
                root=workspace.root,
                notes=notes,
            )
            plan = checkpoint.model_dump() | _launch(step, settings, program)
            (folder / "plan.json").write_text(
                json.dumps(plan | {"prompt": f"{task}\n\n{prompt.escape_task_tags(brief)}"})
            )
            script = shutil.copy(in_sandbox.__file__, name)
            with gateway.serving(folder):
                finished = workspace.run(shlex.join([str(python), "-I", "-S", script, str(folder)]), LONGEST_SECONDS)
            if finished.ended:
                return verdict("error", f"Claude Code was ended ({finished.ended}).")
            if isinstance(gateway.halt, GaveUp):
                return verdict("error", f"Claude Code did not finish: {gateway.halt}.")
            if gateway.halt:
                raise gateway.halt
            result = _result(gateway.printed, finished.output)
            said = clip(str(result.get("result") or result.get("errors") or "").strip(), 8000)
            if result.get("is_error") or result.get("subtype") != "success":
                return verdict("error", one_line(f"Claude Code did not finish: {said or result.get('subtype')}", 600))
            patch, refused = workspace.collect("code")
    blocks = [GuardBlock(agent="claude", action="write", path=path, reason=why) for path, why in refused.items()]
    kept = {"base": factory.base, "implementation": step.put(patch), "guard_blocks": blocks[:50], "summary": said}
    return verdict("changed" if patch else "unchanged", one_line(said), proof="Not proven by tests.", **kept)


def _checkpoint(step: StepContext, conversation: Conversation) -> Checkpoint:
    """The checkpoint to go on from: that of this session's last attempt, of the session that it continues, or a new
    one.
    """
    if conversation.has_draft:
        return Checkpoint.model_validate_json(step.attempt.read_draft())
    if reference := step.spec.input.get("checkpoint"):
        earlier = Checkpoint.model_validate_json(step.get(reference))
        return earlier if step.spec.input.get("unfinished") else earlier.but(patch="")
    return Checkpoint(id=str(uuid.uuid4()))


def _factory(step: StepContext, *readable: Path) -> WorkspaceFactory:
    factory, clone = step.workspaces, step.clone
    settings = factory.settings
    # A project with no tests can still be worked on.
    with suppress(InputError):
        settings = detect_suites(settings, project_at(clone, factory.base))
    sandbox = factory.settings.sandbox.but(read=(*factory.settings.sandbox.read, *map(str, readable)))
    tests = overall(settings)
    guard = UnprovenGuard(tests.paths or (), tests.protected, DEFAULT_LISTS)
    return replace(factory, settings=settings.but(sandbox=sandbox), guard=guard)


def _launch(step: StepContext, settings: AgentSettings, program: Path) -> dict[str, Any]:
    # As one argument, it must stay under 128 KiB.
    instructions = clip(read_instructions(step.clone, step.workspaces.base), 25_000).replace("\0", "")
    system = f"{settings.prompt or prompt.render('claude.md', instructions=instructions)}\n\n{settings.add_to_prompt}"
    effort = ["--effort", level] if (level := effort_for(settings.model, settings.effort)) else []
    command = [str(program), *OPTIONS, *effort, "--model", settings.model, "--append-system-prompt", system.strip()]
    # It leaves this much of the window free. The gateway sets each request's own `max_tokens`.
    room = {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(settings.max_tokens or MODEST)}
    return {"command": command, "env": VARIABLES | room}


def _result(printed: str, output: str) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(result := json.loads(printed), dict):
            return result
    raise RuntimeError(f"Claude Code ended without a result: {clip(output + printed, 2000)}")
