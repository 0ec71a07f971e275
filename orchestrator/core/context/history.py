"""An agent's context as a history of turns, rebuilt from the journal. An edit is one more journal entry.

The curator, the settings and the commands call a turn a "commit", since a history can branch as git's does.
"""

from collections.abc import Iterable
from math import inf
from typing import Any, Literal

from pydantic_core import to_json

from orchestrator.core.context.edits import Branch, Compress, Edit, Pin, Skip, as_action, from_action
from orchestrator.core.context.turn import BYTES_PER_TOKEN, LESSON, SUMMARY, Block, Message, Turn, note
from orchestrator.core.errors import Refused
from orchestrator.core.settings import CuratorSettings, TriggerConfig
from orchestrator.core.text import clip

Entry = dict[str, Any]
Trigger = Literal["overflow", "tokens", "commits", "compile", "demand"]

LEAST_RELIEF = 1000
"""The bytes that each `History.relief` must save, so that an overflow that cannot be cured comes to an end."""

_DEFAULT_THRESHOLD = (TriggerConfig().on_token_threshold or 0) * CuratorSettings().context_tokens
_WRITE, _OUTPUT = 25, 100
"""The prices of a token that is written to the cache, and of one of output, over that of a token read from it."""
_CURATORS_INPUT, _SUMMARY_TOKENS, _RECENT_TURNS = 12_000, 2000, 2
"""What a usual curation reads, writes and leaves alone."""
_CROWDED = 0.75
"""The share of the budget from which room matters more than money."""


class History:
    """All the turns of one conversation, its branches, and the messages that the current branch compiles to."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.opening: Entry = {}
        self.turns: list[Turn] = []
        self.branch = "main"
        self.branches: dict[str, list[Turn]] = {self.branch: []}
        self.size = 0
        """The bytes of the compiled context, with the system prompt and the tools."""
        self.tokens = 0
        """The API's last count, and an estimate of what has changed since."""
        self._newest: Turn | None = None
        self._compiled: list[Message] = []
        self._compiled_turns = 0
        self._overflowed_at = self._turns_uncurated = 0
        self._least_since_fired = 0
        self._overflow_curated = False
        for entry in entries:
            self.append(entry)

    @property
    def active(self) -> list[Turn]:
        """The turns of the current branch, in order."""
        return self.branches[self.branch]

    @property
    def overflowing(self) -> bool:
        """Whether the context has overflowed the model's window, and has not shrunk by a quarter since."""
        return 0 < self._overflowed_at * 3 < self.size * 4

    def append(self, entry: Entry) -> None:
        """Applies the next journal entry. Of the curator's own entries, only its start and its edits have an effect."""
        if "edit" in entry:
            self._apply(from_action(entry["edit"]), entry["kind"] == "relief", entry["afresh"])
        elif "trigger" in entry:
            self._turns_uncurated, self._overflow_curated = 0, True
            if entry["trigger"] == "tokens":
                self._least_since_fired = self.tokens
        elif "curation" not in entry:
            self._append_own(entry)
        self._least_since_fired = min(self._least_since_fired, self.tokens)

    def compile(self) -> list[Message]:
        """The messages to send. Between edits only the last turn can change, so each other is compiled once."""
        for turn in self.active[self._compiled_turns : -1]:
            turn.add_to(self._compiled)
            self._compiled_turns += 1
        messages = self._compiled.copy()
        for turn in self.active[-1:]:
            turn.add_to(messages)
        return messages

    def record(self, edit: Edit) -> Entry:
        """The fields of a journal entry that make this edit.

        A thinking block is signed for all that precedes it, so it cannot be sent after an edit, yet the current tool
        round cannot be sent without it. So if the model has thought, the conversation starts `afresh`, as one message.
        """
        return {"edit": as_action(edit), "afresh": any(turn.thinks for turn in self.active)}

    def due(self, settings: CuratorSettings, turns_left: float = inf) -> Trigger | None:
        """The trigger that calls for the curator before the next model call, if any.

        The default token threshold waits until curating pays. One that the user has moved fires where it was put.
        """
        triggers = settings.triggers
        if not settings.enabled or len(self.active) < 2:
            return None
        if self.overflowing:
            return None if self._overflow_curated else "overflow"
        share = triggers.on_token_threshold
        threshold = (share or 0) * settings.context_tokens
        if self._least_since_fired < threshold <= self.tokens and (
            threshold != _DEFAULT_THRESHOLD or self._curating_pays(settings, turns_left)
        ):
            return "tokens"
        if triggers.on_commit_count and self._turns_uncurated >= triggers.on_commit_count:
            return "commits"
        return "compile" if triggers.on_compile and self._turns_uncurated else None

    def _curating_pays(self, settings: CuratorSettings, turns_left: float) -> bool:
        """Whether a compression would save money, or room that is running out.

        It has what stays written to the cache again, and each later turn reads less. A conversation is expected to go
        on for as many turns as it has had.
        """
        old = (turn for turn in self.active[:-_RECENT_TURNS] if not (turn.pinned or turn.skipped))
        freed = self.tokens * sum(turn.size for turn in old) // self.size - _SUMMARY_TOKENS
        if self.tokens >= _CROWDED * settings.context_tokens:
            return freed >= self.tokens // 10
        turns = min(sum(turn.kind == "turn" for turn in self.turns), turns_left)
        cost = _WRITE * (self.tokens - freed + _CURATORS_INPUT) + _OUTPUT * _SUMMARY_TOKENS
        return freed * turns > cost

    def between(self, first: int, last: int) -> list[Turn]:
        """The turns from `first` to `last` by their place on the branch, as a summary's number is out of order."""
        start, end = self._place(first), self._place(last)
        if start > end:
            raise Refused(f"Commit {first} comes after commit {last} on this branch.")
        return self.active[start : end + 1]

    def check(self, edit: Edit, relief: bool = False) -> None:
        """Raises `Refused` for an edit that is not allowed."""
        if isinstance(edit, Compress):
            if not (replaced := self._compressible(edit, relief)):
                raise Refused("That range holds only commits that must stay: pinned ones, or the newest.")
            if len(to_json(note(SUMMARY, edit.summary))) >= sum(each.size for each in replaced):
                raise Refused("The summary is no shorter than what it would replace.")
            return
        turn = self.active[self._place(edit.commit)]
        if isinstance(edit, Skip) and (turn.pinned or turn is self._newest):
            raise Refused(f"Commit {turn.number} must stay: it is {'pinned' if turn.pinned else 'the newest'}.")
        if isinstance(edit, Pin) and turn.skipped:
            raise Refused(f"Commit {turn.number} is skipped.")
        if isinstance(edit, Branch) and turn is self.active[-1]:
            raise Refused(f"Commit {turn.number} is the last, so there is nothing to leave behind.")
        if isinstance(edit, Branch) and self.active[-1].is_open:
            raise Refused("The newest turn still waits for its results, so it cannot be left behind.")

    def relief(self) -> Compress | None:
        """The fallback after an overflow: an edit that halves the context with no model's help.

        It replaces the oldest turns with a list of their calls. None if that would save too little.
        """
        taken: list[Turn] = []
        saved = 0
        for turn in self.active:
            if saved * 2 < self.size and not (turn.pinned or turn.skipped or turn.is_open):
                taken.append(turn)
                saved += turn.size
        record = "\n".join(each.text if each.kind == "summary" else each.subject for each in taken)
        summary = (
            f"The results no longer fit; ask again for those that you need.\n{clip(record, min(saved // 8, 8000))}"
        )
        if saved - len(to_json(note(SUMMARY, summary))) < LEAST_RELIEF:
            return None
        return Compress(first=taken[0].number, last=taken[-1].number, summary=summary)

    def _append_own(self, entry: Entry) -> None:
        match entry["kind"]:
            case "start":
                self.opening = entry
                self._grow(self._new_turn("opening"), [entry.get("system"), entry.get("tools")])
                self.active[-1].pinned = True
                self._add_user_block({"type": "text", "text": entry["text"]})
            case "reply":
                self._newest = self._new_turn("turn")
                self._newest.assistant = entry["content"]
                self._grow(self._newest, entry["content"])
                self.tokens, self._overflowed_at = sum(entry["usage"].values()), 0
                if not entry["content"]:
                    # What the model only thought is not sent back.
                    self.tokens -= entry["usage"].get("output_tokens", 0)
                self._turns_uncurated += 1
            case "result":
                result = {"type": "tool_result", "tool_use_id": entry["id"]}
                self._add_user_block(result | {"content": entry["text"], "is_error": entry["error"]})
                # A person's answer is not to be put in other words.
                self.active[-1].pinned |= "decided" in entry
            case "user":
                self._add_user_block({"type": "text", "text": entry["text"]})
        if entry.get("overflow") or entry.get("stop_reason") == "model_context_window_exceeded":
            self._overflowed_at, self._overflow_curated = self.size, False

    def _apply(self, edit: Edit, relief: bool, afresh: bool) -> None:
        if isinstance(edit, Pin):
            self.turns[edit.commit].pinned = True
            return
        before, tokens = self.size, self.tokens
        if isinstance(edit, Skip):
            self.turns[edit.commit].skipped = True
        elif isinstance(edit, Compress):
            replaced = self._compressible(edit, relief)
            place = self._place(replaced[0].number)
            self._new_turn("summary")
            self._add_user_block(note(SUMMARY, edit.summary))
            for turn in replaced:
                turn.compressed_into = self.active[-1].number
            self.active.insert(place, self.active.pop())
            self.active[:] = [turn for turn in self.active if turn.compressed_into is None]
        else:
            place = self._place(edit.commit)
            kept = [turn for n, turn in enumerate(self.active) if n <= place or turn.pinned]
            self.branch = f"branch-{len(self.branches)}"
            self.branches[self.branch] = kept
            self._new_turn("summary")
            self._add_user_block(note(LESSON, edit.lesson))
        self.size = sum(turn.size for turn in self.active if not turn.skipped)
        self.tokens = tokens * self.size // before
        self._recompile(afresh)
        if relief:
            self._overflowed_at = 0

    def _recompile(self, afresh: bool) -> None:
        self._compiled, self._compiled_turns = [], 0
        for turn in self.active:
            turn.sent_as_text |= afresh

    def _compressible(self, edit: Compress, relief: bool) -> list[Turn]:
        """The turns that an edit would replace. The newest, whose results are still unread, goes only in a relief."""
        found = self.between(edit.first, edit.last)
        return [each for each in found if not (each.pinned or each.skipped) and (relief or each is not self._newest)]

    def _place(self, number: int) -> int:
        for place, turn in enumerate(self.active):
            if turn.number == number:
                return place
        raise Refused(f"There is no commit {number} on this branch.")

    def _new_turn(self, kind: Literal["opening", "turn", "summary"]) -> Turn:
        self.turns.append(Turn(len(self.turns), kind))
        self.active.append(self.turns[-1])
        return self.turns[-1]

    def _add_user_block(self, block: Block) -> None:
        self.active[-1].user.append(block)
        self._grow(self.active[-1], block)

    def _grow(self, turn: Turn, content: object) -> None:
        size = len(to_json(content))
        turn.size += size
        self.size += size
        self.tokens += size // BYTES_PER_TOKEN


def histories(journal: Iterable[Entry]) -> list[History]:
    """One history for each conversation in a session's journal."""
    found: list[History] = []
    for entry in journal:
        if entry["kind"] == "start" and "curation" not in entry:
            found.append(History())
        if found:
            found[-1].append(entry)
    return found
