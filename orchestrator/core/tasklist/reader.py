"""Reads a list into a `TaskList`, which says what its tasks are and which of them may start."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from textwrap import dedent

from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import syntax
from orchestrator.core.tasklist.dependencies import resolve
from orchestrator.core.tasklist.markdown import Heading, MarkdownPage, scan
from orchestrator.core.tasklist.model import SkippedBox, State, Task, TaskKey
from orchestrator.core.tasklist.parallelism import ParallelTasks
from orchestrator.core.tasklist.tree import Item, build_tree

_VERBATIM = re.compile(rf"(`{{3,}}){syntax.VERBATIM}\n(.*)\n\1", re.S)


@lru_cache(4)
def read(text: str) -> "TaskList":
    """Parses a list, and raises InputError if it has no tasks or its dependencies are wrong."""
    page = scan(text)
    items = build_tree(page)
    if not any(item.state for item in items):
        hints = [f"Line {row + 1}: {message}" for row, message in sorted(page.warnings)[:1]]
        raise InputError(
            " ".join(["The list has no tasks.", *(hints or ['Write each as a line: "- [ ] what to do".'])])
        )
    return TaskList(page, items)


class TaskList:
    def __init__(self, page: MarkdownPage, items: list[Item]) -> None:
        self._page = page
        self._items = {(item.text, item.place): item for item in items}
        self._waits = resolve(page, items)
        self._marked = {item for item in items if syntax.is_parallel(item.text)}
        self._tasks = {item: self._task(item, item.state) for item in items if item.state and not item.children}
        self.tasks: tuple[Task, ...] = tuple(self._tasks.values())
        self.warnings: tuple[str, ...] = tuple(f"line {row + 1}: {text}" for row, text in sorted(set(page.warnings)))
        self.skipped: tuple[SkippedBox, ...] = tuple(
            SkippedBox(line=row + 1, text=syntax.one_line(page.lines[row].replace("\0", "")), why=why)
            for row, why in sorted(page.skipped.items())
        )

    @property
    def open(self) -> tuple[Task, ...]:
        return tuple(task for task in self.tasks if task.state == "open")

    def state_of(self, key: TaskKey) -> State | None:
        item = self._items.get((key.text, key.place))
        return item.state if item else None

    def has_text(self, text: str) -> bool:
        return (text, 0) in self._items

    def parent_details(self, key: TaskKey) -> tuple[str, ...]:
        """The details of each of a task's `parents`. A subtask has none of its own, and needs theirs."""
        return tuple(self._details(group) for item in self._find([key]) for group in item.lineage()[:-1])

    def select(self, patterns: Iterable[str]) -> set[TaskKey]:
        """The tasks that the user's patterns name, each by an id, a line number or a heading."""
        chosen: set[TaskKey] = set()
        for pattern in patterns:
            keys = {self._tasks[leaf].key for item in self._matching(pattern) for leaf in item.leaves()}
            if not keys:
                raise InputError(f'No task matches "{syntax.one_line(pattern)}". Give an id, a line or a heading.')
            chosen |= keys
        return chosen

    def ready(
        self,
        busy: Collection[TaskKey],
        parked: Collection[TaskKey],
        parallel: int,
        only: Collection[TaskKey] | None = None,
    ) -> list[Task]:
        """The open tasks that may start now. A key in `only` also stands for the subtasks that it was split into."""
        ahead = self._find(busy)
        left_out = ahead | self._find(parked)
        wanted = None if only is None else self._find(only)
        running = ParallelTasks(self._marked)
        for item in ahead:
            running.take(item)
        starting: list[Task] = []
        for item, task in self._tasks.items():
            if len(starting) >= parallel - len(busy):
                break
            if task.state != "open" or item in left_out or (wanted is not None and wanted.isdisjoint(item.lineage())):
                continue
            needs = self._waits.get(item, set())
            # Only a task whose turn is sure to come keeps its place; any other could hold up what it waits for.
            if needs <= ahead:
                if not needs and running.fits(item):
                    starting.append(task)
                running.take(item)
                ahead.add(item)
        return starting

    def blocked(self, parked: Collection[TaskKey]) -> list[Task]:
        """The open tasks that depend, directly or not, on a task that is stuck or in `parked`."""
        dependants: dict[Item, list[Item]] = {}
        for item, needs in self._waits.items():
            for need in needs:
                dependants.setdefault(need, []).append(item)
        causes = [*self._find(parked), *(item for item in self._tasks if item.state == "stuck")]
        reached: set[Item] = set()
        while causes:
            waiting = dependants.pop(causes.pop(), [])
            reached.update(waiting)
            causes.extend(waiting)
        return [task for item, task in self._tasks.items() if item in reached and task.state == "open"]

    def _find(self, keys: Iterable[TaskKey]) -> set[Item]:
        return {item for key in keys if (item := self._items.get((key.text, key.place)))}

    def _matching(self, pattern: str) -> list[Item]:
        wanted, items = syntax.one_line(pattern).casefold(), self._items.values()
        if by_id := [item for item in items if item.label and item.label.casefold() == wanted.removesuffix(".")]:
            return by_id
        if line := re.fullmatch(r"(?:line[: ]?)?(\d{1,9})", wanted):
            return [item for item in items if item.row + 1 == int(line[1])]
        wanted = wanted.lstrip("# ")
        # Whole words, or "Phase 1" would pick "Phase 10" and "Phase 1.5" too.
        words = rf"(?<![a-z0-9]){re.escape(wanted)}(?![a-z0-9]|\.\d)"
        for form in (rf"^{re.escape(wanted)}$", rf"^\W*{words}", words) if wanted else ():
            search = re.compile(form).search
            if found := [item for item in items if any(search(title.casefold()) for title in _titles(item))]:
                return found
        return []

    def _task(self, item: Item, state: State) -> Task:
        return Task(
            key=TaskKey(text=item.text, place=item.place),
            line=item.row + 1,
            state=state,
            details=self._details(item),
            headings=_headings(item.lineage()[0].heading),
            parents=tuple(group.text for group in item.lineage()[:-1]),
            label=item.label,
            parallel=item in self._marked,
            depends_on=tuple(sorted(need.row + 1 for need in self._waits.get(item, ()))),
        )

    def _details(self, item: Item) -> str:
        if not item.detail_rows:
            return ""
        lines = [self._page.lines[row] for row in item.detail_rows]
        if not item.is_heading and (quotes := self._page.lines[item.row].count(">", 0, item.boxes[0].column)):
            lines = [re.sub(rf"^(?:\s*>){{1,{quotes}}}", "", line) for line in lines]
        details = dedent("\n".join(lines)).strip("\n").rstrip()
        verbatim = _VERBATIM.fullmatch(details)
        return verbatim[2] if verbatim else details


def _headings(heading: Heading | None) -> tuple[str, ...]:
    return (*_headings(heading.parent), heading.text) if heading else ()


def _titles(item: Item) -> tuple[str, ...]:
    return (*_headings(item.heading), item.text) if item.is_heading else _headings(item.heading)
