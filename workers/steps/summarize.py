"""The step `summarize`: sums up a session's latest journal entries, for chat."""

from typing import Any

from pydantic_core import to_json

from orchestrator.core.endings import Verdict
from orchestrator.core.text import clip, one_line
from orchestrator.store import sessions
from orchestrator.store.attempt import retry_outages
from workers.agent import prompt, tools
from workers.agent.one_shot import ask
from workers.step.context import StepContext, verdict

ENTRIES, LONGEST_ENTRY = 12, 1000


def perform(step: StepContext) -> Verdict:
    store, id = step.attempt.store, step.spec.input["session"]
    parts = retry_outages(lambda: sessions.load_many(store, [id, *sessions.tasks_of(store, id)]))
    newest_last = sorted(parts.values(), key=lambda session: (session.token is not None, session.updated))
    entries = retry_outages(
        lambda: [entry for each in newest_last for entry in sessions.journal(store, each.id, -ENTRIES)]
    )
    steps = [session.visit.step for session in newest_last if session.visit]
    activity = [f"[{entry['step']}] {clip(_words(entry), LONGEST_ENTRY)}" for entry in entries[-ENTRIES:]]
    brief = prompt.render("summary.brief.md", status=parts[id].status, steps=steps, activity=activity)
    said = ask(step, tools.Finish, brief)
    summary = one_line(said if isinstance(said, str) else said.summary, 600)
    return verdict("success", summary=summary or "The model had nothing to say of it.")


def _words(entry: dict[str, Any]) -> str:
    if entry["kind"] != "reply":
        return "The step began." if entry["kind"] == "start" else f"{entry['kind']}: {entry['text']}"
    return "\n".join(
        f"calls {block['name']} {to_json(block['input']).decode()}" if "input" in block else block.get("text", "")
        for block in entry["content"]
    )
