"""Sends a run what the user edits while it goes on."""

from collections.abc import Callable
from dataclasses import replace

from orchestrator.cli.output import warn
from orchestrator.client import Client
from orchestrator.core.errors import InputError
from orchestrator.core.settings import FILE, INSTRUCTION_FILES
from orchestrator.service.checkout import read_list
from orchestrator.service.orders import Errand


class Edits:
    """Notices when the list or the settings are saved."""

    def __init__(self, read: Callable[[], Errand], errand: Errand) -> None:
        self._read, self.errand = read, errand
        names = [FILE, *INSTRUCTION_FILES, *filter(None, [errand.list_path]), *errand.orders.specs]
        self._files = [errand.checkout.root / name for name in names] if errand.checkout else []
        self._sent = self._seen = self._stamps()
        self._head = errand.checkout.git("rev-parse", "--symbolic-full-name", "HEAD") if errand.checkout else None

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
        now = replace(now, orders=now.orders.but(base=self.errand.orders.base))
        client.update(run, self.errand, now)
        self.errand = now

    def list_is_unread(self) -> bool:
        """Whether the list has an edit that the run was not sent, as it came too late or could not be used."""
        checkout, path = self.errand.checkout, self.errand.list_path
        if not (checkout and path and (checkout.root / path).exists()) or self._has_switched():
            return False
        try:
            return read_list(checkout.root / path, path) != self.errand.text
        except InputError:
            return True

    def _has_switched(self) -> bool:
        """Switching branches changes the files too, and is no edit."""
        checkout = self.errand.checkout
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
