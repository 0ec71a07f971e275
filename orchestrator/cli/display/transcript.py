"""Prints a session's transcript, for `greenloop logs`."""

import textwrap
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from orchestrator.cli.display.output import say
from orchestrator.client.client import Client
from orchestrator.core.text import clip, one_line
from orchestrator.store.connection import OUTAGES
from orchestrator.views.transcript import TranscriptTail

POLL_SECONDS = 0.2


def read_entries(client: Client, id: str, follow: bool) -> Iterator[dict[str, Any]]:
    """The entries of a session and its tasks. With `follow`, it goes on for as long as the session runs."""
    tail = TranscriptTail(client.store, id)
    while True:
        with suppress(*OUTAGES if follow and not client.is_local else ()):
            running = not client.recover_if_idle()
            running &= client.session(id).status == "running"
            yield from tail.new_entries()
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
