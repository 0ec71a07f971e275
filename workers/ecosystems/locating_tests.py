"""Which test lives in which file, and what its source is."""

import ast
import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from itertools import pairwise
from pathlib import PurePosixPath

from orchestrator.core.evidence import stem
from workers.ecosystems.ecosystem import without_c_comments, without_hash_comments
from workers.ecosystems.languages import ECOSYSTEMS, ecosystem_of
from workers.ecosystems.manifests import is_manifest

_OF_NO_ECOSYSTEM = r"\.(rb|sh|bats|c|cc|cpp|cs|fs|php|swift|exs?|p[lm]|t|lua|scala|dart)$"
_SOURCE = re.compile("|".join([_OF_NO_ECOSYSTEM, *(each.source for each in ECOSYSTEMS)]))
_DECLARES_TESTS = (
    r"(?m)def test|\b(test|it)\s*[('\"]|function test|func test|\[<?(Fact|Theory|Test)|\b(RUN_)?TEST(_F|_CASE)?\("
    r"|^\s*(it|specify) (do|\{)|@test\b|^\s*use Test2?(::|;)"
)
"""The signs of a test in a language that has no ecosystem, and whose command the user gives."""
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|tests?\.\w+)$|[._-](tests?|spec)\.|Tests?\.\w+$|\.(t|bats)$")
_SCRIPT = re.compile(r"\S*(/\S+|[._-](test|spec))\.[cm]?[jt]sx?")
_PYTHON_SKIPS = re.compile(r"(attr|id)='(skip(if|If|Unless|Test)?|importorskip|xfail|expectedFailure)'")
_SKIPS = re.compile(
    r"""\b(?:it|test)\.(?:skip|todo|(?:skip|run)If\(.*?\))\(\s*["'`](.+?)["'`]\s*[,)]"""
    r"""|\b(?:it|test)\(\s*["'`](.+?)["'`],\s*\{\s*skip\b"""
    r"|func (Test\w+)\((?:.|\n(?!}))*?\bt\.Skip"
    r"|(?:#\[ignore|@Disabled|@Ignore|@Enabled)[^{}]*?(?:fn|void|fun) (\w+)"
)
_PROSE = re.compile(r"(?i)\.(md|rst|txt|adoc)$|(^|/)(licen[cs]e|changelog|changes|authors|readme|notice)$")


def is_source(path: str) -> bool:
    return _SOURCE.search(path) is not None


def is_prose(path: str) -> bool:
    return _PROSE.search(path) is not None and not is_manifest(path) and not path.endswith("CMakeLists.txt")


def looks_like_a_test(path: str) -> bool:
    return _TEST_FILE.search(path) is not None


def holds_tests(path: str, text: str) -> bool:
    declares = ecosystem.declares_tests if (ecosystem := ecosystem_of(path)) else _DECLARES_TESTS
    return is_source(path) and not path.endswith("conftest.py") and re.search(declares, text) is not None


def code_of(path: str, source: bytes) -> str | bytes:
    """A source file less its comments, docstrings and layout, which no test could be expected to notice."""
    if ecosystem := ecosystem_of(path):
        return ecosystem.code_of(source)
    uses_hashes = path.endswith((".rb", ".sh", ".bats", ".ex", ".exs", ".pl", ".pm", ".t")) or source.startswith(b"#!")
    return without_hash_comments(source) if uses_hashes else without_c_comments(source)


@lru_cache(4096)
def dotted(name: str) -> str:
    """A test's name in one spelling, so that `tests/test_a.py::test_c` equals `tests.test_a::test_c`."""
    return re.sub(r"/|::", ".", re.sub(r"\.py(?=::|$)", "", name.strip().removeprefix("./")))


def names(declared: str, id: str) -> bool:
    """Whether a test, class or file, as a person or model would write it, covers the test `id`."""
    wanted = f".{dotted(declared)}."
    if wanted.split(".")[-2] not in id:
        return False
    return wanted in f".{dotted(stem(id))}." or f".{dotted(id)}.".endswith(wanted)


def tests_in(path: str, text: str, ids: Iterable[str]) -> list[str]:
    """The ids of a file's tests: by the file's name where ids hold it, and otherwise by each test's name."""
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
    if path.endswith(".py"):
        return []
    # A runner may name the file that this one is compiled to.
    own, files = PurePosixPath(path).stem, {id: id.partition("::")[0] for id in ids if own_name(id) in text}
    return [id for id, file in files.items() if not _SCRIPT.fullmatch(file) or PurePosixPath(file).stem == own]


def own_name(id: str) -> str:
    return stem(id).replace(" > ", "::").rpartition("::")[2].partition("/")[0] or id


def sources(path: str, text: str, ids: Collection[str]) -> dict[str, str]:
    """The source of each of a file's tests, less those that `text` does not define."""
    if path.endswith(".py"):
        defined = functions(text)
        by_stem = {each: _function_of(each, defined) for each in set(map(stem, ids))}
        return {id: source for id in ids if (source := by_stem[stem(id)]) is not None}
    named = {id: own_name(id) for id in ids}
    starts = {name: at for name in set(named.values()) if name in text and (at := _find(name, text)) >= 0}
    ends = dict(pairwise(sorted({*starts.values(), len(text)})))
    by_name = {name: "".join(text[at : ends[at]].rpartition("\n")[0].split()) for name, at in starts.items()}
    return {id: by_name[name] for id, name in named.items() if name in by_name}


def skipping(path: str, text: str) -> list[str]:
    """The own names of a file's tests that are marked to be skipped, if only on a condition, or skip themselves."""
    if path.endswith(".py"):
        return [name.rpartition(".")[2] for name, code in functions(text).items() if _PYTHON_SKIPS.search(code)]
    return [found[found.lastindex or 0] for found in _SKIPS.finditer(text)]


def _function_of(test: str, defined: Mapping[str, str]) -> str | None:
    parts = dotted(test).split(".")
    return next((defined[name] for n in range(len(parts)) if (name := ".".join(parts[n:])) in defined), None)


def _find(name: str, text: str) -> int:
    # A whole title comes first, as "adds" is also the start of "adds up".
    word = re.escape(name)
    found = re.search(rf"(?<=['\"`]){word}['\"`]", text) or re.search(rf"(?<!\w){word}(?!\w)", text)
    return found.start() if found else -1


@lru_cache(64)
def functions(text: str) -> dict[str, str]:
    """The code of each function and method in a Python file, by its dotted name."""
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
