"""The back end for macOS: Anthropic's sandbox runtime, which drives Seatbelt there and bubblewrap on Linux."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from orchestrator.core.errors import InputError
from workers.sandbox.backend import Launch, Sandbox
from workers.sandbox.filesystem import FileAccess
from workers.sandbox.output import Running
from workers.sandbox.proxy import Proxy
from workers.sandbox.scratch import fresh_scratch
from workers.sandbox.supervised import supervised

# On Linux, srt relays this port in its network namespace to the proxy.
RELAY_PORT = 3128
MACOS = (
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/Library/Apple", "/Library/Java"),
    *("/Library/Developer", "/Library/Frameworks", "/Applications/Xcode.app", "/private/var/select", "/dev"),
    *("/private/var/db/dyld", "/private/var/db/timezone"),
)


class Srt(Sandbox):
    name = "srt"
    needs_the_proxy = True
    seals = False

    def _proxy_port(self, proxy: Proxy) -> int:
        return RELAY_PORT if sys.platform == "linux" else proxy.port

    @contextmanager
    def _start(self, launch: Launch) -> Iterator[Running]:
        program = shutil.which("srt")
        if program is None:
            raise InputError("srt is not on PATH")
        if launch.proxy:
            launch.proxy.listen()
        own = {name: value.partition("\0")[0] for name, value in launch.env.items()}
        start = shlex.join(["env", *(f"{name}={value}" for name, value in own.items()), *launch.argv])
        # srt itself is not confined, so neither the command's variables nor its folders may steer it.
        with fresh_scratch() as outside:
            script, settings = outside.root / "start", outside.root / "settings.json"
            script.write_bytes(os.fsencode(f"cd {shlex.quote(str(launch.cwd))} && exec {start}\n"))
            settings.write_text(json.dumps(_settings(launch, [outside.root, Path(program).resolve().parent.parent])))
            env = {
                "PATH": os.environ.get("PATH", os.defpath),
                "HOME": str(outside.home),
                "TMPDIR": str(outside.tmp),
                "CLAUDE_CODE_TMPDIR": str(launch.scratch.tmp),
            }
            argv = [program, "--settings", str(settings), "-c", f"/bin/sh {shlex.quote(str(script))}"]
            with supervised(replace(launch, argv=argv, cwd=outside.home, env=env)) as running:
                yield running


def _settings(launch: Launch, own: list[Path]) -> dict[str, object]:
    changes = launch.files.changes()
    written = [path for path, access in changes if access is FileAccess.WRITE]
    sealed = [path for path, access in changes if access is FileAccess.READ and any(map(path.is_relative_to, written))]
    read = [*(path for path, access in changes if access.readable), *own]
    read += [link for link in launch.files.links if not launch.files.access(link).readable]
    # srt cannot open the whole network, but it can leave every decision to another proxy.
    ports = dict.fromkeys(("httpProxyPort", "socksProxyPort"), launch.proxy.port) if launch.proxy else {}
    return {
        "network": {"allowedDomains": [], "deniedDomains": [], **ports},
        "filesystem": {
            "denyRead": ["/", *(str(path) for path, access in changes if not access.readable)],
            "allowRead": [*map(str, read), *(MACOS if sys.platform == "darwin" else ())],
            "allowWrite": [*map(str, written)],
            "denyWrite": [*map(str, sealed)],
        },
    }
