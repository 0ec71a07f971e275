"""What a tests patch does to the tests of the base."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from orchestrator.core.evidence import Outcomes, stem
from workers.ecosystems.locating_tests import holds_tests, names, skipping, sources, tests_in
from workers.git.clone import Clone
from workers.proof.spared import spared_tests


@dataclass(frozen=True)
class TestChanges:
    paths: tuple[str, ...]
    modules: tuple[str, ...]
    """The changed files that hold tests now."""
    touched: tuple[str, ...]
    """The files that lost or changed a line of the base."""
    edited: tuple[str, ...]
    deleted: tuple[str, ...]
    neighbours: frozenset[str]
    """The base's tests in files that were touched."""
    shared_data: bool
    tables: Collection[str] = ()
    """The base's tests with parameters, in the Python files that were changed."""
    may_skip: tuple[str, ...] = ()
    """The own names of the tests in the changed files whose source says that they may be skipped."""
    spared: tuple[str, ...] = ()
    """The base's tests in the changed files that a run of the task's own tests leaves out."""

    def may_affect(self, id: str) -> bool:
        return self.shared_data or id in self.neighbours


def test_changes(clone: Clone, base: str, tree: str, baseline: Outcomes) -> TestChanges:
    paths = clone.changed(base, tree)
    old, new = (
        {path: each.decode(errors="replace") for path, each in clone.readable(t, paths).items()} for t in (base, tree)
    )
    edited: list[str] = []
    deleted: list[str] = []
    residents: dict[str, list[str]] = {}
    unchanged: dict[str, list[str]] = {}
    touched = [path for path in old if not _only_grew(old[path], new.get(path))]
    for path, before in old.items():
        residents[path] = ids = tests_in(path, before, baseline) if holds_tests(path, before) else []
        was, now = sources(path, before, ids), sources(path, new.get(path, ""), ids)
        deleted += [id for id in was if id not in now]
        edited += [id for id in was if id in now and not _same(path, was[id], now[id])]
        unchanged[path] = [id for id in was if id in now and _same(path, was[id], now[id])]
    shared_data = any(not holds_tests(path, old[path]) for path in touched)
    return TestChanges(
        paths=tuple(paths),
        modules=tuple(path for path, text in new.items() if holds_tests(path, text)),
        touched=tuple(touched),
        edited=tuple(edited),
        deleted=tuple(deleted),
        neighbours=frozenset(id for path in touched for id in residents[path]),
        shared_data=shared_data,
        tables=dict.fromkeys(id for path in old if path.endswith(".py") for id in residents[path] if stem(id) != id),
        may_skip=tuple(name for path, text in new.items() if holds_tests(path, text) for name in skipping(path, text)),
        spared=() if shared_data else spared_tests(old, new, unchanged, edited, baseline),
    )


def declared_tests(declared: Iterable[str], baseline: Outcomes) -> tuple[str, ...]:
    return tuple(dict.fromkeys(id for name in declared for id in baseline if names(name, id)))


def _same(path: str, was: str, now: str) -> bool:
    # Outside Python a test's source runs to the next known test, so it also takes in any new test that follows it.
    return was == now if path.endswith(".py") else now.startswith(was)


def _only_grew(old: str, new: str | None) -> bool:
    remaining = iter(() if new is None else new.splitlines())
    return new is not None and all(line in remaining for line in old.splitlines())
