"""Printing. Users' and models' text stays text: nothing in it reaches the terminal as a control sequence."""

import json
import os
import re
import sys
from typing import TextIO

import typer

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
COLOURS = {
    "done": "green",
    "stuck": "red",
    "failed": "red",
    "waiting": "yellow",
    "blocked": "yellow",
    "running": "cyan",
}


def tame(text: str) -> str:
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def say(text: str = "", colour: str | None = None, bold: bool = False, end: str = "\n") -> None:
    _write(sys.stdout, text, colour, bold, end)


def warn(text: str, colour: str | None = None) -> None:
    _write(sys.stderr, text, colour, False, "\n")


def emit(document: object) -> None:
    print(json.dumps(document, indent=2 if sys.stdout.isatty() else None), flush=True)


def duration(seconds: float) -> str:
    minutes, seconds = divmod(max(0, int(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 48:
        return f"{hours // 24}d"
    return f"{hours}h {minutes:02}m" if hours else f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"


def _write(stream: TextIO, text: str, colour: str | None, bold: bool, end: str) -> None:
    encoding = stream.encoding or "utf-8"
    text = tame(text).encode(encoding, errors="replace").decode(encoding)
    styled = typer.style(text, fg=colour, bold=bold or None) if (colour or bold) and _wants_colour(stream) else text
    print(styled, file=stream, end=end, flush=True)


def _wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR")
