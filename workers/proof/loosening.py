"""Whether a change loosens a gate: a coverage floor, a lint rule, a script that tests or checks.

A gate that the change brings in cannot be loosened by it. In one that exists, each difference is harmless, plainly
looser, or unclear. What is unclear counts as looser in a gate of the user's own, and is left to the reviewer in one
that only an earlier task has set up.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from orchestrator.core.text import one_line
from workers.proof.gate_settings import PRESENT, SCRIPT, TEXT, Gate, Key, command_line, gates_in

Files = Mapping[str, bytes]

_RUNNERS = ("pytest", "jest", "vitest", "mocha", "ava")
_NEUTRAL = re.compile(
    r"(^| )(markers|pythonpath|minversion|asyncio.*|log.(cli|level|format|file).*|(target|python).version|cache.*"
    r"|(test)?environment.*|globals|env|reporters?|cov.report|show.*|verbose|[qv]+|r[a-z]|tb|colors?|durations|alias"
    r"|resolve|server|proxy|modulenamemapper|ecmaversion|sourcetype|passwithnotests|watch.*|noemit.*)( |$)"
)
_FLOOR = re.compile(r"(fail.under|(^| )(lines|branches|functions|statements))$")
_CEILING = re.compile(r"(^| )max\S*$|(length|width|complexity)$")
_EXEMPTS = re.compile(
    r"(?<!unused.)ignor|exclude|omit|skip|disable|(?<![a-z])allow|deselect|no.cov|exit.zero|quiet|no.error|suppress"
    r"|if.present|carries on|(^| )(nocheck|help|version|fix|write|collect.only|co)$"
)
_EXTENDS = re.compile(r"(select|extends|enable|plugins|\(runs\))$")
_SCOPE = re.compile(r"(^| )(files|include|source\S*|packages|cov|collectcoveragefrom)$")
_STRICT = re.compile(r"strict|disallow|(^| )(warn|check|forbid)|error|cov|branch|compileroptions no")
_OUTPUT = re.compile(
    r"[*/.]*(dist|build|coverage|htmlcov|node_modules|venv|\w+_cache|\S*[.-]lock(\.json|\.yaml)?)[/*]*"
)
_OF_TESTS = re.compile(r"(\b|_)(tests?|spec)(\b|_)")
_SEVERITY = {"off": 0, "allow": 0, "false": 0, "0": 0, "warn": 1, "1": 1, "error": 2, "deny": 2, "true": 2, "2": 2}
_ONLY = {
    "tsc": re.compile(
        r"compileroptions (strict|no(?!emit)|alwaysstrict|checkjs|exactopt|useunknown|allowun|suppress)"
        r"|^(exclude|include|files|extends|references path)$"
    ),
    "vitest": re.compile(r"^(test|$)"),
    "npm": re.compile(r"script.shell|ignore.scripts|node.options|if.present"),
}
"""The tools whose files mostly hold other things, and the keys there that make a gate."""
_OF_THE_RUN = re.compile(r"^$|cov|(testpaths|include|testmatch|testregex|roots|python_files|spec)$")
"""A runner's keys that are no gate without a coverage floor. The evidence shows whether every test still runs."""
_CHECKERS = re.compile(r"lint|prettier|tsc|biome|ruff|mypy|jest|vitest|mocha")


class Effect(IntEnum):
    HARMLESS = 0
    UNCLEAR = 1
    LOOSER = 2


def loosened(
    users: Files, old: Files, new: Files, commands: Sequence[str], is_new_project: Callable[[str], bool]
) -> dict[str, list[str]]:
    """For each file, in words, what the change from `old` to `new` loosens in it.

    These and `users` hold the configuration files of a tree; `users` is that of the user's own last commit. `commands`
    run the tests and the checks. `is_new_project` says whether a folder lies in a project that the change creates."""
    theirs, before, after = (_Configuration.of(files, commands) for files in (users, old, new))
    found: dict[str, list[str]] = {}
    for path in sorted(path for path in {*old, *new} if old.get(path) != new.get(path)):
        if is_new_project(posixpath.dirname(path)):
            continue
        was, now = before.gates.get(path, {}), after.gates.get(path, {})
        for tool in sorted({*was, *now}):
            # A further tsconfig file extends the others, or checks other files.
            if not before.uses(tool, path) or (tool == "tsc" and path not in old):
                continue
            # A new file takes the place of the tool's others, and settings may have moved to one.
            replaces = tool not in was and not path.endswith("ignore")
            earlier = before.around(tool, path) if replaces else was.get(tool, {})
            later = now[tool] if tool in now else after.around(tool, path, less=before)
            least = Effect.UNCLEAR if theirs.uses(tool, path) else Effect.LOOSER
            judge = _Judge(tool, earlier, before.floors(path))
            for key in sorted({*earlier, *later} - {PRESENT}):
                had, has = earlier.get(key, set()), later.get(key, set())
                if had != has and judge.effect(key, had, has) >= least:
                    found.setdefault(path, []).append(_in_words(path, tool, key, had, has))
    return found


@dataclass(frozen=True)
class _Configuration:
    gates: dict[str, dict[str, Gate]]
    """By file, and then by tool."""
    commands: Sequence[str]

    @classmethod
    def of(cls, files: Files, commands: Sequence[str]) -> "_Configuration":
        return cls({path: gates_in(path, content, commands) for path, content in files.items()}, commands)

    def uses(self, tool: str, path: str) -> bool:
        """Whether the tool is a gate where this file lies: it is configured, or a script or check runs it."""
        if tool == "coverage":
            return bool(self.floors(path))
        tools = {name: gate for other in self._governing(path) for name, gate in self.gates[other].items()}
        scripts = [gate for name, gate in tools.items() if name.startswith(SCRIPT)]
        if tool == "npm":
            return bool(scripts)
        if tool in _RUNNERS:
            return tool in tools or bool(self.floors(path))
        programs = {program for gate in scripts for program in gate.get(("(runs)",), ())}
        return tool in {*tools, *programs, *re.findall(r"[\w-]+", " ".join(self.commands))}

    def around(self, tool: str, path: str, less: "_Configuration | None" = None) -> Gate:
        """The tool's settings in the nearest other files, less the files in which `less` has some too."""
        others = [
            other
            for other in self._governing(path)
            if tool in self.gates[other] and not other.endswith("ignore")
            if not (less and tool in less.gates.get(other, {}))
        ]
        nearest = max((other.count("/") for other in others), default=0)
        merged: Gate = {}
        for other in others:
            for key, values in self.gates[other][tool].items() if other.count("/") == nearest else ():
                merged[key] = merged.get(key, set()) | values
        return merged

    def floors(self, path: str) -> dict[Key, float]:
        """The coverage floors that hold where this file lies."""
        pairs = [pair for command in self.commands for pair in command_line(command)]
        for gate in (gate for other in self._governing(path) for gate in self.gates[other].values()):
            pairs += [(key, value) for key, values in gate.items() for value in values]
        return {key: number for key, value in pairs if _FLOOR.search(_name(key)) for number in _numbers([value])}

    def _governing(self, path: str) -> Iterator[str]:
        return (other for other in self.gates if path.startswith(other.removesuffix(posixpath.basename(other))))


@dataclass(frozen=True)
class _Judge:
    """Judges the differences in one tool's settings."""

    tool: str
    earlier: Gate
    floors: dict[Key, float]

    def effect(self, key: Key, had: set[str], has: set[str]) -> Effect:
        name, lost, gained = _name(key), had - has, has - had
        if self.tool in _ONLY and not _ONLY[self.tool].search(name):
            return Effect.HARMLESS
        if self.tool == "tsc" and key[0] == "exclude" and any(map(_OF_TESTS.search, gained)):
            # A build leaves the tests out, and the same file may be what checks their types.
            return max(Effect.UNCLEAR, self._exempting(key, {each for each in gained if not _OF_TESTS.search(each)}))
        if self.tool == "tsc" and key[0] == "references":
            return Effect.UNCLEAR if lost else Effect.HARMLESS
        if self.tool == "tsc" and key[0] in ("include", "files"):
            # With neither, every file is checked.
            return Effect.UNCLEAR if lost or not self.earlier.keys() & {("include",), ("files",)} else Effect.HARMLESS
        if key == TEXT or self.tool == "npm":
            return Effect.LOOSER if lost or self.tool == "npm" else Effect.UNCLEAR
        if _FLOOR.search(name) and _numbers(had | has):
            same = (floor for other, floor in self.floors.items() if _measure(other) == _measure(key))
            return _looser_if(not _reaches(has, max(_numbers(had) or same, default=None)))
        if self.tool in _RUNNERS and not (self.floors and (not key or "cov" in name)) and _OF_THE_RUN.search(name):
            return Effect.HARMLESS
        is_rule = "rules" in key[:-1]
        if _NEUTRAL.search(name) and not is_rule:
            return Effect.HARMLESS
        if _CEILING.search(name) and _numbers(had) and not (is_rule and key[-2] == "rules"):
            return _looser_if(not has or len(_numbers(has)) < len(has) or max(_numbers(has)) > min(_numbers(had)))
        if _EXEMPTS.search(name) and not (is_rule and key[-2] == "rules"):
            return self._exempting(key, gained)
        if (had | has) <= _SEVERITY.keys() and (is_rule or _STRICT.search(name) or self.tool == "lints"):
            level = min((_SEVERITY[each] for each in has), default=0)
            if had:
                return _looser_if(level < min(_SEVERITY[each] for each in had))
            return (Effect.LOOSER, Effect.UNCLEAR, Effect.HARMLESS)[level]
        return max(self._losing(key, lost), self._gaining(key, had, gained))

    def _exempting(self, key: Key, gained: set[str]) -> Effect:
        # Which tests run is for the evidence to judge.
        chooses_tests = self.tool in _RUNNERS and not (self.floors and "cov" in _name(key))
        if chooses_tests and "warning" not in _name(key):
            return Effect.HARMLESS
        return _looser_if(any(each != "false" and not _OUTPUT.fullmatch(each) for each in gained))

    def _losing(self, key: Key, lost: set[str]) -> Effect:
        name = _name(key)
        if not lost or all(each.startswith("ignore") for each in lost):
            return Effect.HARMLESS
        if self.tool.startswith(SCRIPT):
            swaps_runner = self.tool == f"{SCRIPT}test" and {*key[:1], *lost} & {"node", *_RUNNERS}
            return Effect.UNCLEAR if swaps_runner else Effect.LOOSER
        is_gate = _EXTENDS.search(name) or _STRICT.search(name) or "rules" in key or "error" in lost
        return (
            Effect.LOOSER
            if is_gate or any("strict" in each or "recommended" in each for each in lost)
            else Effect.UNCLEAR
        )

    def _gaining(self, key: Key, had: set[str], gained: set[str]) -> Effect:
        name = _name(key)
        if not gained:
            return Effect.HARMLESS
        if key[-1:] in (("filterwarnings",), ("-W",)):
            are_errors = any("error" in values for values in self.earlier.values())
            return _looser_if(are_errors and not all(each.startswith("error") for each in gained))
        if key[-1:] in (("-o",), ("-c",), ("-p",)) or re.search(r"(override.ini|config(.file)?|rcfile)$", name):
            return Effect.LOOSER if self.floors or key[-1] != "-p" else Effect.UNCLEAR
        if key == ("(runs)",):
            return Effect.HARMLESS if all(map(_CHECKERS.search, gained)) else Effect.UNCLEAR
        if self.tool.startswith(SCRIPT):
            is_new = key[0] not in self.earlier.get(("(runs)",), ())
            return Effect.HARMLESS if is_new or gained == {"run"} or name.endswith("max-warnings") else Effect.UNCLEAR
        if _SCOPE.search(name) and had:
            return _looser_if(any(each.startswith("!") for each in gained))
        if self.tool in _RUNNERS:
            # Code around a floor may undo it.
            is_near = any(floor[: len(key)] == key for floor in self.floors) or (self.floors and "cov" in name)
            return Effect.UNCLEAR if is_near else Effect.HARMLESS
        if _EXTENDS.search(name):
            # A first `select` takes the place of the default rules.
            replaces = key[-1] == "select" and not had and not ("ALL" in gained or {"E", "F"} <= gained)
            return Effect.UNCLEAR if replaces else Effect.HARMLESS
        return Effect.UNCLEAR


def _name(key: Key) -> str:
    return " ".join(part.lstrip("-") for part in key).lower()


def _measure(key: Key) -> str:
    """What a floor is of. The option `--cov-fail-under` and the setting `fail_under` are one."""
    return _name(key)[-5:]


def _numbers(values: Collection[str]) -> list[float]:
    return [float(value) for value in values if re.fullmatch(r"-?\d+(\.\d+)?", value)]


def _reaches(values: set[str], floor: float | None) -> bool:
    numbers = _numbers(values)
    return floor is None or (0 < len(numbers) == len(values) and min(numbers) >= floor)


def _looser_if(condition: bool) -> Effect:
    return Effect.LOOSER if condition else Effect.HARMLESS


def _in_words(path: str, tool: str, key: Key, had: set[str], has: set[str]) -> str:
    lost, gained = ", ".join(sorted(had - has)), ", ".join(sorted(has - had))
    how = f"{lost} becomes {gained}" if lost and gained else f"loses {lost}" if lost else f"gains {gained}"
    return one_line(f"{path}, {' '.join((tool, *key))}: {how}", 1000)
