"""Sends a run the edits that the user saves to its list and settings while it goes on."""

from collections.abc import Callable
from dataclasses import replace

from orchestrator.checkout.checkout import read_list
from orchestrator.cli.display.output import warn
from orchestrator.client.client import Client
from orchestrator.core.errors import InputError
from orchestrator.core.settings import FILE, INSTRUCTION_FILES
from orchestrator.runs.request import RunRequest


class EditSender:
    """Watches the list and the settings, and sends the run each version that is saved."""

    def __init__(self, read: Callable[[], RunRequest], request: RunRequest) -> None:
        self._read, self.request = read, request
        names = [FILE, *INSTRUCTION_FILES, *filter(None, [request.list_path]), *request.orders.specs]
        self._files = [request.checkout.root / name for name in names] if request.checkout else []
        self._sent = self._seen = self._stamps()
        self._head = request.checkout.git("rev-parse", "--symbolic-full-name", "HEAD") if request.checkout else None

    def send(self, client: Client, run: str) -> None:
        # A file is read once it has been still for a round, as an editor may save in two writes.
        stamps, last = self._stamps(), self._seen
        self._seen = stamps
        if stamps == self._sent or stamps != last:
            return
        self._sent = stamps
        if self._has_switched():
            return
        try:
            now = self._read()
        except InputError as error:
            warn(f"Your edit is not used: {error}", "yellow")
            return
        now = replace(now, orders=now.orders.but(base=self.request.orders.base))
        client.update(run, self.request, now)
        self.request = now

    def list_is_unread(self) -> bool:
        """True if the list has an edit that the run was not sent, as it came too late or could not be used."""
        checkout, path = self.request.checkout, self.request.list_path
        if not (checkout and path and (checkout.root / path).exists()) or self._has_switched():
            return False
        try:
            return read_list(checkout.root / path, path) != self.request.text
        except InputError:
            return True

    def _has_switched(self) -> bool:
        """True if another branch has been checked out. That changes the files too, but is no edit."""
        checkout = self.request.checkout
        return bool(checkout and checkout.git("rev-parse", "--symbolic-full-name", "HEAD") != self._head)

    def _stamps(self) -> list[tuple[int, int] | None]:
        stamps: list[tuple[int, int] | None] = []
        for file in self._files:
            try:
                stat = file.stat()
                stamps.append((stat.st_mtime_ns, stat.st_size))
            except OSError:
                stamps.append(None)
        return stamps
