"""The past commits that `doctor --replay` takes, and the run that tries each. It calls no model and lands nothing."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pathspec import GitIgnoreSpec

from orchestrator.checkout.checkout import Checkout
from orchestrator.core.manual_fixes import ManualFix, as_input
from orchestrator.core.tasklist import one_line_list, read
from orchestrator.core.text import one_line
from orchestrator.runs.doctor import baseline_request
from orchestrator.runs.request import RunRequest
from orchestrator.workflows import built_in

LOOK_BACK = 5000
Kind = Literal["change", "formatting", "dependencies"]
_NOT_CODE = GitIgnoreSpec.from_lines(
    [".*", "/doc/", "/docs/", "*.md", "*.rst", "*.txt", "*.toml", "*.cfg", "*.ini", "*.lock", "package*.json"]
)
_LISTS_DEPENDENCIES = GitIgnoreSpec.from_lines(
    [
        *("*.lock", "*-lock.*", "package.json", "pyproject.toml", "setup.py", "setup.cfg", "*requirements*", "Pipfile"),
        *("go.mod", "go.sum", "Cargo.toml", "pom.xml", "*.gradle", "*.gradle.kts"),
    ]
)
_UPGRADES = re.compile(r"(?i)\b(bump|upgrad\w+)\b|\(deps(-dev)?\)|\bupdat\w+ (\w+ )?(dep(endencie)?s|packages)\b")
_IMPORT = re.compile(r"""\s*($|import\b|from \S+ import\b|use \S+::)|.*\b(from |require\()["']""")
_TOKEN = re.compile(r"""(?s)//[^\n]*|/\*.*?\*/|(["'`])((?:\\.|(?!\1)[^\\])*)\1|\w+|\S""")
_TRIVIAL_BRACKETS = re.compile(r"\(\0(\w+)\0\)(?=\0=\0>)")


@dataclass(frozen=True)
class PastCommit:
    """A commit that changed both code and tests. Only the kind `change` is expected to have a failing test first."""

    fix: ManualFix
    subject: str
    kind: Kind


def past_commits(checkout: Checkout, test_paths: Sequence[str]) -> Iterator[PastCommit]:
    """Those of the checkout's branch, newest first."""
    is_test = GitIgnoreSpec.from_lines(test_paths).match_file
    log = checkout.text("log", f"-{LOOK_BACK}", "--no-merges", "--no-show-signature", "--format=%H%x00%P%x00%s")
    for commit, parent, subject in (line.split("\0") for line in log.split("\n")):
        paths = checkout.paths("diff-tree", "-r", "--name-only", "-z", parent, commit) if parent else []
        tests = [path for path in paths if is_test(path)]
        code = [path for path in paths if not is_test(path) and not _NOT_CODE.match_file(path)]
        if tests and code:
            # Its author has declared what a test-maker and a planner would have to.
            fix = ManualFix(commit=commit, base=parent, removed=tuple(tests), configures=("*",))
            if _asks_nothing_new(checkout, fix, tests):
                fix = fix.but(kind="refactor")
            words = one_line(subject.encode(errors="replace").decode(), 70)
            yield PastCommit(fix, words, _kind(checkout, fix, subject, paths, code))


def replay_request(checkout: Checkout, past: PastCommit) -> RunRequest:
    """A run that starts on the commit's parent, as one would have at the time, and takes it through red and green."""
    request, settings = baseline_request(checkout), checkout.settings()
    # The mutation check only informs a reviewer, and there is none.
    settings = settings.but(tests=settings.tests.but(bite_seconds=0))
    options = request.orders.but(workflow=built_in("replay"), settings=settings, base=past.fix.base, hooks={})
    text = one_line_list(f"Commit {past.fix.commit[:10]} {past.subject}")
    title = read(text).tasks[0].text
    return replace(request, title=title, orders=options, text=text, input=as_input({title: past.fix}))


def same_but_for_layout(path: str, old: bytes, new: bytes) -> bool:
    """Whether two versions of a file differ only in what a formatter changes, and in comments."""
    return _unformatted(path, old) == _unformatted(path, new)


def _asks_nothing_new(checkout: Checkout, fix: ManualFix, tests: Sequence[str]) -> bool:
    """Whether the tests only follow code that has moved or gone, or are laid out anew, as in a refactoring."""

    def adds_nothing(path: str) -> bool:
        old, new = (checkout.attempt("cat-file", "blob", f"{each}:{path}").stdout for each in (fix.base, fix.commit))
        kept = iter(_less_imports(old))
        return all(line in kept for line in _less_imports(new)) or same_but_for_layout(path, old, new)

    return all(map(adds_nothing, tests))


def _less_imports(source: bytes) -> list[str]:
    return [line for line in source.decode(errors="replace").splitlines() if not _IMPORT.match(line)]


def _kind(checkout: Checkout, fix: ManualFix, subject: str, paths: Sequence[str], code: Sequence[str]) -> Kind:
    def is_reformatted(path: str) -> bool:
        old, new = (checkout.attempt("cat-file", "blob", f"{each}:{path}") for each in (fix.base, fix.commit))
        return not (old.returncode or new.returncode) and same_but_for_layout(path, old.stdout, new.stdout)

    code = [path for path in code if not _LISTS_DEPENDENCIES.match_file(path)]
    has_manifests = any(map(_LISTS_DEPENDENCIES.match_file, paths))
    if has_manifests and (not code or _UPGRADES.search(subject)):
        return "dependencies"
    return "formatting" if all(map(is_reformatted, code)) else "change"


def _unformatted(path: str, source: bytes) -> object:
    if path.endswith((".py", ".pyi")):
        try:
            with warnings.catch_warnings(action="ignore"):
                return _python(ast.parse(source))
        except (SyntaxError, ValueError, RecursionError):
            return source
    tokens = (each for each in _TOKEN.finditer(source.decode(errors="replace")) if each[0][:2] not in ("//", "/*"))
    words = "\0".join(f'"{each[2]}"' if each[1] else each[0] for each in tokens if each[0] != ";")
    return re.sub(r",\0(?=[])}])", "", _TRIVIAL_BRACKETS.sub(r"\1", words))


def _python(tree: ast.Module) -> object:
    """The module less its docstrings, with its imports in no order."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
        elif isinstance(node, ast.Constant):
            node.kind = None
    imports = [each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom)]
    names = {(getattr(each, "module", ""), ast.dump(name)) for each in imports for name in each.names}
    return names, [ast.dump(each) for each in tree.body if each not in imports]
