"""Which new files are the output of a build, even where git does not ignore them. A folder's name alone never tells."""

import re
from collections.abc import Collection
from pathlib import Path

from pathspec import GitIgnoreSpec

from orchestrator.core.build_output import ANYWHERE
from workers.ecosystems.toolchains import BUILD_OUTPUT, OUTPUT_MARKS

_OUTPUT = GitIgnoreSpec.from_lines(BUILD_OUTPUT)
_MARKS = ("CMakeCache.txt", *OUTPUT_MARKS)
_FOLDERS = ("build", "dist", "target", "coverage", "htmlcov")
_COMPILED_SCRIPT = re.compile(r"\.([cm]?js|d\.[cm]?ts|map)$")
_PROGRAMS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")


def why_left_out(root: Path, path: str, known: Collection[str]) -> str | None:
    if path.endswith("/"):
        return "it is a git repository of its own"
    if ANYWHERE.match_file(path) or _lies_in_output(root, path, known):
        return "it is build output"
    file = root / path
    if file.is_symlink() or not file.is_file():
        return None
    with file.open("rb") as opened:
        return "it is a compiled program" if opened.read(4) in _PROGRAMS else None


def _lies_in_output(root: Path, path: str, known: Collection[str]) -> bool:
    parts = path.split("/")
    for at in (at for at, part in enumerate(parts[:-1]) if part in _FOLDERS):
        folder = root.joinpath(*parts[: at + 1])
        is_marked = _OUTPUT.match_file(path) or any((folder / mark).exists() for mark in _MARKS)
        if is_marked or (_COMPILED_SCRIPT.search(path) and _is_built_by_a_script(folder)):
            prefix = "/".join(parts[: at + 1]) + "/"
            return not any(each.startswith(prefix) for each in known)
    return _OUTPUT.match_file(path)


def _is_built_by_a_script(folder: Path) -> bool:
    files = (folder.parent / name for name in ("package.json", "tsconfig.json"))
    text = "".join(file.read_text(errors="replace") for file in files if file.is_file() and not file.is_symlink())
    names_it = re.search(rf"""(?i)(out[-_]?(dir|file)"?[:= ]+|"(main|module|types)": *)"?(\./)?{folder.name}\b""", text)
    return bool(names_it) or (folder.name == "dist" and '"build"' in text)
