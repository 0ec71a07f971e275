"""Works out what the programs on PATH need to read, without opening the folders around them."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from workers.sandbox.credentials import holds_credential
from workers.sandbox.filesystem import SYSTEM, given_folders
from workers.sandbox.needs import Needs, text_of
from workers.sandbox.paths import exists, links_along, personal_folders, real, within
from workers.sandbox.policy import Policy

# The variable that names each version manager's root, and where in the home folder that is by default.
ROOTS = {
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "NODENV_ROOT": ".nodenv",
    "GOENV_ROOT": ".goenv",
    "ASDF_DIR": ".asdf",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "VOLTA_HOME": ".volta",
}
INSTALLATIONS = ("JAVA_HOME", "GOROOT", "CONDA_PREFIX")
VERSIONS = re.compile(r"(PYENV|RBENV|NODENV|GOENV|ASDF_\w+|MISE_\w+)_VERSION|RUSTUP_TOOLCHAIN|GOTOOLCHAIN")
VERSION_FILES = (".tool-versions", ".config/mise/config.toml")
PROGRAM_FOLDERS = ("bin", "sbin", "condabin", "shims")
INSTALLATION_MARKS = ("lib", "libexec", "versions", "installs", "conda-meta", "pkg/tool")


def find_toolchains(policy: Policy, machine: Mapping[str, str]) -> Needs:
    hidden = [real(path) for path in policy.hide]
    given = given_folders(policy)
    # A relative entry would mean the workspace.
    inherited = [Path(entry) for entry in machine.get("PATH", os.defpath).split(os.pathsep) if entry.startswith("/")]
    usable: list[Path] = []
    found: list[Path] = []
    environments: list[Path] = []
    for folder in dict.fromkeys([*(path.absolute() for path in policy.path), *inherited]):
        place = real(folder)
        # A model may have made the links in the given folders, so those open nothing.
        redirected = any(within(link, given) for link in links_along(folder))
        if exists(folder.parent / "pyvenv.cfg") and (within(real(folder.parent), given) or not redirected):
            environments += [folder.parent, *_base_interpreter(folder.parent)]
        elif not redirected and not within(place, given):
            if within(place, hidden):
                continue
            found += [folder, *_installation(folder), *_linked_from(folder)]
        usable.append(folder)

    needs = _version_managers(usable, machine)
    outside = [path for path in dict.fromkeys(found + needs.read) if not within(real(path), hidden)]
    too_wide = _too_wide()
    needs.read = [path for path in outside + environments if real(path) not in too_wide]
    needs.env["PATH"] = os.pathsep.join(map(str, usable))
    return needs


def own_python() -> tuple[Path, list[Path]]:
    """The interpreter that greenloop runs on, outside its virtual environment, and the folders that it needs."""
    program = real(Path(getattr(sys, "_base_executable", sys.executable)))
    return program, [Path(sys.base_prefix, name) for name in dict.fromkeys(["lib", sys.platlibdir])]


def _too_wide() -> set[Path]:
    shared = [*personal_folders(), real(Path(tempfile.gettempdir())), Path("/var"), Path("/run")]
    return {folder for path in shared for folder in (path, *path.parents)}


def _version_managers(path: list[Path], machine: Mapping[str, str]) -> Needs:
    """What the version managers in use need. HOME moves in a sandbox, so each is told where its root is."""
    home = Path.home()
    roots = {name: Path(machine.get(name) or home / default) for name, default in ROOTS.items()}
    roots = {name: root for name, root in roots.items() if any(within(folder, [root]) for folder in path)}
    roots |= {name: Path(machine[name]) for name in INSTALLATIONS if machine.get(name)}
    needs = Needs(env={name: value for name, value in machine.items() if VERSIONS.fullmatch(name)})
    if any(exists(folder / "rustup") for folder in path):
        roots["RUSTUP_HOME"] = Path(machine.get("RUSTUP_HOME") or home / ".rustup")
        # Cargo reads the configuration of every folder above the workspace, and fails on one that it may not open.
        if not holds_credential(text_of(configuration := home / ".cargo/config.toml")):
            needs.read.append(configuration)
    needs.read += roots.values()
    needs.env |= {name: str(root) for name, root in roots.items()}
    for name in VERSION_FILES:
        if (text := text_of(home / name)) and "[env" not in text and not holds_credential(text):
            needs.home_files[name] = text
    return needs


def _installation(folder: Path) -> list[Path]:
    """The rest of the installation that a folder of programs belongs to."""
    root = folder.parent
    if folder.name not in PROGRAM_FOLDERS or real(root) in _too_wide():
        return []
    if exists(root / "pyvenv.cfg"):
        return [root, *_base_interpreter(root)]
    marks = [root / mark for mark in INSTALLATION_MARKS if exists(root / mark)]
    if marks and exists(root / ".git") and not exists(root / "shims"):
        # Somebody's project, of which the programs need only the libraries.
        return [folder, *marks]
    return [root] if marks else []


def _base_interpreter(environment: Path) -> Iterator[Path]:
    """The Python installation behind a virtual environment. A model may have written that, so the target is checked."""
    link = environment / "bin/python"
    program = real(link)
    homes = re.findall(r"^home\s*=\s*(/.*?)\s*$", text_of(environment / "pyvenv.cfg"), re.MULTILINE)
    hops = [at.parent / target for at, target in links_along(link).items() if not real(at).is_dir()]
    for root in dict.fromkeys([program.parent.parent, *(Path(home).parent for home in homes)]):
        with suppress(OSError):
            libraries = [file.parent for file in root.glob("lib*/p*[0-9t]/os.py")]
            if libraries:
                yield from libraries if real(root) in _too_wide() else [root]
                if within(program, [real(root)]):
                    yield from (hop for hop in hops if real(hop) == program)


def _linked_from(folder: Path) -> list[Path]:
    try:
        return _link_targets(folder, folder.stat().st_mtime_ns, Path.home())
    except OSError:
        return []


@lru_cache(maxsize=256)
def _link_targets(folder: Path, _changed: int, home: Path) -> list[Path]:
    """What the links in a folder of programs lead to, as pipx, uv and npm make them."""
    targets: list[Path] = []
    with os.scandir(folder) as entries:
        links = [Path(entry.path) for entry in entries if entry.is_symlink()]
    place = real(folder)
    for link in links:
        program = real(link)
        if program.parent == place or (within(program, SYSTEM) and not within(program, [home])):
            continue
        if os.access(program, os.X_OK) and program.is_file():
            packages = [parent for parent in program.parents if parent.name == "node_modules"]
            targets += [link, *packages[-1:], *_installation(program.parent)]
    return list(dict.fromkeys(targets))
