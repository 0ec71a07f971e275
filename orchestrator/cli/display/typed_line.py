"""Reads a line from the terminal key by key, so that a live display can draw it and need not wait for it."""

import codecs
import os
import re
import select
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|O.)")
_CTRL_D, _CTRL_U, _CTRL_W = "\x04", "\x15", "\x17"


class TypedLine:
    """The line in hand, with the editing that a terminal itself gives: Backspace, Ctrl-W, Ctrl-U and Ctrl-D."""

    def __init__(self) -> None:
        self.text = ""
        self._keys = ""
        self._decoder = codecs.getincrementaldecoder(sys.stdin.encoding or "utf-8")(errors="replace")

    def poll(self, seconds: float) -> str | None:
        """The line, if Enter is pressed within that time. Raises `EOFError` at the end of input."""
        if not self._keys and select.select([sys.stdin], [], [], seconds)[0]:
            if not (read := os.read(sys.stdin.fileno(), 4096)):
                raise EOFError
            self._keys = _ESCAPE_SEQUENCE.sub("", self._decoder.decode(read))
        keys, self._keys = self._keys, ""
        for at, key in enumerate(keys):
            if key in "\r\n":
                line, self.text, self._keys = self.text, "", keys[at + 1 :]
                return line
            self._press(key)
        return None

    def _press(self, key: str) -> None:
        if key == _CTRL_D and not self.text:
            raise EOFError
        if key in "\x7f\b":
            self.text = self.text[:-1]
        elif key == _CTRL_W:
            self.text = self.text[: self.text.rstrip().rfind(" ") + 1]
        elif key == _CTRL_U:
            self.text = ""
        elif key >= " " or key == "\t":
            self.text += key


@contextmanager
def key_by_key() -> Iterator[None]:
    """Has the terminal hand over each key at once, and not echo it. Ctrl-C still interrupts."""
    before = termios.tcgetattr(sys.stdin)
    try:
        tty.setcbreak(sys.stdin, termios.TCSANOW)
        yield
    finally:
        # After a hang-up there is no terminal to put back.
        with suppress(termios.error):
            termios.tcsetattr(sys.stdin, termios.TCSANOW, before)
