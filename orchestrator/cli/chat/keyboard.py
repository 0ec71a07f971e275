"""Chat's typed input and printed output, at a terminal or through a pipe."""

import os
import queue
import threading
from contextlib import suppress

from orchestrator.cli.display.output import say
from orchestrator.core.text import one_line


class Keyboard:
    def __init__(self) -> None:
        self.live = os.isatty(0)
        self._prompted = False
        self._lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def listen(self, seconds: float) -> str | None:
        if self.live and not self._prompted:
            say("> ", bold=True, end="")
            self._prompted = True
        try:
            line = self._lines.get(timeout=seconds)
        except queue.Empty:
            return None
        if line is None:
            self.tell("")
            raise EOFError
        self._prompted = False
        text = line.decode("utf-8-sig", errors="replace").replace("\0", "").strip()
        if text and not self.live:
            say(f"> {one_line(text)}", bold=True)
        return text

    def tell(self, text: str) -> None:
        if text or self._prompted:
            say("\n" * (self._prompted and bool(text)) + text)
        self._prompted = False

    def _read(self) -> None:
        # Not sys.stdin, whose lock this thread would still hold when the interpreter exits.
        with suppress(OSError), os.fdopen(os.dup(0), "rb") as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(None)
