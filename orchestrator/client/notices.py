"""Turns a session's notices into Python warnings."""

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    pass


class Notices:
    """Gives each notice once, as a warning at the line that called the client."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def warn(self, notices: Iterable[str]) -> None:
        for notice in notices:
            if notice not in self._seen:
                self._seen.add(notice)
                warnings.warn(notice, stacklevel=4)
