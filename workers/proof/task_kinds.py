"""Whether a kind of task that needs no failing test fits the files that the change touches."""

import posixpath
import re

from orchestrator.core.evidence import MADE_BY_GIT
from orchestrator.core.text import some
from workers.ecosystems.languages import ECOSYSTEMS
from workers.ecosystems.locating_tests import code_of, functions, is_prose, is_source
from workers.ecosystems.manifests import is_manifest
from workers.git.clone import Clone
from workers.proof.assets import adds_code, is_asset

OF_THE_DOCS = re.compile(r"(?i)^(docs?|man|website)/|(^|/)mkdocs\.ya?ml$|\.(png|jpe?g|gif|svg|webp|pdf|mdx|1)$")
_CONFIGURES = re.compile(
    r"(^|/)(setup|conf|config|settings|noxfile|manage|wsgi|asgi|gulpfile|Gruntfile)\.\w+$|\.(config|conf)\.\w+$"
    r"|(^|/)(\.[^/]+|settings/[^/]+|build\.rs)$|^\.[^/]+/|\.sh$"
)
_OTHER_CODE = re.compile(r"\.(pyx|h|hpp|vue|svelte|scala|sql|lua|pl|dart|zig|hs|clj|erl|m|r|jl)$", re.IGNORECASE)
_BUILD_FILE = re.compile(r"(^|/)(setup|conf|noxfile)\.py$|^\.[^/]+/")
_VERSION = re.compile(rb"""(?i)(version_*\W*=\s*["']v?)\d[\w.+-]*""")


def misfit(clone: Clone, kind: str, base: str, without: str, tree: str) -> str | None:
    """Why the kind does not fit, or None. The change is from `without`, the base with the task's tests, to `tree`."""
    # No planner can name these kinds. They are greenloop's own, for work that has landed before.
    if kind in MADE_BY_GIT:
        return None
    paths = clone.changed(without, tree)
    old, new = clone.read(without, paths), clone.read(tree, paths)
    sources = [path for path in paths if _is_code(path) or (old.get(path) or new.get(path, b"")).startswith(b"#!")]

    def only_configures(path: str) -> bool:
        """Whether the file is configuration. A settings module is, until one of its functions changes."""
        before, after = (functions(each.get(path, b"").decode(errors="replace")) for each in (old, new))
        return _configures(path) and (not path.endswith(".py") or bool(_BUILD_FILE.search(path)) or before == after)

    def behaviour(path: str, content: bytes) -> str | bytes:
        return code_of(path, _VERSION.sub(rb"\1", content) if kind == "config" else content)

    code = [path for path in sources if behaviour(path, old.get(path, b"")) != behaviour(path, new.get(path, b""))]
    if kind == "docs":
        others = [path for path in paths if path not in sources and not is_prose(path)]
        in_docs = [path for path in (*code, *others) if OF_THE_DOCS.search(path)]
        wrong = [
            path for path in (*code, *others) if path not in in_docs or (path in code and not only_configures(path))
        ]
    elif kind == "assets":
        modes = {path: entry[0] for path, entry in clone.files(tree).items()}
        wrong = [
            path
            for path in paths
            if not is_asset(path, old.get(path), new.get(path))
            or (path in modes and modes[path] not in ("100644", clone.files(without).get(path, "?")[0]))
        ]
    elif kind == "refactor":
        # Code that nothing has been changed to use is no rearrangement of what was there.
        wrong = code if not any(path in old for path in code) else []
    else:
        scaffolded = _new_projects(clone, base, paths) if kind == "config" else ()
        pages = [path for path in paths if adds_code(path, old.get(path, b""), new.get(path, b""))]
        wrong = [path for path in code if not only_configures(path)] + [path for path in pages if path not in code]
        wrong = [path for path in wrong if not path.startswith(scaffolded)]
    if not wrong:
        return None
    return f"The task is of the kind `{kind}`, which needs no failing test, and that does not cover: {some(wrong)}."


def _is_code(path: str) -> bool:
    return is_source(path) or _OTHER_CODE.search(path) is not None


def _configures(path: str) -> bool:
    return is_manifest(path) or _CONFIGURES.search(path) is not None


def _new_projects(clone: Clone, base: str, changed: list[str]) -> tuple[str, ...]:
    """The folders that may be filled with scaffolding: the root while there is no code at all, and otherwise each
    that gets its first manifest, holds no code, and lies in no folder of code."""
    known = clone.files(base)
    sources = [path for path in known if _is_code(path) and not _configures(path)]

    def has_code(paths: list[str]) -> bool:
        return any(code_of(path, clone.read(base, [path]).get(path, b"")) for path in paths)

    if not has_code(sources):
        return ("",)
    names = {name for each in ECOSYSTEMS for name in each.project_files}
    projects = {_folder(path) for path in known if posixpath.basename(path) in names}
    new = {_folder(path) for path in changed if posixpath.basename(path) in names} - projects - {""}
    return tuple(
        folder
        for folder in new
        if not has_code([path for path in sources if path.startswith(folder)])
        and not any(_folder(path) and folder.startswith(_folder(path)) for path in sources)
    )


def _folder(path: str) -> str:
    return path.removesuffix(posixpath.basename(path))
