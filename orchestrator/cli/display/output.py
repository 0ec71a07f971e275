"""Printing, with any control sequence in users' and models' text made harmless."""

import json
import os
import sys
from typing import TextIO

import typer

from orchestrator.core.text import printable

COLOURS = {
    "done": "green",
    "stuck": "red",
    "failed": "red",
    "waiting": "yellow",
    "blocked": "yellow",
    "running": "cyan",
}


def say(text: str = "", colour: str | None = None, bold: bool = False, end: str = "\n") -> None:
    """Prints to standard output."""
    _write(sys.stdout, text, colour, bold, end)


def warn(text: str, colour: str | None = None) -> None:
    """Prints to standard error."""
    _write(sys.stderr, text, colour, False, "\n")


def emit(document: object) -> None:
    """Prints a command's one JSON document."""
    print(json.dumps(document, indent=2 if sys.stdout.isatty() else None), flush=True)


def _write(stream: TextIO, text: str, colour: str | None, bold: bool, end: str) -> None:
    encoding = stream.encoding or "utf-8"
    text = printable(text).encode(encoding, errors="replace").decode(encoding)
    styled = typer.style(text, fg=colour, bold=bold or None) if (colour or bold) and _wants_colour(stream) else text
    print(styled, file=stream, end=end, flush=True)


def _wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR")
