"""The hosts that a set-up may reach, and the file in which they are kept for a repository."""

import ipaddress
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from workers.sandbox.needs import text_of

VARIABLE = "GREENLOOP_SETUP_HOSTS"
PORTS = {"http": 80, "https": 443}
NAME = re.compile(r"[a-z0-9_.-]{1,253}|[0-9a-f:.]{2,45}")


class Host(NamedTuple):
    name: str
    port: int

    def __str__(self) -> str:
        return f"[{self.name}]:{self.port}" if ":" in self.name else f"{self.name}:{self.port}"

    @property
    def numeric(self) -> "Host":
        return Host("127.0.0.1", self.port) if self.name == "localhost" else self

    @property
    def is_loopback(self) -> bool:
        try:
            return self.name == "localhost" or ipaddress.ip_address(self.name).is_loopback
        except ValueError:
            return False


def host_of(address: str) -> Host | None:
    """The host of a URL, or of `name:port`. None if it is neither."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        name, port = parts.hostname or "", parts.port or PORTS.get(parts.scheme)
    except ValueError:
        return None
    return Host(name, port) if port and NAME.fullmatch(name) else None


def hosts_in(text: str) -> set[Host]:
    """The hosts of the URLs in a text."""
    return set(filter(None, map(host_of, re.findall(r"https?://[^\s/,|\"'<>]+", text))))


class Allowlist:
    """The hosts that installers' settings name, those that the user lists, and those in the file of known hosts."""

    def __init__(self, named: Iterable[Host], listed: str, known: Path | None) -> None:
        self._patterns = listed.lower().replace(",", " ").split()
        self._named = {*named, *filter(None, map(host_of, self._patterns))}
        self._known = known

    def __contains__(self, host: Host) -> bool:
        # Most ports on loopback are the machine's own services, so a name alone opens none of them.
        forms = [str(host)] if host.is_loopback else [str(host), host.name]
        return (
            host in self._named
            or any(fnmatchcase(form, pattern) for form in forms for pattern in self._patterns)
            or (self._known is not None and str(host) in text_of(self._known).split())
        )

    @property
    def on_loopback(self) -> list[Host]:
        """The indexes that must answer at their own address too, as Go uses no proxy for loopback."""
        return sorted(host for host in self._named if host.is_loopback and ":" not in host.name)


def remember(file: Path, hosts: Iterable[Host]) -> None:
    """Add hosts to a file of known hosts, which is created if need be. Other processes may be adding theirs."""
    file.parent.mkdir(parents=True, exist_ok=True)
    new = set(map(str, hosts)) - set(text_of(file).split())
    with file.open("a") as known:
        known.write("".join(f"{host}\n" for host in sorted(new)))
