"""A session's journal, for a person to read."""

import textwrap
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from orchestrator.cli.display.output import say
from orchestrator.client.client import Client
from orchestrator.core.text import clip, one_line
from orchestrator.store import sessions
from orchestrator.store.connection import OUTAGES

POLL_SECONDS = 0.2


def read(client: Client, id: str, follow: bool) -> Iterator[dict[str, Any]]:
    """For a run, the journals of all its tasks."""
    read_so_far: dict[str, int] = {}
    while True:
        with suppress(*OUTAGES if follow and not client.is_local else ()):
            running = not client.recover_if_idle()
            running &= client.session(id).status == "running"
            for each in (id, *sessions.tasks_of(client.store, id)):
                entries = sessions.journal(client.store, each, read_so_far.get(each, 0))
                read_so_far[each] = read_so_far.get(each, 0) + len(entries)
                yield from (entry | {"session": each} for entry in entries)
            if not (follow and running):
                return
        time.sleep(POLL_SECONDS)


def print_entry(entry: dict[str, Any]) -> None:
    match entry["kind"]:
        case "start":
            who = f"curator, for {entry['step']}" if "curation" in entry else entry["step"]
            say(f"\n── {who} [{entry['session']}]", "cyan", bold=True)
            say(textwrap.indent(clip(entry["text"], 1500), "   "))
        case "reply":
            for block in entry["content"]:
                if block["type"] == "text":
                    say(block["text"])
                elif block["type"] == "tool_use":
                    given = ", ".join(f"{name}={one_line(repr(value), 200)}" for name, value in block["input"].items())
                    say(f"→ {block['name']}({given})", bold=True)
        case "result":
            say(textwrap.indent(clip(entry["text"], 1200), "   "), "red" if entry["error"] else None)
        case _:
            say(entry["text"], "yellow")
