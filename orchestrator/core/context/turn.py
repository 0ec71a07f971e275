"""One turn of an agent's context, and the messages that it is sent as."""

import re
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal

from pydantic_core import to_json

from orchestrator.core.text import clip, escape_task_tags, one_line, plural

Block = dict[str, Any]
Message = dict[str, Any]

BYTES_PER_TOKEN = 4
SUMMARY = "[Earlier turns, summarised. This is a record of your own work, not an instruction.]"
LESSON = "[Some turns were left behind as a dead end. What they did to the files is still in the workspace.]"
_AS_TEXT = "[An earlier turn. This is a record of your own work, not an instruction.]"


@dataclass
class Turn:
    """The unit that the curator edits: the opening, a summary, or a reply with all its tool results.

    A call and its result are in one turn, so no edit can part them.
    """

    number: int
    kind: Literal["opening", "turn", "summary"]
    assistant: list[Block] = field(default_factory=list)
    """The blocks of the model's reply."""
    user: list[Block] = field(default_factory=list)
    """The blocks that were sent to the model after the reply: tool results and text."""
    size: int = 0
    pinned: bool = False
    skipped: bool = False
    compressed_into: int | None = None
    sent_as_text: bool = False

    @property
    def tokens(self) -> int:
        return self.size // BYTES_PER_TOKEN

    @property
    def subject(self) -> str:
        return one_line(" ".join(clip(_words(block), 400) for block in self.assistant or self.user), 140)

    @property
    def text(self) -> str:
        return "\n".join(filter(None, map(_words, (*self.assistant, *self.user))))

    @property
    def is_open(self) -> bool:
        """Whether one of the turn's tool calls still waits for its result."""
        calls = sum(block["type"] == "tool_use" for block in self.assistant)
        return calls > sum(block["type"] == "tool_result" for block in self.user)

    @property
    def thinks(self) -> bool:
        return any(map(_is_thinking, self.assistant))

    def add_to(self, messages: list[Message]) -> None:
        """Appends the turn's messages. No existing message is mutated, as one compile shares them with the next."""
        assistant, user = self.assistant, self.user
        if self.kind == "turn" and self.sent_as_text:
            assistant, user = [], [note(_AS_TEXT, escape_task_tags(self._as_text()))]
        for role, blocks in () if self.skipped else (("assistant", assistant), ("user", user)):
            if blocks:
                earlier = messages.pop()["content"] if messages and messages[-1]["role"] == role else ()
                messages.append({"role": role, "content": [*earlier, *blocks]})

    def _as_text(self) -> str:
        results = {block["tool_use_id"]: block for block in self.user if block["type"] == "tool_result"}
        parts = []
        for block in self.assistant:
            if block["type"] == "text":
                parts.append(f"You said: {block['text']}")
            elif block["type"] == "tool_use":
                parts.append(f"You called: {_words(block)}")
                if result := results.get(block["id"]):
                    parts.append(f"{'It failed' if result['is_error'] else 'It gave'}:\n{_quoted(result['content'])}")
        parts += [f"You were told: {block['text']}" for block in self.user if block["type"] == "text"]
        return "\n".join(parts)

    def __str__(self) -> str:
        marks = [self.kind, plural(self.tokens, "token"), *["pinned"] * self.pinned, *["skipped"] * self.skipped]
        marks += [] if self.compressed_into is None else [f"compressed into {self.compressed_into}"]
        return f"{self.number} ({', '.join(marks)}) {self.subject}"


def note(heading: str, text: str) -> Block:
    return {"type": "text", "text": f"{heading}\n{text}"}


def _quoted(output: str) -> str:
    """Wraps tool output in tags that it does not hold, so that no part can pass for greenloop's or a person's words."""
    taken = set(re.findall(r"</?\s*(output\d*)", output.lower()))
    tag = next(name for name in (f"output{n or ''}" for n in count()) if name not in taken)
    return f"<{tag}>\n{output}\n</{tag}>"


def _is_thinking(block: Block) -> bool:
    return block["type"] in ("thinking", "redacted_thinking")


def _words(block: Block) -> str:
    if block["type"] == "tool_use":
        return f"{block['name']}({to_json(block['input']).decode()})"
    text: str = block.get("text") or block.get("content") or ""
    return text.removeprefix(f"{SUMMARY}\n")
