"""Which test lives in which file, and what its source is."""

import ast
import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from orchestrator.core.evidence import stem

_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|java|kt|rb|sh|c|cc|cpp|cs|php|swift|exs?)$")
_DECLARES_TESTS = re.compile(r"def test|\b(test|it)(\.\w+)*\s*\(|func Test|#\[(\w+::)?test|@Test")


def is_source(path: str) -> bool:
    return _SOURCE.search(path) is not None


def holds_tests(path: str, text: str) -> bool:
    return is_source(path) and not path.endswith("conftest.py") and _DECLARES_TESTS.search(text) is not None


def dotted(name: str) -> str:
    """`tests/test_a.py::TestB::test_c` and `tests.test_a.TestB::test_c` come to the same."""
    return re.sub(r"/|::", ".", re.sub(r"\.py(?=::|$)", "", name.strip().removeprefix("./")))


def names(declared: str, id: str) -> bool:
    """Whether a test, class or file, as a person or model would write it, covers the test `id`."""
    wanted = f".{dotted(declared)}."
    return wanted in f".{dotted(stem(id))}." or f".{dotted(id)}.".endswith(wanted)


def tests_in(path: str, text: str, ids: Iterable[str]) -> list[str]:
    """By the file's name where the runner puts that in an id, and otherwise by the test's name."""
    ids = list(ids)
    parts = dotted(path).split(".")
    # A runner may count from a folder below the repository's root.
    for start in range(len(parts) if path.endswith(".py") else 1):
        prefix = ".".join(parts[start:]) + "."
        if found := [id for id in ids if parts[-1] in id and f"{dotted(stem(id))}.".startswith(prefix)]:
            return found
    return [] if path.endswith(".py") else [id for id in ids if own_name(id) in text]


def own_name(id: str) -> str:
    return re.split(r"::| > ", stem(id))[-1].partition("/")[0] or id


def source_of(id: str, path: str, text: str, neighbours: Collection[str]) -> str | None:
    """The source of one test, or None if the file does not define it."""
    if path.endswith(".py"):
        functions = _functions(text)
        parts = dotted(stem(id)).split(".")
        return next((functions[name] for n in range(len(parts)) if (name := ".".join(parts[n:])) in functions), None)
    start = _find(own_name(id), text)
    if start < 0:
        return None
    starts = (_find(own_name(other), text) for other in neighbours)
    end = min((at for at in starts if at > start), default=len(text))
    return "".join(text[start:end].rpartition("\n")[0].split())


def _find(name: str, text: str) -> int:
    # A whole title comes first, as "adds" is also the start of "adds up".
    word = re.escape(name)
    found = re.search(rf"(?<=['\"`]){word}['\"`]", text) or re.search(rf"(?<!\w){word}(?!\w)", text)
    return found.start() if found else -1


@lru_cache(64)
def _functions(text: str) -> dict[str, str]:
    found: dict[str, str] = {}

    def visit(node: ast.AST, prefix: str) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
                found[prefix + child.name] = found.get(prefix + child.name, "") + ast.dump(child)
            elif not isinstance(child, ast.expr):
                visit(child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix)

    try:
        visit(ast.parse(text.removeprefix("\ufeff")), "")
    except (SyntaxError, ValueError, RecursionError):
        # The project's Python may be newer than ours.
        parts = re.split(r"(?m)^\s*(?:async )?def (\w+)", text)
        return {name: "".join(body.split()) for name, body in zip(parts[1::2], parts[2::2], strict=True)}
    return found
