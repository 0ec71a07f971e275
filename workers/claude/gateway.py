"""The gateway between sandboxed Claude Code and the API, and its only way out.

Each request is reserved, sent with the real key, settled and journalled here, outside the sandbox.
"""

import os
import re
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from orchestrator.core.endings import Snooze
from orchestrator.core.frozen import Frozen
from orchestrator.core.settings import AgentSettings
from orchestrator.core.text import clip
from orchestrator.store.attempt import Superseded
from workers.agent.conversation import Conversation
from workers.agent.model_call import Futile, GaveUp, call_model
from workers.agent.providers import provider
from workers.claude.request import confined, most_input_tokens
from workers.step.context import Interrupted, StepContext

LARGEST_MESSAGE = 100_000_000
SILENCE_SECONDS = 30


class Checkpoint(Frozen):
    """What another worker needs to resume Claude Code: its transcript, and its changes so far."""

    id: str
    """Claude Code's own id for the conversation."""
    transcript: str = ""
    patch: str = ""


class Message(Frozen):
    """One line from in_sandbox.py: a request for the model or, with no `body`, word that Claude Code has ended."""

    checkpoint: Checkpoint
    body: dict[str, Any] | None = None
    betas: str = ""
    printed: str = ""


class Gateway:
    def __init__(self, step: StepContext, settings: AgentSettings, conversation: Conversation, task: str) -> None:
        self._step, self._settings, self._conversation, self._task = step, settings, conversation, task
        self.printed = ""
        """What Claude Code printed, once it has ended."""
        self.halt: BaseException | None = None
        """Why the last request was refused. Claude Code ends on that, and the step then raises it."""

    @contextmanager
    def serving(self, folder: Path) -> Iterator[None]:
        opened, closing = os.open(folder, os.O_RDONLY), threading.Event()
        with socket.socket(socket.AF_UNIX) as listener:
            try:
                listener.bind(f"/proc/self/fd/{opened}/model")
            finally:
                os.close(opened)
            listener.listen()
            listener.settimeout(0.05)
            thread = threading.Thread(target=self._serve, args=[listener, closing], daemon=True)
            thread.start()
            try:
                yield
            finally:
                closing.set()
                thread.join()

    def _serve(self, listener: socket.socket, closing: threading.Event) -> None:
        """Answers requests one at a time, as the journal is a sequence."""
        while not closing.is_set():
            with suppress(OSError), listener.accept()[0] as inside, inside.makefile("rb") as lines:
                inside.settimeout(SILENCE_SECONDS)
                inside.sendall(to_json(self._answer(lines.readline(LARGEST_MESSAGE))) + b"\n")

    def _answer(self, line: bytes) -> dict[str, Any]:
        try:
            message = Message.model_validate_json(line)
            request = None if message.body is None else confined(message.body)
        except (ValidationError, ValueError, LookupError, TypeError, AttributeError) as mistake:
            return _error(clip(str(mistake), 300))
        try:
            self._record(message)
            return {} if request is None else self._ask(request, message.betas)
        except (Exception, Superseded) as halt:
            self.halt = halt
            return _error(getattr(halt.ending, "reason", "") if isinstance(halt, Interrupted) else str(halt))

    def _record(self, message: Message) -> None:
        conversation, checkpoint = self._conversation, message.checkpoint.model_dump_json().encode()
        entries: list[dict[str, Any]] = [] if conversation.opening else [{"kind": "start", "text": self._task}]
        if message.body is None:
            self.printed = message.printed
            entries.append({"kind": "user", "text": "Claude Code has ended."})
        else:
            entries += _results(message.body["messages"][-2:], {call.id for call in conversation.open_calls})
        for entry in entries:
            conversation.add(entry, draft=checkpoint if entry is entries[-1] else None)

    def _ask(self, request: dict[str, Any], betas: str) -> dict[str, Any]:
        step, settings = self._step, self._settings
        step.attempt.check()
        # Claude Code answers an error by asking again in another form, which is worth a try only where it is free.
        is_postponed = isinstance(self.halt, Interrupted) and isinstance(self.halt.ending, Snooze)
        was_paid = isinstance(self.halt, Futile) or any("billed" in each for each in self._conversation.lost[-1:])
        if self.halt and (is_postponed or was_paid):
            raise self.halt
        if step.attempt.paused or step.machine.draining.is_set():
            raise Interrupted(Snooze(why="pause" if step.attempt.paused else "shutdown"))
        if self._conversation.turns >= settings.max_turns:
            raise GaveUp(f"it used all {settings.max_turns} of its turns")
        betas = provider().betas(betas)
        headers = {"anthropic-beta": betas} if re.fullmatch(r"[\w,. -]+", betas, re.ASCII) else {}
        reply = call_model(step, "claude", settings, self._conversation, request, most_input_tokens(request), headers)
        if reply.refusal:
            raise Futile(f"the model declined the request ({reply.refusal})")
        self.halt = None
        usage = {
            "input_tokens": reply.usage["input_tokens"],
            "output_tokens": reply.usage["output_tokens"],
            "cache_read_input_tokens": reply.usage["cache_read_tokens"],
            "cache_creation_input_tokens": reply.usage["cache_write_tokens"],
        }
        known = {"type": "message", "id": f"msg_{secrets.token_hex(12)}", "role": "assistant", "model": settings.model}
        return known | {"content": reply.content, "stop_reason": reply.stop_reason, "usage": usage}


def _results(messages: list[dict[str, Any]], awaited: set[str]) -> Iterator[dict[str, Any]]:
    for block in (block for each in messages if isinstance(each["content"], list) for block in each["content"]):
        if (id := block.get("tool_use_id")) in awaited:
            awaited.remove(id)
            said = block.get("content") or ""
            text = said if isinstance(said, str) else "\n".join(part.get("text", "") for part in said)
            yield {"kind": "result", "id": id, "text": clip(text, 16_000), "error": bool(block.get("is_error"))}


def _error(reason: str) -> dict[str, Any]:
    return {"type": "error", "error": {"type": "invalid_request_error", "message": reason or "The step is stopping."}}
