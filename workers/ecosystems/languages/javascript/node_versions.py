"""The versions of Node.js that a project runs on."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import nodesemver

from workers.ecosystems.ecosystem import Project, pick

_MAJORS = range(10, 60)
_USUAL = 20
"""A project that runs on this and every later version is given no choice, and gets it if it must be given one."""
_LTS = dict(
    zip(("dubnium", "erbium", "fermium", "gallium", "hydrogen", "iron", "jod", "krypton"), _MAJORS[::2], strict=False)
)
_LOCKED = re.compile(r"""(?:"engines": \{[^{}]*?"node": "|engines: \{[^{}\n]*?\bnode: ['"]?)([^"'},]{1,100})""")


def use_node(project: Project, jobs: str) -> str:
    """The command that chooses a fitting Node, or nothing if any will do. `jobs` are the CI jobs that run its tests."""
    if pinned := _pinned(project):
        return f"use_node {pinned}"
    in_ci = [int(each) for line in re.findall(r"node(?:-version)?: *(.*)", jobs) for each in _majors_in(line)]
    locks = "".join(map(project.text, ("package-lock.json", "pnpm-lock.yaml")))
    wishes = [
        *map(_admitted, _in_package(project, "engines.node", "devEngines.runtime.version")),
        # A package for one system, or for a tool that is seldom run, may ask for less than the newest.
        _from(max((min(_admitted(each), default=0) for each in set(_LOCKED.findall(locks))), default=0)),
        _from(min(in_ci, default=0)),
    ]
    fitting = frozenset(_MAJORS)
    for each in wishes:
        fitting = (fitting & each) or fitting
    if fitting >= _from(_USUAL):
        return ""
    stable = [each for each in sorted(fitting) if each % 2 == 0] or sorted(fitting)
    first = next((each for each in stable if each >= _USUAL), stable[-1])
    open_from = next((each for each in _MAJORS if fitting >= _from(each)), _MAJORS.stop)
    words = (f"{each}{'+' * (each == open_from)}" for each in dict.fromkeys([first, *sorted(fitting)]))
    return " ".join(["use_node", *(each for each in words if int(each.rstrip("+")) <= max(open_from, first))])


def _pinned(project: Project) -> int | None:
    tools = re.findall(r"(?m)^node(?:js)? +(\S+)", project.text(".tool-versions"))
    for text in (project.text(".nvmrc"), project.text(".node-version"), *tools, *_in_package(project, "volta.node")):
        word = re.sub(r"#.*", "", text).strip().lower()
        if major := next(map(int, re.findall(r"\Av?(\d\d)\b", word)), _LTS.get(word.removeprefix("lts/"))):
            return major
    return None


def _in_package(project: Project, *keys: str) -> list[str]:
    with suppress(ValueError, RecursionError):
        return [each for each in pick(json.loads(project.text("package.json")), keys).values() if isinstance(each, str)]
    return []


def _majors_in(text: str) -> Iterable[str]:
    return re.findall(r"(?<![\d.])\d\d(?!\d)", text)


def _from(major: int) -> frozenset[int]:
    return frozenset(range(max(major, _MAJORS.start), _MAJORS.stop))


@lru_cache(1024)
def _admitted(versions: str) -> frozenset[int]:
    """The major versions of which a range of npm's admits any."""
    try:
        wanted = nodesemver.make_range(versions[:200], loose=True)  # type: ignore[no-untyped-call]
    except ValueError:
        return frozenset()
    named = [
        (int(major), f"{minor}.{patch or 0}") for major, minor, patch in re.findall(r"(\d+)\.(\d+)\.?(\d*)", versions)
    ]
    tried = [*((major, "999.0") for major in _MAJORS), *named]
    return frozenset(major for major, rest in tried if wanted.test(f"{major}.{rest}") and major in _MAJORS)
