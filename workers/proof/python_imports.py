"""Which folders Python must import from first, so that tests get the workspace's code and not an installed copy."""

import json
import os
import posixpath
import re
import shlex
import sys
from collections.abc import Collection
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from orchestrator.core.errors import InputError
from orchestrator.core.settings import FILE
from workers.ecosystems.languages import python as language
from workers.files import remove
from workers.workspace.workspace import Workspace

_NOT_THE_PROJECT = re.compile(r"(^|/)(_?vendor(ed)?|third[-_]party|examples?|docs?|node_modules|\.\w+)/")
_VERSION_FILES = (".python-version", ".tool-versions", "mise.toml")
_INTERPRETER = re.compile(r"(?:^|[\s;&(])((?:[\w./-]*/)?)(python[\d.]*|pytest)(?=\s)")


def import_roots(workspace: Workspace) -> list[Path]:
    """The folders for PYTHONPATH. An environment of the project's own needs none but `Workspace.source_ahead`."""
    if workspace.slot.has_python(workspace.folder):
        return workspace.source_ahead()
    if (name := workspace.suite.name) not in workspace.import_roots:
        workspace.import_roots[name] = _ahead_of_the_machines(workspace)
    ahead = (workspace.root / folder for folder in workspace.import_roots[name])
    return list(dict.fromkeys([*ahead, *workspace.source_ahead()]))


def _ahead_of_the_machines(workspace: Workspace) -> list[str]:
    """The folders that hold packages which the machine's Python has installed too."""
    factory = workspace.factory
    own = filter(workspace.suite.holds, workspace.files)
    code = [path for path in own if path.endswith(".py") and not factory.guard.is_test(path)]
    homes = _top_level_names([path for path in code if not _NOT_THE_PROJECT.search(path)])
    if not homes:
        return []
    found, checkout = _probe(workspace, [*homes]), factory.clone.url.rstrip("/") + "/"
    if found is None:
        # There is no such Python, and so nothing is installed in it.
        return []
    roots = [homes[name] for name in found["installed"]]
    roots += [f"{path}/".removeprefix(checkout) for path in found["paths"] if f"{path}/".startswith(checkout)]
    for name, path in found["mapped"]:
        if f"{path}/".startswith(checkout) and posixpath.basename(path) != name:
            raise InputError(
                f"The tests would import {name} from your checkout, and not the code that is being tested. "
                f"Remove [tests] setup from {FILE}, or have it install the project."
            )
        if path.startswith(checkout):
            roots.append(posixpath.dirname(path.removeprefix(checkout)))
    return roots


def _probe(workspace: Workspace, names: list[str]) -> Any:
    """What the machine's Python says of these names. It is asked again only once something has been installed."""
    tests, out = workspace.suite.tests, workspace.slot.out / "imports"
    given = json.dumps({"names": sorted(names), "packages": _package_names(workspace), "root": f"{workspace.root}/"})
    called = _INTERPRETER.search(tests.command or "")
    python = called[1] + called[2].replace("pytest", "python3") if called else "python3"
    versions = [entry for path, entry in workspace.files.items() if path.endswith(_VERSION_FILES)]
    memory = _memory(repr((python, given, versions, workspace.folder, tests.env, workspace.factory.settings.sandbox)))
    if memory and memory["stamps"] == _stamps(memory["found"]):
        return memory["found"]
    remove(out)
    out.mkdir(parents=True)
    (out / "find.py").write_bytes(files(language).joinpath("find_imports.py").read_bytes())
    (out / "given.json").write_text(given)
    finished = workspace.run(shlex.join([python, "-E", str(out / "find.py"), str(out / "given.json")]), 60)
    if finished.status:
        return None
    found = json.loads(finished.output.rstrip().rpartition("\n")[2])
    memory.update(found=found, stamps=_stamps(found))
    return found


@lru_cache(256)
def _memory(question: str) -> dict[str, Any]:
    return {}


def _stamps(found: Any) -> list[float]:
    """When each folder last changed in which Python is looked for, or in which it looks for packages."""
    folders = map(Path, (*os.get_exec_path(), *found["folders"]))
    return [folder.stat().st_mtime_ns if os.access(folder, os.F_OK) else 0 for folder in folders]


def _top_level_names(paths: Collection[str]) -> dict[str, str]:
    """Each name that could be imported from a folder that is no package, with the shallowest such folder."""
    packages = {posixpath.dirname(path) for path in paths if path.endswith("/__init__.py")}
    homes: dict[str, str] = {}
    for path in sorted(paths, key=lambda path: (posixpath.dirname(path) not in packages, path.count("/"))):
        parts = path.removesuffix(".py").split("/")
        for at, name in enumerate(parts):
            if (folder := "/".join(parts[:at])) in packages:
                break
            # A folder named as the package that it holds is not that package.
            is_shell = "/".join([*parts[: at + 1], name]) in packages and "/".join(parts[: at + 1]) not in packages
            if name.isidentifier() and name not in sys.stdlib_module_names and not is_shell:
                homes.setdefault(name, folder)
    return homes


def _package_names(workspace: Workspace) -> list[str]:
    manifests = [path for path in workspace.files if re.search(r"(^|/)(pyproject\.toml|setup\.(py|cfg))$", path)]
    text = b"\n".join(workspace.slot.contents(manifests).values()).decode(errors="replace")
    return [re.sub(r"[-_.]+", "-", name).lower() for name in re.findall(r"""\bname\s*=\s*["']?([\w.-]+)""", text)]
