"""The scripts of a package.json: which of them a command reaches, and which of those start a test runner."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase

from workers.ecosystems.languages.javascript.runners import RUNNERS
from workers.ecosystems.runners import Invocation, KnownRunner, links, runner_of

_CHECKER = re.compile(
    r"(npx |bunx |pnpm (exec )?|yarn )?(eslint|xo|(ts-|semi)?standard|prettier|biome|oxlint|stylelint|jshint|tslint|"
    r"tsd|markdownlint[\w-]*|publint|attw|knip|(vue-)?tsc(?=.* --noEmit\b))(\s|$)"
)
_STARTS_SCRIPTS = re.compile(r"(?:^|[\s\"'])(?:npm|pnpm|yarn|bun|run-[sp]|npm-run-all2?|node --run)[\s:]")


class Scripts:
    """A script is a shell line. A "link" is one simple command of it, as `jest` is of `xo && jest`."""

    def __init__(self, package: str) -> None:
        """A package.json that cannot be read has none; its package manager will say why."""
        self._package = package
        try:
            scripts = json.loads(package.removeprefix("\ufeff"))["scripts"].items()
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            scripts = ()
        self.all: Mapping[str, str] = {name: text for name, text in scripts if isinstance(text, str)}

    def reached(self, command: str) -> dict[str, str]:
        """Those that the command starts, directly or through others, with their `pre` and `post` scripts."""
        found: dict[str, str] = {}
        pending = [command]
        while pending:
            for name in (name for link, _ in links(pending.pop()) for name in self._started_by(link)):
                for each in (f"pre{name}", name, f"post{name}"):
                    if each in self.all and each not in found:
                        found[each] = self.all[each]
                        pending.append(self.all[each])
        return found

    def runner_calls(self, command: str) -> Iterator[tuple[str, KnownRunner, Invocation]]:
        """Each call of a runner that the command leads to, with the name of its script."""
        for name, text in self.reached(command).items():
            for link, _ in links(text):
                if self._is_plain(link) and (found := runner_of(link, RUNNERS)):
                    yield name, *found

    def checkers(self, command: str) -> list[str]:
        """The links that only lint, or check types or formatting."""
        return [link.strip() for text in self.reached(command).values() for link, _ in links(text) if is_checker(link)]

    def rewritten(self, command: str, change: Callable[[str], str], tests_only: bool) -> str:
        """The package.json with `change` made to each link that the command reaches, and laid out as it was.

        With `tests_only`, checkers are left out, and a runner that fails does not keep the next from starting."""
        package = self._package
        for name, text in self.reached(command).items():
            new = "".join(self._link(link, operator, change, tests_only) for link, operator in links(text))
            if new != text:
                package = _with_value(package, name, text, new)
        return package

    def _link(self, link: str, operator: str, change: Callable[[str], str], tests_only: bool) -> str:
        new = change(link) if self._is_plain(link) else link
        if tests_only and is_checker(link):
            return f" true {operator}"
        runs_tests = runner_of(link, RUNNERS) or any(self.runner_calls(link))
        return new + (";" if tests_only and runs_tests and operator == "&&" else operator)

    def _is_plain(self, link: str) -> bool:
        """False for a link that only names a runner, such as `eslint --env jest` or `npm run jest`."""
        return not (is_checker(link) or self._started_by(link))

    def _started_by(self, link: str) -> list[str]:
        if not (starter := _STARTS_SCRIPTS.search(link)):
            return []
        words = re.findall(r"[^\s\"']+", re.sub(r"\b(npm|pnpm|yarn):", "", link[starter.end() :]).partition(" -- ")[0])
        # Yarn and pnpm also start programs, whose arguments are no scripts, as in `yarn craco test`.
        is_program = any(re.match(rf"({runner.program})( |$)", " ".join(words)) for runner in RUNNERS)
        is_buns_runner = re.search(r"\bbun +test(\s|$)", link)
        if words[:1] in (["exec"], ["dlx"], ["x"]) or is_buns_runner or (is_program and words[0] not in self.all):
            return []
        words = ["test" if word == "t" else word for word in words]
        return [name for word in words for name in self.all if fnmatchcase(name, word)]


def is_checker(link: str) -> bool:
    return _CHECKER.match(link.strip()) is not None


def _with_value(package: str, key: str, old: str, new: str) -> str:
    def replace(pair: re.Match[str]) -> str:
        is_it = (json.loads(pair[1]), json.loads(pair[3])) == (key, old)
        return pair[1] + pair[2] + json.dumps(new) if is_it else pair[0]

    return re.sub(
        r'("(?:\\.|[^"\\])*")(?:(\s*:\s*)("(?:\\.|[^"\\])*"))?', lambda m: replace(m) if m[3] else m[0], package
    )
