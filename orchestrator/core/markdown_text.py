"""Puts users' and models' text into Markdown's code spans and blocks, where it is no mention, link or markup."""

import re

from orchestrator.core.text import clip, one_line


def code(text: str) -> str:
    ticks = _fence(text := one_line(text), 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def block(text: str) -> str:
    ticks = _fence(text := clip(text.strip(), 4000), 3)
    return f"{ticks}text\n{text}\n{ticks}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
