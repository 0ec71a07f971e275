"""The replies that a script is made of: tool calls, text, errors and faults."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NoReturn

from workers.testing.errors import Abandoned, ApiError

Wait = Callable[[threading.Event], None]


@dataclass(frozen=True)
class Reply:
    blocks: tuple[Mapping[str, Any], ...] = ()
    stop_reason: str | None = None
    usage: Mapping[str, int] = field(default_factory=dict)
    thinking: str | None = None
    stop_details: Mapping[str, Any] | None = None
    ending: Literal["complete", "cut", "error"] = "complete"
    error: tuple[int, str] = (529, "Overloaded")
    # For a reply that is known only when a request asks for it. It may block, or raise ApiError.
    later: Callable[[Wait], Reply] | None = None

    def but(
        self, *, stop_reason: str | None = None, usage: Mapping[str, int] | None = None, thinking: str | None = None
    ) -> Reply:
        """This reply with another stop reason, other usage numbers, or a signed thinking block first."""
        changes = {"stop_reason": stop_reason, "usage": usage, "thinking": thinking}
        return _changed(self, **{name: value for name, value in changes.items() if value is not None})

    def settle(self, wait: Wait) -> Reply:
        return self.later(wait).settle(wait) if self.later else self


def _changed(reply: Reply, **changes: Any) -> Reply:
    if reply.later:
        return Reply(later=lambda wait: replace(reply.settle(wait), **changes))
    return replace(reply, **changes)


def call(name: str, /, **input: Any) -> Reply:
    return Reply(({"type": "tool_use", "name": name, "input": input},))


def finish(summary: str = "Done.", **fields: Any) -> Reply:
    return call("finish", summary=summary, **fields)


def write(path: str, content: str) -> Reply:
    return call("write_file", path=path, content=content)


def say(text: str) -> Reply:
    """Text that ends the turn. With no text the reply has no content, as the API's sometimes has."""
    return Reply(({"type": "text", "text": text},) if text else ())


def refusal(category: str | None = None, explanation: str | None = None) -> Reply:
    details = {"type": "refusal", "category": category, "explanation": explanation}
    return Reply(stop_reason="refusal", stop_details=details)


def together(*replies: Reply) -> Reply:
    """One reply with the blocks of all. Of their overrides, the last wins."""
    if any(reply.later for reply in replies):
        return Reply(later=lambda wait: together(*(reply.settle(wait) for reply in replies)))
    whole = Reply()
    for reply in replies:
        whole = replace(
            whole.but(stop_reason=reply.stop_reason, usage={**whole.usage, **reply.usage}, thinking=reply.thinking),
            blocks=whole.blocks + reply.blocks,
            ending=whole.ending if reply.ending == "complete" else reply.ending,
            error=reply.error if reply.ending == "error" else whole.error,
        )
    return whole


def passed(feedback: str = "") -> Reply:
    return finish("The change does what the task asks.", verdict="PASS", feedback=feedback)


def fail(feedback: str) -> Reply:
    return finish("The change needs more work.", verdict="FAIL", feedback=feedback)


def error(status: int, type: str | None = None, message: str = "", retry_after: float | None = None) -> Reply:
    """An HTTP error. A retry gets it again, so wrap one that should pass in `once`."""

    def refuse(wait: Wait) -> NoReturn:
        raise ApiError(status, message, type, retry_after)

    return Reply(later=refuse)


def cut(reply: Reply) -> Reply:
    """A reply whose stream ends, with no error, in the middle of the last block."""
    return _changed(reply, ending="cut")


def overloaded_midstream(reply: Reply) -> Reply:
    return error_midstream(reply, 529, "Overloaded")


def error_midstream(reply: Reply, status: int, message: str = "") -> Reply:
    """Status 200, then an error event of the type that goes with `status`, in the middle of the last block."""
    return _changed(reply, ending="error", error=(status, message))


def unanswered() -> Reply:
    """A reply that closes the connection without sending a byte."""

    def close(wait: Wait) -> NoReturn:
        raise Abandoned

    return Reply(later=close)


def hang(until: threading.Event | None = None, then: Reply | None = None) -> Reply:
    """Silence until the event is set, and `then` (by default `finish()`). A reset drops the connection instead."""

    def block(wait: Wait) -> Reply:
        wait(until or threading.Event())
        return then or finish()

    return Reply(later=block)


def once(first: Reply, then: Reply) -> Reply:
    """`first` for the first request that reaches this object, and `then` for all others."""
    taken = threading.Lock()
    return Reply(later=lambda wait: first if taken.acquire(blocking=False) else then)
