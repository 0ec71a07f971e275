"""Which new files are the output of a build, even where git does not ignore them."""

from collections.abc import Collection
from pathlib import Path

from orchestrator.core.litter import ANYWHERE

_FOLDERS = ("build", "dist", "target", "coverage", "htmlcov")
_MANIFESTS = ("package.json", "pyproject.toml", "Cargo.toml", "pom.xml")
_PROGRAMS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")


def is_litter(root: Path, path: str, known: Collection[str]) -> bool:
    if ANYWHERE.match_file(path):
        return True
    parts = path.split("/")
    for at in (at for at, part in enumerate(parts[:-1]) if part in _FOLDERS):
        above = "".join(f"{part}/" for part in parts[:at])
        beside_a_manifest = not above or any(above + name in known for name in _MANIFESTS)
        if beside_a_manifest and not any(each.startswith(f"{above}{parts[at]}/") for each in known):
            return True
    file = root / path
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as opened:
        return opened.read(4) in _PROGRAMS
