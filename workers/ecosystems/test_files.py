"""Which test lives in which file, and what its source is."""

import ast
import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from itertools import pairwise

from orchestrator.core.evidence import stem
from workers.ecosystems.manifests import is_manifest

_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|java|kt|rb|sh|c|cc|cpp|cs|php|swift|exs?)$")
_DECLARES_TESTS = re.compile(
    r"def test|\b(test|it)(\.\w+)*(\s*\(|(?<=each)`)|func Test|#\[(\w+::)?test"
    r"|@(Parameterized)?Test|^\s*(it|test) ['\"]|function test|\[(Fact|Test)|\bTEST(_F|_CASE)?\(",
    re.MULTILINE,
)
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|tests?\.\w+)$|[._-](tests?|spec)\.|Tests?\.\w+$")
_PROSE = re.compile(r"(?i)\.(md|rst|txt|adoc)$|(^|/)(licen[cs]e|changelog|changes|authors|readme|notice)$")


def is_source(path: str) -> bool:
    return _SOURCE.search(path) is not None


def is_prose(path: str) -> bool:
    return _PROSE.search(path) is not None and not is_manifest(path) and not path.endswith("CMakeLists.txt")


def looks_like_a_test(path: str) -> bool:
    return _TEST_FILE.search(path) is not None


def holds_tests(path: str, text: str) -> bool:
    return is_source(path) and not path.endswith("conftest.py") and _DECLARES_TESTS.search(text) is not None


@lru_cache(4096)
def dotted(name: str) -> str:
    """`tests/test_a.py::TestB::test_c` and `tests.test_a.TestB::test_c` come to the same."""
    return re.sub(r"/|::", ".", re.sub(r"\.py(?=::|$)", "", name.strip().removeprefix("./")))


def names(declared: str, id: str) -> bool:
    """Whether a test, class or file, as a person or model would write it, covers the test `id`."""
    wanted = f".{dotted(declared)}."
    if wanted.split(".")[-2] not in id:
        return False
    return wanted in f".{dotted(stem(id))}." or f".{dotted(id)}.".endswith(wanted)


def tests_in(path: str, text: str, ids: Iterable[str]) -> list[str]:
    """By the file's name where the runner puts that in an id, and otherwise by the test's name."""
    ids = list(ids)
    parts, name = dotted(path).split("."), path.rpartition("/")[2].partition(".")[0]
    # A suite may have 100,000 ids, and most of a file's differ only in their parameters.
    likely = {id: stem(id) for id in ids if name in id}
    places = {each: f"{dotted(each)}." for each in set(likely.values())}
    # A runner may count from a folder below the repository's root.
    for start in range(len(parts) if path.endswith(".py") else 1):
        prefix = ".".join(parts[start:]) + "."
        if found := [id for id, each in likely.items() if places[each].startswith(prefix)]:
            return found
    return [] if path.endswith(".py") else [id for id in ids if own_name(id) in text]


def own_name(id: str) -> str:
    return stem(id).replace(" > ", "::").rpartition("::")[2].partition("/")[0] or id


def sources(path: str, text: str, ids: Collection[str]) -> dict[str, str]:
    """The source of each of a file's tests, less those that `text` does not define."""
    if path.endswith(".py"):
        functions = _functions(text)
        by_stem = {each: _function_of(each, functions) for each in set(map(stem, ids))}
        return {id: source for id in ids if (source := by_stem[stem(id)]) is not None}
    named = {id: own_name(id) for id in ids}
    starts = {name: at for name in set(named.values()) if name in text and (at := _find(name, text)) >= 0}
    ends = dict(pairwise(sorted({*starts.values(), len(text)})))
    by_name = {name: "".join(text[at : ends[at]].rpartition("\n")[0].split()) for name, at in starts.items()}
    return {id: by_name[name] for id, name in named.items() if name in by_name}


def _function_of(test: str, functions: Mapping[str, str]) -> str | None:
    parts = dotted(test).split(".")
    return next((functions[name] for n in range(len(parts)) if (name := ".".join(parts[n:])) in functions), None)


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
