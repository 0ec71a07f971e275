"""An agent's conversation, stored as entries of the session's append-only journal."""

from dataclasses import dataclass, field

from pydantic_core import to_json

from orchestrator.core.context.history import Entry, History
from orchestrator.core.tool import ToolCall, calls_in
from orchestrator.core.work import GuardBlock
from orchestrator.store.attempt import Attempt
from orchestrator.store.crash_points import crash_point
from orchestrator.store.ledger import INPUT_KINDS, Settlement


@dataclass(frozen=True)
class ToolResult:
    """The answer to one tool call."""

    text: str
    error: bool = False
    record: Entry = field(default_factory=dict)
    """Fields that are journalled with the result, and not shown to the model."""
    draft: bytes | None = None


class Conversation:
    """The state of a conversation, rebuilt from the journal so that any worker can resume it.

    The kinds of entry are `start` (system, tools, text), `reply`, `result` (of a tool), `user` and `lost` (a call with
    no reply). A `relief` entry is an automatic compression, and changes only what is sent.

    The curator writes among the entries of the agent that it curates, and marks its own with the id of its `curation`.
    """

    def __init__(self, attempt: Attempt, curation: str | None = None) -> None:
        self._attempt, self._curation = attempt, curation
        self.history = History()
        self.curated = History() if curation else self.history
        self.last: Entry = {}
        self.open_calls: list[ToolCall] = []
        self.guard_blocks: list[GuardBlock] = []
        self.length = self.turns = self.results = self.reminders = self.repeats = 0
        self.lost: list[Entry] = []
        """The calls that have failed since the last reply."""
        self.has_draft, self.stop_reason, self.refusal = False, "", ""
        self.cuts = self.cut_at = self.room_limit = 0
        """The replies in a row that were cut off, the most room that any cut one had, and the server's limit on it."""
        self.most_input_tokens = 0
        """An upper bound on the next request: the last count plus the bytes since, as no token is under a byte."""
        self.has_unseen_failure = False
        """True if a call of the last reply has failed, so that a `finish` beside it was sent in ignorance.

        The guard's refusals do not count, as they are final. Nor does a reply that repeats the one before it.
        """
        self._last_exchange: object = None
        self._last_calls: object = None
        self._insists = False
        for entry in attempt.read_journal():
            self._take(entry)

    @property
    def opening(self) -> Entry:
        return self.history.opening

    @property
    def failures_in_a_row(self) -> int:
        return len(self.lost)

    def add(self, entry: Entry, draft: bytes | None = None, settle: Settlement | None = None) -> None:
        """Journals an entry, in one write with the agent's draft patch and the call's cost where those are given."""
        entry = entry | ({"draft": True} if draft is not None else {})
        entry |= {"curation": self._curation} if self._curation else {}
        entry |= {"text": self._attempt.mask(entry["text"])} if entry["kind"] == "result" else {}
        if entry["kind"] in ("reply", "result"):
            crash_point("reply-received" if entry["kind"] == "reply" else "tool-run")
        self._attempt.write_journal(entry, draft, settle)
        if entry["kind"] == "reply":
            crash_point("reply-journalled")
        self._take(entry)

    def unique(self, call: ToolCall) -> ToolCall:
        """The call with an id that is unique in the session, as a gateway may use one id twice."""
        return call.but(id=f"{self._curation or ''}:{self.results}:{call.id}")

    def answer(self, call: ToolCall, result: ToolResult) -> None:
        entry = {"kind": "result", "id": call.id, "text": result.text, "error": result.error, "guard_blocks": []}
        self.add(entry | result.record, result.draft)

    def _take(self, entry: Entry) -> None:
        self.length += 1
        self.curated.append(entry)
        if "edit" in entry and not self._curation:
            self.most_input_tokens = min(self.most_input_tokens + len(to_json(entry["edit"])), self.history.size)
        if entry.get("curation") != self._curation or entry["kind"] == "relief":
            return
        if self._curation:
            self.history.append({name: entry[name] for name in entry.keys() - {"curation", "trigger", "edit"}})
        self.has_draft |= entry.get("draft", False)
        if entry["kind"] == "lost":
            self.lost.append(entry)
            self.room_limit = entry.get("room_limit", self.room_limit)
            return
        self.last = entry
        self.most_input_tokens += len(to_json(entry))
        match entry["kind"]:
            case "user":
                self.reminders += not self.cuts
            case "reply":
                self._take_reply(entry)
            case "result":
                self._take_result(entry)

    def _take_reply(self, entry: Entry) -> None:
        self.turns, self.stop_reason, self.lost = self.turns + 1, entry["stop_reason"], []
        self.cuts = self.cuts + 1 if self.stop_reason == "max_tokens" else 0
        self.cut_at, self.refusal = max(self.cut_at, entry.get("cut_at", 0)), entry.get("refusal", "")
        # A gateway may count nothing, and the bytes are then all that there is to go by.
        if entry["usage"].get("output_tokens", 0) > 1 and any(map(entry["usage"].get, INPUT_KINDS)):
            self.most_input_tokens = sum(entry["usage"].values())
        self.open_calls, self.has_unseen_failure = calls_in(entry), False
        calls = [(call.name, call.arguments) for call in self.open_calls]
        self._insists, self._last_calls = calls == self._last_calls, calls

    def _take_result(self, entry: Entry) -> None:
        call = next(call for call in self.open_calls if call.id == entry["id"])
        self.open_calls.remove(call)
        self.results += 1
        if (entry["error"] or entry.get("failed")) and not (entry.get("guard_blocks") or self._insists):
            self.has_unseen_failure = True
        exchange = (call.name, call.arguments, entry["text"])
        self.repeats = self.repeats + 1 if exchange == self._last_exchange else 0
        self._last_exchange = exchange
        self.guard_blocks += map(GuardBlock.model_validate, entry.get("guard_blocks", ()))
