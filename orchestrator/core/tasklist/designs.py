"""Turns design documents into a task list that builds each component after those that it depends on."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import count
from pathlib import PurePosixPath
from posixpath import dirname

from markdown_it import MarkdownIt

from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import one_line_list

LONGEST_DESIGN = 200_000
MOST_DESIGNS = 200
_NEEDS = r"(?:(?:internal |component )?dependenc(?:y|ies)|depends(?: up)? ?on|requires)"
_HEADING = re.compile(rf"(?i)[\W\d]*{_NEEDS}\b")
_LABEL = re.compile(rf"(?i)[\W_]*{_NEEDS}[*_]*\s*(?::|(?<=on)\s|$)")
_OTHER_WAY = re.compile(
    r"(?i)\b((used|required|needed|called) by|dependents?|(does|must) not (depend|use)|no depend).*"
)


@dataclass(frozen=True)
class Design:
    path: str
    text: str
    title: str
    needs: str
    """The words under the design's heading or label for dependencies."""

    @property
    def names(self) -> set[str]:
        stem = re.sub(r"^\d+[-_.]|[-_. ](design|spec)$", "", PurePosixPath(self.path).stem, flags=re.IGNORECASE)
        title = re.sub(r"(?i)^(component|design)\W+|\W+(component|design|design document)$", "", self.title)
        parts = PurePosixPath(self.path).parts
        return {_words(stem), _words(title), _words(parts[-1]), _words("/".join(parts[-2:]))} - {""}


def check_design(path: str, text: str) -> None:
    if len(text) > LONGEST_DESIGN:
        raise InputError(f"The design {path} is longer than {LONGEST_DESIGN:,} characters. Divide it into components.")
    if not text.removeprefix("\ufeff").strip():
        raise InputError(f"The design {path} is empty. Describe the component's purpose, API and behaviour.")


def design_list(texts: Mapping[str, str]) -> str:
    """The task list for some designs, given by path. Each task's details are its design, word for word."""
    if len(texts) > MOST_DESIGNS:
        raise InputError(f"There are more than {MOST_DESIGNS} designs. Build them a folder at a time.")
    designs = {path: _read(path, text) for path, text in sorted(texts.items())}
    needs = {path: _needed(design, designs) for path, design in designs.items()}
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        cycle = " -> ".join(reversed(error.args[1]))
        raise InputError(f"The designs depend on each other in a cycle: {cycle}. Remove one dependency.") from None
    # An id comes from the path, so that adding a design renames no task.
    ids: dict[str, str] = {}
    for path in designs:
        candidates = (f"C-{number % 10**6:06}" for number in count(zlib.crc32(path.encode())))
        ids[path] = next(id for id in candidates if id not in ids.values())
    tasks = []
    for path in order:
        title = f"{ids[path]} Build {path}" if len(designs) > 1 else f"Build {path}"
        first, _, details = one_line_list(f"{title}\n{designs[path].text}").partition("\n")
        after = f"  Depends: {', '.join(ids[other] for other in needs[path])}\n" if needs[path] else ""
        tasks.append(f"{first}\n{after}{details}")
    return "".join(tasks)


def _read(path: str, text: str) -> Design:
    check_design(path, text)
    text = text.removeprefix("\ufeff")
    title, needs = "", []
    section, labelled = 0, False
    tokens = MarkdownIt("commonmark").parse(text)
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type in ("bullet_list_close", "ordered_list_close") and token.level == 0:
            labelled = False
        if token.type != "inline" or before is None:
            continue
        if before.type == "heading_open":
            level, title, labelled = int(before.tag[1]), title or token.content, False
            if _HEADING.match(token.content):
                section = level
                needs.append(token.content)
            elif level <= section or _OTHER_WAY.search(token.content):
                section = 0
            continue
        labelled &= before.level > 0
        for line in token.content.splitlines():
            label = _LABEL.match(line)
            if section or labelled or label:
                needs.append(_OTHER_WAY.sub("", line))
            # A label with nothing after it introduces the list that follows.
            labelled |= bool(label and not line[label.end() :].strip("*_ "))
    return Design(path, text, title, _words("\n".join(needs)))


def _needed(design: Design, designs: Mapping[str, Design]) -> list[str]:
    """The paths of the designs that this one needs. Longer names match first: "user store" is no mention of "user"."""
    words, found = f" {design.needs} ", set()
    named: dict[str, set[str]] = {}
    for path, each in designs.items():
        for name in each.names:
            named.setdefault(name, set()).add(path)
    for name in sorted(named, key=lambda name: (-len(name), name)):
        if f" {name} " in words:
            words = words.replace(f" {name} ", " | ")
            # Of several with one name, that in the design's own folder is meant.
            paths = named[name]
            found |= {path for path in paths if dirname(path) == dirname(design.path)} or paths
    return sorted(found - {design.path})


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", text).lower()))
