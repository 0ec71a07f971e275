"""An agent's conversation. It is the journal, read as messages, and only ever grows."""

from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from orchestrator.core.work import GuardBlock
from orchestrator.store.attempt import Attempt
from orchestrator.store.crash import crash_point
from orchestrator.store.ledger import Settlement

Entry = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]


class Conversation:
    """Entries are `start` (system, tools, text), `reply`, `result` (of a tool), `user` and `lost` (no reply)."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self.messages: list[dict[str, Any]] = []
        self.opening: Entry = {}
        self.last: Entry = {}
        self.open_calls: list[ToolCall] = []
        self.guard_blocks: list[GuardBlock] = []
        self.turns = self.reminders = self.failures_in_a_row = self.repeats = 0
        self.has_draft, self.stop_reason = False, ""
        self.most_input_tokens = 0
        """No token is shorter than a byte, so the last count plus the bytes since is never too low."""
        self._last_exchange: object = None
        for entry in attempt.read_journal():
            self._take(entry)

    def add(self, entry: Entry, draft: bytes | None = None, settle: Settlement | None = None) -> None:
        entry = entry | ({"draft": True} if draft is not None else {})
        if entry["kind"] in ("reply", "result"):
            crash_point("reply-received" if entry["kind"] == "reply" else "tool-run")
        self._attempt.write_journal(entry, draft, settle)
        if entry["kind"] == "reply":
            crash_point("reply-journalled")
        self._take(entry)

    def _take(self, entry: Entry) -> None:
        self.has_draft |= entry.get("draft", False)
        if entry["kind"] == "lost":
            self.failures_in_a_row += 1
            return
        self.last, self.failures_in_a_row = entry, 0
        self.most_input_tokens += len(to_json(entry))
        match entry["kind"]:
            case "start":
                self.opening = entry
                self._say({"type": "text", "text": entry["text"]})
            case "user":
                self.reminders += 1
                self._say({"type": "text", "text": entry["text"]})
            case "reply":
                self._take_reply(entry)
            case "result":
                self._take_result(entry)

    def _take_reply(self, entry: Entry) -> None:
        self.turns, self.stop_reason = self.turns + 1, entry["stop_reason"]
        self.most_input_tokens = sum(entry["usage"].values())
        if entry["content"]:
            self.messages.append({"role": "assistant", "content": entry["content"]})
        uses = [block for block in entry["content"] if block["type"] == "tool_use"]
        self.open_calls = [ToolCall(use["id"], use["name"], use["input"]) for use in uses]

    def _take_result(self, entry: Entry) -> None:
        call = next(call for call in self.open_calls if call.id == entry["id"])
        self.open_calls.remove(call)
        exchange = (call.name, call.arguments, entry["text"])
        self.repeats = self.repeats + 1 if exchange == self._last_exchange else 0
        self._last_exchange = exchange
        self.guard_blocks += map(GuardBlock.model_validate, entry.get("guard_blocks", ()))
        self._say({"type": "tool_result", "tool_use_id": call.id, "content": entry["text"], "is_error": entry["error"]})

    def _say(self, block: dict[str, Any]) -> None:
        if not self.messages or self.messages[-1]["role"] != "user":
            self.messages.append({"role": "user", "content": []})
        self.messages[-1]["content"].append(block)
