"""Finds the secrets that lie in folders which are otherwise readable."""

import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from orchestrator.core.accounts import credential_paths
from workers.sandbox.needs import text_of

ALWAYS_SECRET = ("credentials", "credentials.toml", "credentials.json", ".git-credentials", ".netrc", ".pypirc", ".env")
SOMETIMES_SECRET = (
    *("pip.conf", "xdg/pip/pip.conf", "uv/uv.toml", ".condarc", "condarc", "conda/.condarc"),
    *("npmrc", ".npmrc", "etc/npmrc", "config.toml", "conf/settings.xml", "maven/settings.xml"),
    *("gitconfig", ".git/config", "environment", "wgetrc"),
)
# Containers mount secrets in /etc with a mode that lets anybody read them.
SECRET_IN_ETC = ("secrets", "ssh", "ssl/private", "pki/tls/private", "apt/auth.conf", "apt/auth.conf.d", "greenloop")
# Applications are deployed in these, each in a folder of its own, with its .env beside it.
APPLICATIONS = (Path("/opt"), Path("/usr/src"), Path("/usr/local/src"))
CREDENTIAL = re.compile(
    r"://[^/\s]+@|/t/[\w-]{16}|<(password|passphrase)>|(token|password|secret|_auth|_key|extraheader)\w*\"?\s*[=:]",
    re.IGNORECASE,
)
COMMENT = re.compile(r"<!--(?s:.*?)-->|^\s*[#;].*", re.MULTILINE)
RESCAN_SECONDS = 60


def holds_credential(text: str) -> bool:
    return CREDENTIAL.search(COMMENT.sub("", text)) is not None


def credentials_in(folders: Iterable[Path]) -> Iterator[Path]:
    for folder in folders:
        yield from (folder / name for name in _present(folder, ALWAYS_SECRET))
        for name in _present(folder, SOMETIMES_SECRET):
            if holds_credential(text_of(folder / name)):
                yield folder / name


def system_secrets() -> list[Path]:
    """The secret files in system folders, which a command run as root could read, and the model provider's."""
    of_the_provider = (Path(path).expanduser().resolve() for path in credential_paths(os.environ))
    return [*_system_secrets(int(time.monotonic() / RESCAN_SECONDS)), *filter(os.path.exists, of_the_provider)]


@lru_cache(maxsize=1)
def _system_secrets(_period: int) -> list[Path]:
    etc = Path("/etc")
    named = [etc / name for name in _present(etc, SECRET_IN_ETC)]
    folders = [etc, Path("/usr"), Path("/usr/local"), *APPLICATIONS]
    folders += [folder for parent in APPLICATIONS for folder in parent.glob("*")]
    return [*named, *_not_for_everybody("/etc"), *_not_for_everybody("/usr/local/etc"), *credentials_in(folders)]


def _present(folder: Path, names: Iterable[str]) -> list[str]:
    return [name for name in names if os.access(f"{folder}/{name}", os.F_OK)]


def _not_for_everybody(folder: str) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.is_symlink():
                    continue
                if not entry.stat().st_mode & stat.S_IROTH:
                    yield Path(entry.path)
                elif entry.is_dir():
                    yield from _not_for_everybody(entry.path)
