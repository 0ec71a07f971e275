"""Runs a clean or smudge command so that its `%f` stands for the content that git is converting.

Filters run in the user's checkout, where that path holds other content, such as an uncommitted draft. So the command
runs in a mirror: a temporary folder of links to everything else in the checkout.

git starts this file as a script, with the command and the path. It imports only the standard library.
"""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

_PROGRAM = re.compile(r"(?i)\.(py[cw]?|[cm]?[jt]s|(ba|z)?sh|rb|p[lm]|lua|php|r|awk|sed|jq|so)$|^package\.json$")


def convert(command: str, path: Path, content: bytes, checkout: Path) -> subprocess.CompletedProcess[bytes]:
    """Runs the command on the content. `path` is relative to the checkout."""

    def run(root: Path, name: Path) -> subprocess.CompletedProcess[bytes]:
        quoted = "'" + str(name).replace("'", "'\\''") + "'"
        line = re.sub("%[%f]", lambda found: quoted if found[0] == "%f" else "%", command)
        return subprocess.run(line, shell=True, input=content, capture_output=True, cwd=root)

    def run_on_file(root: Path, name: Path) -> subprocess.CompletedProcess[bytes]:
        with (root / name).open("xb") as file:
            file.write(content)
        try:
            return run(root, name)
        finally:
            (root / name).unlink(missing_ok=True)

    if _holds(checkout / path, content):
        return run(checkout, path)
    with tempfile.TemporaryDirectory(prefix="greenloop-filter-") as folder:
        mirror = Path(folder)
        _link(checkout, mirror, path)
        # The content may be an agent's, and under its own name the filter might load it as a script or a plug-in.
        # So it gets that name only if the filter needs the file, and the name is not one of a program.
        prefix = hashlib.sha256(content).hexdigest()[:12]
        alias = path.with_name(prefix + path.name)
        without_file, with_file = run(mirror, alias), run_on_file(mirror, alias)
        if without_file.returncode == with_file.returncode == 0 and without_file.stdout == with_file.stdout:
            return run(mirror, path)
        if _PROGRAM.search(path.name) or path.name in re.split(r"[^\w.-]+", command) or content.startswith(b"#!"):
            with_file.stdout = with_file.stdout.replace(prefix.encode(), b"")
            return with_file
        return run_on_file(mirror, path)


def _holds(file: Path, content: bytes) -> bool:
    with suppress(OSError):
        return file.is_file() and file.stat().st_size == len(content) and file.read_bytes() == content
    return False


def _link(checkout: Path, mirror: Path, path: Path) -> None:
    """Fills the mirror with the folders that lead to `path`, and links to all that the checkout has beside them."""
    (mirror / path.parent).mkdir(parents=True, exist_ok=True)
    # The file is there for a moment so that no link takes its place, even where names ignore case.
    (mirror / path).touch()
    if (checkout / ".git").is_file():
        # The path in it may be relative.
        directory = os.fsdecode((checkout / ".git").read_bytes()).removeprefix("gitdir: ").rstrip("\n")
        (mirror / ".git").write_bytes(b"gitdir: " + os.fsencode(checkout / directory))
    for folder in path.parents:
        with suppress(FileNotFoundError, NotADirectoryError):
            for each in (checkout / folder).iterdir():
                with suppress(FileExistsError):
                    (mirror / folder / each.name).symlink_to(each)
    (mirror / path).unlink()


if __name__ == "__main__":
    finished = convert(sys.argv[1], Path(sys.argv[2]), sys.stdin.buffer.read(), Path.cwd())
    sys.stdout.buffer.write(finished.stdout)
    sys.stderr.buffer.write(finished.stderr)
    sys.exit(finished.returncode)
